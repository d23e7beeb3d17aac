"""A bound on the time that one review may hold the event loop, whatever its shape."""

import atexit
import signal
import time
from dataclasses import dataclass

CPU_SECONDS = 0.5  # a few thousand times what an ordinary pod takes
TICK_SECONDS = 0.02


@dataclass(slots=True)
class CpuBudget:
    seconds: float = CPU_SECONDS


class CpuLimit:
    """Counts the main thread's CPU time, so that neither a busy node nor a busy controller costs a pod its patch.

    Reading that clock and setting a timer are system calls, a tenth of a Binding's review. So both wait for a tick,
    which few reviews last long enough to see.
    """

    def __init__(self) -> None:
        signal.signal(signal.SIGPROF, self._tick)
        atexit.register(signal.setitimer, signal.ITIMER_PROF, 0)  # a tick without its handler would kill us
        self._budget: CpuBudget | None = None
        self._last_tick: float | None = None
        self._ticking = False

    def start(self, budget: CpuBudget) -> None:
        """Raise TimeoutError, wherever the code then is, once the budget is spent."""
        self._last_tick, self._budget = None, budget
        if not self._ticking:
            self._set_timer()

    def stop(self) -> None:
        self._budget = None

    def _set_timer(self) -> None:
        self._ticking = True
        signal.setitimer(signal.ITIMER_PROF, TICK_SECONDS)  # it counts every thread, so it only says when to look

    def _tick(self, *_: object) -> None:
        self._ticking = False
        if self._budget is None:
            return
        now = time.thread_time()
        self._budget.seconds -= now - (self._last_tick or now)
        self._last_tick = now
        if self._budget.seconds <= 0:
            raise TimeoutError(f"the review took more than {CPU_SECONDS} s of CPU")
        self._set_timer()
