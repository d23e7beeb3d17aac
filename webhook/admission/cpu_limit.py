"""A bound on the time that one review may hold the event loop, whatever its shape."""

import signal
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

CPU_SECONDS = 0.5  # a few thousand times what an ordinary pod takes


class CpuLimit:
    """Counts CPU time, not the clock, so that a busy node does not cost a pod its patch. Main thread only."""

    def __init__(self) -> None:
        signal.signal(signal.SIGPROF, self._expire)
        self._running = False

    def run(self, work: Callable[[], T]) -> T:
        self._running = True
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        try:
            return work()
        finally:
            self._running = False
            signal.setitimer(signal.ITIMER_PROF, 0)

    def _expire(self, *_: object) -> None:
        if self._running:
            raise TimeoutError(f"the review took more than {CPU_SECONDS} s of CPU")
