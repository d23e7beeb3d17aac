"""Keyed background jobs. One runs at a time per key, the latest wins, and tenants take turns."""

import heapq
import itertools
import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from webhook.errors import UserError
from webhook.kube.client.errors import ApiError
from webhook.kube.supervisor import FunctionTask, Task
from webhook.metrics import QUEUE_DEPTH, QUEUE_RETRIES

log = logging.getLogger(__name__)

LONGEST_PAUSE = 30


@dataclass(frozen=True)
class Done:
    pass


@dataclass(frozen=True)
class Again:
    after: float = 0


@dataclass(frozen=True)
class Refused:
    """Someone said no, so asking again at once would not help."""

    cause: str


JobResult = Done | Again | Refused
Job = Callable[[], JobResult]  # one that raises is retried with back-off, until it returns


class Key(NamedTuple):
    tenant: str  # a namespace, or empty for podwright's own work
    name: str


class _Entry(NamedTuple):
    due: float
    ticket: int
    job: Job
    failures: int


class WorkQueue:
    def __init__(self, stage: str, workers: int, first_pause: float = 0.5) -> None:
        self._stage, self._workers, self._first_pause = stage, workers, first_pause
        self._entries: dict[Key, _Entry] = {}
        self._depths: Counter[str] = Counter()
        self._timers: list[tuple[float, int, Key]] = []
        self._due: dict[str, dict[Key, None]] = {}  # tenants in the order of their turns, each with its keys in order
        self._running: set[Key] = set()
        self._tickets = itertools.count()
        self._changed = threading.Condition()
        self._gauge, self._retries = QUEUE_DEPTH.labels(stage), QUEUE_RETRIES.labels(stage)

    def tasks(self) -> list[Task]:
        return [FunctionTask(self._stage, self.work, self.wake) for _ in range(self._workers)]

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, key: Key) -> bool:
        with self._changed:
            return key in self._entries or key in self._running

    def depth(self, tenant: str) -> int:
        return self._depths[tenant]

    def add(self, key: Key, job: Job, delay: float = 0) -> None:
        with self._changed:
            self._put(key, job, delay, failures=0)

    def add_unless_waiting(self, key: Key, job: Job, delay: float) -> None:
        """Unlike `add`, a stream of calls cannot put the job off for ever."""
        with self._changed:
            if key not in self._entries:
                self._put(key, job, delay, failures=0)

    def hurry(self, key: Key) -> None:
        """Makes a waiting job due."""
        with self._changed:
            if entry := self._entries.get(key):
                self._put(key, entry.job, 0, entry.failures)

    def discard(self, key: Key) -> None:
        with self._changed:
            self._pop(key)

    def _put(self, key: Key, job: Job, delay: float, failures: int) -> None:
        self._pop(key)
        entry = self._entries[key] = _Entry(time.monotonic() + delay, next(self._tickets), job, failures)
        self._depths[key.tenant] += 1
        self._gauge.set(len(self._entries))
        if len(self._timers) > 2 * len(self._entries) + 100:  # each replaced entry leaves its timer behind
            self._timers = [timer for timer in self._timers if self._is_current(*timer[1:])]
            heapq.heapify(self._timers)
        heapq.heappush(self._timers, (entry.due, entry.ticket, key))
        self._changed.notify()

    def _pop(self, key: Key) -> _Entry | None:
        entry = self._entries.pop(key, None)
        if entry:
            self._gauge.set(len(self._entries))
            self._depths[key.tenant] -= 1
            if not self._depths[key.tenant]:
                del self._depths[key.tenant]
            if keys := self._due.pop(key.tenant, None):  # and back in as the last to have its turn
                keys.pop(key, None)
                if keys:
                    self._due[key.tenant] = keys
        return entry

    def _is_current(self, ticket: int, key: Key) -> bool:
        return key in self._entries and self._entries[key].ticket == ticket

    def _next_key(self) -> Key | None:
        while self._timers and self._timers[0][0] <= time.monotonic():
            _, ticket, key = heapq.heappop(self._timers)
            if self._is_current(ticket, key):
                self._due.setdefault(key.tenant, {})[key] = None
        # Half of the workers are kept for tenants with nothing running, so that slow jobs hold up only their own.
        crowded = 2 * len(self._running) >= self._workers
        passed_over = {key.tenant for key in self._running} if crowded else set()
        waiting = (key for tenant, keys in self._due.items() if tenant not in passed_over for key in keys)
        return next((key for key in waiting if key not in self._running), None)

    def _take(self, stop: threading.Event) -> tuple[Key, _Entry] | None:
        with self._changed:
            while not stop.is_set():
                if (key := self._next_key()) and (entry := self._pop(key)):
                    self._running.add(key)
                    if self._entries:
                        self._changed.notify()  # another worker must mind the timers now
                    return key, entry
                self._changed.wait(self._timers[0][0] - time.monotonic() if self._timers else None)
        return None

    def wake(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def work(self, stop: threading.Event) -> None:
        while taken := self._take(stop):
            key, entry = taken
            result: JobResult = Done()
            try:
                result, failures = self._attempt(key, entry)
            finally:
                with self._changed:
                    self._running.remove(key)
                    if isinstance(result, Again) and key not in self._entries:
                        self._put(key, entry.job, result.after, failures)
        self._gauge.set(0)

    def _attempt(self, key: Key, entry: _Entry) -> tuple[JobResult, int]:
        details = {"stage": self._stage, "key": "/".join(filter(None, key))}
        try:
            result = entry.job()
        except Exception as error:
            log.warning("job failed", extra=details | {"error": str(error)}, exc_info=not isinstance(error, UserError))
            self._retries.inc()
            pause = self._first_pause * 2 ** min(entry.failures, 30)
            if isinstance(error, ApiError) and error.retry_after:
                pause = max(pause, error.retry_after)
            return Again(min(pause, LONGEST_PAUSE)), entry.failures + 1
        if isinstance(result, Refused):
            log.warning("job refused", extra=details | {"error": result.cause})
        return result, 0


class Pace:
    def __init__(self, per_second: float, burst: int) -> None:
        self._interval, self._head_start = 1 / per_second, burst / per_second
        self._next_turn, self._lock = float("-inf"), threading.Lock()

    def wait_for_turn(self) -> None:
        with self._lock:
            now = time.monotonic()
            turn = self._next_turn = max(self._next_turn, now - self._head_start) + self._interval
        time.sleep(max(0, turn - now))
