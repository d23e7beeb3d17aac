"""Which controllers keep asking for pods. That is only a reason to look: it has many causes, and can be forged."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from cachetools import TTLCache

from webhook.kube.objects import controller_of
from webhook.kube.types import Pod
from webhook.policy.parts import NOTHING, Part
from webhook.policy.probes.record import is_rewritten

OVERDUE_AFTER = 0.25
REPEATED = 3  # asks, within the next constant's seconds
COUNT_FOR = 30
FORGET_AFTER = 1800  # longer than a controller's longest back-off
MOST_CONTROLLERS = 30_000
NEVER = float("-inf")


class Look(Enum):
    NO = auto()
    IN_THE_BACKGROUND = auto()
    BEFORE_ANSWERING = auto()


@dataclass(slots=True)
class History:
    """Of one controller, as this replica has seen it."""

    asks: int = 0
    counted_since: float = NEVER
    unanswered_since: float | None = None  # the first ask that no pod has followed
    rewrote: bool = False  # in the answer to the last ask
    proved: Part = NOTHING  # what the last proof said to leave out
    wary_until: float = NEVER  # every ask is rehearsed until then
    suspected_until: float = NEVER  # exec probes are kept until then
    reported: Part = NOTHING
    reported_until: float = NEVER


class Asks:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._lock = clock, threading.Lock()
        self._histories: TTLCache[int, History] = TTLCache(MOST_CONTROLLERS, FORGET_AFTER, timer=clock)

    def count(self, namespace: str, controller: str) -> tuple[History, Look]:
        key, now = hash((namespace, controller)), self._clock()  # of a fixed size, whatever a caller sends
        with self._lock:
            history = self._histories[key] = self._histories.get(key) or History()
            if now - history.counted_since > COUNT_FOR:
                history.asks, history.counted_since = 0, now
            history.asks += 1
            if history.unanswered_since is None:
                history.unanswered_since = now
            if now - history.unanswered_since >= OVERDUE_AFTER or now < history.wary_until:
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
