"""Giving the leader time to notice an operator that replaces a pod as fast as it can."""

from typing import NamedTuple

from cachetools import TTLCache

from webhook.kube.objects import controller_of
from webhook.kube.types import Pod

PAUSED = range(2, 10)  # which requests for the same pod, so that an operator with many pods is soon let be
FORGET_AFTER = 600
MOST_REMEMBERED = 10_000


class Pause(NamedTuple):
    seconds: float = 0.3


class Repeats:
    def __init__(self) -> None:
        self._counts: TTLCache[int, int] = TTLCache(MOST_REMEMBERED, FORGET_AFTER)

    def must_pause(self, pod: Pod, namespace: str) -> bool:
        """Call it once for each review."""
        name = pod["metadata"].get("generateName") or pod["metadata"].get("name")
        key = hash((namespace, controller_of(pod).get("uid"), name))
        count = self._counts[key] = self._counts.get(key, 0) + 1
        return count in PAUSED
