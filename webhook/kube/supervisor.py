"""The one place that starts threads, restarts those that die, and waits for them to end."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

from webhook.errors import UserError
from webhook.metrics import ERRORS

log = logging.getLogger(__name__)

RELOAD_EVERY = 2
DEATHS_UNTIL_UNHEALTHY = 5
RECOVERED_AFTER = 30
JOIN_SECONDS = 3


class Task(Protocol):
    @property
    def name(self) -> str: ...

    def run(self, stop: threading.Event) -> None:
        """Work until `stop` is set. Returning sooner counts as dying."""

    def wake(self) -> None:
        """Called from another thread once `stop` is set, for a task that waits on something else."""


@dataclass(frozen=True)
class FunctionTask:
    name: str
    run: Callable[[threading.Event], None]
    wake: Callable[[], None] = lambda: None


class Supervisor:
    def __init__(self, tasks: Iterable[Task], first_pause: float = 0.5) -> None:
        self._stop, self._first_pause = threading.Event(), first_pause
        self._threads = {
            threading.Thread(target=self._keep_running, args=(task,), name=task.name, daemon=True): task
            for task in tasks
        }
        self._dying: dict[threading.Thread, tuple[float, str]] = {}

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stop.set()
        for task in self._threads.values():
            task.wake()

    def join(self, seconds: float) -> list[str]:
        """The names of the tasks that have not ended in time."""
        deadline = time.monotonic() + seconds
        for thread in filter(threading.Thread.is_alive, self._threads):
            thread.join(max(0, deadline - time.monotonic()))
        return [thread.name for thread in self._threads if thread.is_alive()]

    def problems(self) -> list[str]:
        """The tasks that restarting does not help."""
        now = time.monotonic()
        return [
            f"{thread.name} keeps dying: {cause}"
            for thread, (restart, cause) in list(self._dying.items())
            if now - restart < RECOVERED_AFTER
        ]

    def _keep_running(self, task: Task) -> None:
        deaths = 0
        while not self._stop.is_set():
            began = time.monotonic()
            try:
                task.run(self._stop)
                if not self._stop.is_set():
                    raise RuntimeError("it returned before it was told to stop")
            except BaseException as error:
                deaths = deaths + 1 if time.monotonic() - began < RECOVERED_AFTER else 1
                pause = self._first_pause * 2 ** min(deaths - 1, DEATHS_UNTIL_UNHEALTHY)
                if deaths >= DEATHS_UNTIL_UNHEALTHY:
                    self._dying[threading.current_thread()] = time.monotonic() + pause, type(error).__name__
                log.exception("a task died, and is restarted", extra={"stage": "supervisor", "task": task.name})
                self._stop.wait(pause)


@contextmanager
def running(tasks: Iterable[Task]) -> Iterator[Supervisor]:
    supervisor = Supervisor(tasks)
    try:
        supervisor.start()
        yield supervisor
    finally:
        supervisor.stop()
        if still_ending := supervisor.join(JOIN_SECONDS):
            log.info("tasks are slow to stop", extra={"stillEnding": still_ending})


def wakeups(woken: threading.Event, stop: threading.Event, pause: float) -> Iterator[None]:
    """Yields each time that `woken` is set, with a pause in between. The task's `wake` must set it too."""
    while not stop.is_set():
        woken.wait()
        woken.clear()
        if not stop.is_set():
            yield
            stop.wait(pause)


class Switch:
    """Runs tasks while `state` gives a true value, and starts them anew when that changes.

    It looks at the state only when it is woken, or when the seconds that `expires_in` gives have passed.
    """

    def __init__(
        self,
        name: str,
        state: Callable[[], object],
        tasks: Callable[[], Iterable[Task]],
        expires_in: Callable[[], float | None] = lambda: None,
    ) -> None:
        self.name, self._state, self._tasks, self._expires_in = name, state, tasks, expires_in
        self._supervisor, self._woken, self._is_on = Supervisor([]), threading.Event(), threading.Lock()

    def wake(self) -> None:
        self._woken.set()

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            with self._is_on:
                if state := self._state():
                    with running(self._tasks()) as self._supervisor:
                        while not stop.is_set() and self._state() == state:
                            self._sleep(self._expires_in())
                    continue
            self._sleep(None)

    def wait_until_off(self) -> None:
        """For a caller that has made the state false."""
        self.wake()
        with self._is_on:
            pass

    def problems(self) -> list[str]:
        return self._supervisor.problems()

    def _sleep(self, seconds: float | None) -> None:
        self._woken.wait(seconds)
        self._woken.clear()


def reloader(stage: str, reload: Callable[[], None]) -> Task:
    """Reads a file or Secret again every few seconds. If that fails, what was last loaded stays in use."""

    def run(stop: threading.Event) -> None:
        reported = ""
        while not stop.is_set():
            try:
                reload()
                reported = ""
            except Exception as error:
                if reported == str(error):
                    ERRORS.labels(stage).inc()  # the alert needs every failure, the log only the first
                else:
                    reported = str(error)
                    details, unexpected = {"stage": stage, "error": reported}, not isinstance(error, UserError)
                    log.error("reload failed; keeping what works", extra=details, exc_info=unexpected)
            stop.wait(RELOAD_EVERY)

    return FunctionTask(stage, run)
