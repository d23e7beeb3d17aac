"""The base class of the leader's controllers, and their guard against writing in a loop."""

import threading
from abc import ABC, abstractmethod
from typing import ClassVar

from cachetools import TTLCache

from webhook.config import Config
from webhook.core.feed import PodFeed
from webhook.core.view import ClusterView
from webhook.kube.rbac import Permission
from webhook.kube.supervisor import Task

MOST_WRITES = 4  # for one pod, while what it should have stays the same
QUIET_SECONDS = 600
MOST_PODS = 10_000


class Controller(ABC):
    """Made anew for each term of the leader and each config. Constructing it starts nothing."""

    permissions: ClassVar[tuple[Permission, ...]] = ()

    @abstractmethod
    def __init__(self, view: ClusterView, feed: PodFeed) -> None: ...

    @staticmethod
    def is_enabled(_config: Config) -> bool:
        return True

    @abstractmethod
    def tasks(self) -> list[Task]: ...


class WriteLimiter:
    """Notices that something keeps undoing what podwright writes on a pod.

    `desired` is a hash of what the pod should have. A write for another desired state starts the count again.
    """

    def __init__(self) -> None:
        self._writes: TTLCache[str, tuple[int, int]] = TTLCache(MOST_PODS, QUIET_SECONDS)
        self._lock = threading.Lock()

    def count_write(self, uid: str, desired: int) -> None:
        with self._lock:
            self._writes[uid] = desired, self._count(uid, desired) + 1

    def is_exhausted(self, uid: str, desired: int) -> bool:
        with self._lock:
            return self._count(uid, desired) >= MOST_WRITES

    def _count(self, uid: str, desired: int) -> int:
        last_desired, count = self._writes.get(uid, (desired, 0))
        return count if last_desired == desired else 0
