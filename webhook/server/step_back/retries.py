"""Telling from repeated requests whose pods are worth a dry run.

A controller retries when its pod is refused, so a request that no pod follows is the sign. It has many other causes,
and can be forged, so it leads only to a dry run. Whoever creates a bare Pod may not retry, so a sample of each
namespace's bare Pods is tried beforehand.
"""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from cachetools import TTLCache

from webhook.core.rules.parts import NOTHING, Part
from webhook.kube.objects import controller_of
from webhook.kube.types import Pod
from webhook.probes.rules.record import is_rewritten

# Times are in seconds.
OVERDUE_AFTER = 0.25  # by when a request that was accepted has left a pod
REQUESTS_BEFORE_DRY_RUN = 3  # by one controller, within COUNT_FOR
BARE_PODS_TRIED = 3  # in one namespace, within COUNT_FOR
COUNT_FOR = 30
FORGET_AFTER = 1800  # longer than a controller's longest back-off
MOST_CONTROLLERS = 30_000
NEVER = float("-inf")

PAUSED = range(2, 10)  # which requests for the same pod, so that an operator with many pods is soon let be
MOST_PODS, FORGET_POD_AFTER = 10_000, 600


class WhenToRehearse(Enum):
    NEVER = auto()
    IN_THE_BACKGROUND = auto()
    BEFORE_ANSWERING = auto()


@dataclass(slots=True)
class History:
    """Of one controller or one namespace's bare Pods, as this replica has seen it."""

    requests: int = 0
    bare_pods_tried: int = 0
    counted_since: float = NEVER
    no_pod_since: float | None = None  # the first request that no pod has followed
    rewrote: bool = False  # in the answer to the last request
    rehearse_all_until: float = NEVER  # every request is rehearsed until then
    keep_probes_until: float = NEVER  # exec probes are kept until then
    reported: Part = NOTHING
    reported_until: float = NEVER


class CreateRequests:
    """The requests to create a pod, by controller."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._lock = clock, threading.Lock()
        self._histories: TTLCache[int, History] = TTLCache(MOST_CONTROLLERS, FORGET_AFTER, timer=clock)

    def count_bare_pod(self, namespace: str, *, is_dry_run: bool) -> tuple[History, WhenToRehearse]:
        now = self._clock()
        with self._lock:
            history = self._history(namespace, None, now)
            if history.no_pod_since is None and not is_dry_run:
                history.no_pod_since = now
            is_due = history.bare_pods_tried < BARE_PODS_TRIED or _is_suspicious(history, now)
            return history, WhenToRehearse.BEFORE_ANSWERING if is_due else WhenToRehearse.NEVER

    def count(self, namespace: str, controller: str) -> tuple[History, WhenToRehearse]:
        now = self._clock()
        with self._lock:
            history = self._history(namespace, controller, now)
            history.requests += 1
            if history.no_pod_since is None:
                history.no_pod_since = now
            if _is_suspicious(history, now):
                return history, WhenToRehearse.BEFORE_ANSWERING
            # The pods that another replica lets in can hide that this one's are refused.
            if history.requests == REQUESTS_BEFORE_DRY_RUN:
                return history, WhenToRehearse.IN_THE_BACKGROUND
            return history, WhenToRehearse.NEVER

    def pod_appeared(self, pod: Pod) -> None:
        key = hash((pod["metadata"]["namespace"], controller_of(pod).get("uid")))
        with self._lock:
            history = self._histories.get(key)
            if history is None or history.no_pod_since is None or (history.rewrote and not is_rewritten(pod)):
                return
            if self._clock() - history.no_pod_since >= OVERDUE_AFTER:
                # Another replica may have stepped back, so rehearse the next.
                history.requests = REQUESTS_BEFORE_DRY_RUN - 1
            history.no_pod_since = None

    def _history(self, namespace: str, controller: str | None, now: float) -> History:
        key = hash((namespace, controller))  # of a fixed size, whatever a caller sends
        history = self._histories[key] = self._histories.get(key) or History()
        if now - history.counted_since > COUNT_FOR:
            history.requests, history.bare_pods_tried, history.counted_since = 0, 0, now
        return history


def _is_suspicious(history: History, now: float) -> bool:
    is_overdue = history.no_pod_since is not None and now - history.no_pod_since >= OVERDUE_AFTER
    return is_overdue or now < history.rehearse_all_until


class Pause(NamedTuple):
    seconds: float = 0.3


class RecreatedPods:
    """Slows an operator that replaces a pod as fast as it can, so that the leader has time to notice."""

    def __init__(self) -> None:
        self._counts: TTLCache[int, int] = TTLCache(MOST_PODS, FORGET_POD_AFTER)

    def must_pause(self, pod: Pod, namespace: str) -> bool:
        """Call it once for each review."""
        name = pod["metadata"].get("generateName") or pod["metadata"].get("name")
        key = hash((namespace, controller_of(pod).get("uid"), name))
        count = self._counts[key] = self._counts.get(key, 0) + 1
        return count in PAUSED
