"""Noticing that something keeps undoing what podwright writes on a pod."""

import threading

from cachetools import TTLCache

MOST_WRITES = 4  # for one pod, while what it should have stays the same
QUIET_SECONDS = 600
MOST_PODS = 10_000


class Fights:
    def __init__(self) -> None:
        self._writes: TTLCache[str, tuple[int, int]] = TTLCache(MOST_PODS, QUIET_SECONDS)
        self._lock = threading.Lock()

    def count_write(self, uid: str, aim: int) -> None:
        """`aim` stands for what the pod should have. A write for a new aim starts the count again."""
        with self._lock:
            self._writes[uid] = aim, self._count(uid, aim) + 1

    def is_lost(self, uid: str, aim: int) -> bool:
        with self._lock:
            return self._count(uid, aim) >= MOST_WRITES

    def _count(self, uid: str, aim: int) -> int:
        last_aim, count = self._writes.get(uid, (aim, 0))
        return count if last_aim == aim else 0
