"""Whose pods are worth a dry run.

A controller asks again when its pod is refused, so that is the sign. It has many other causes, and can be forged.
Whoever creates a bare Pod may not ask again, so a sample of each namespace's bare Pods is tried beforehand.
"""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from cachetools import TTLCache

from webhook.core.rules.parts import NOTHING, Part
from webhook.kube.objects import controller_of
from webhook.kube.types import Pod
from webhook.probes.rules.record import is_rewritten

OVERDUE_AFTER = 0.25
REPEATED = 3  # asks, within the next constant's seconds
COUNT_FOR = 30
BARE_PODS_TRIED = 3  # in each namespace, within as many seconds
FORGET_AFTER = 1800  # longer than a controller's longest back-off
MOST_CONTROLLERS = 30_000
NEVER = float("-inf")


class Look(Enum):
    NO = auto()
    IN_THE_BACKGROUND = auto()
    BEFORE_ANSWERING = auto()


@dataclass(slots=True)
class History:
    """Of one controller or one namespace's bare Pods, as this replica has seen it."""

    asks: int = 0
    bare_pods_tried: int = 0
    counted_since: float = NEVER
    unanswered_since: float | None = None  # the first ask that no pod has followed
    rewrote: bool = False  # in the answer to the last ask
    wary_until: float = NEVER  # every ask is rehearsed until then
    suspected_until: float = NEVER  # exec probes are kept until then
    reported: Part = NOTHING
    reported_until: float = NEVER


class Asks:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._lock = clock, threading.Lock()
        self._histories: TTLCache[int, History] = TTLCache(MOST_CONTROLLERS, FORGET_AFTER, timer=clock)

    def count_bare_pod(self, namespace: str, *, is_dry_run: bool) -> tuple[History, Look]:
        now = self._clock()
        with self._lock:
            history = self._history(namespace, None, now)
            if history.unanswered_since is None and not is_dry_run:
                history.unanswered_since = now
            is_due = history.bare_pods_tried < BARE_PODS_TRIED or _is_suspicious(history, now)
            return history, Look.BEFORE_ANSWERING if is_due else Look.NO

    def count(self, namespace: str, controller: str) -> tuple[History, Look]:
        now = self._clock()
        with self._lock:
            history = self._history(namespace, controller, now)
            history.asks += 1
            if history.unanswered_since is None:
                history.unanswered_since = now
            if _is_suspicious(history, now):
                return history, Look.BEFORE_ANSWERING
            # The pods that another replica lets in can hide that this one's are refused.
            return history, Look.IN_THE_BACKGROUND if history.asks == REPEATED else Look.NO

    def pod_appeared(self, pod: Pod) -> None:
        key = hash((pod["metadata"]["namespace"], controller_of(pod).get("uid")))
        with self._lock:
            history = self._histories.get(key)
            if history is None or history.unanswered_since is None or (history.rewrote and not is_rewritten(pod)):
                return
            if self._clock() - history.unanswered_since >= OVERDUE_AFTER:
                history.asks = REPEATED - 1  # another replica may have stepped back, so look at the next ask
            history.unanswered_since = None

    def _history(self, namespace: str, controller: str | None, now: float) -> History:
        key = hash((namespace, controller))  # of a fixed size, whatever a caller sends
        history = self._histories[key] = self._histories.get(key) or History()
        if now - history.counted_since > COUNT_FOR:
            history.asks, history.bare_pods_tried, history.counted_since = 0, 0, now
        return history


def _is_suspicious(history: History, now: float) -> bool:
    is_overdue = history.unanswered_since is not None and now - history.unanswered_since >= OVERDUE_AFTER
    return is_overdue or now < history.wary_until
