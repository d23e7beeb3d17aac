"""A rate limit that several threads share."""

import threading
import time


class Pace:
    def __init__(self, per_second: float, burst: int) -> None:
        self._interval, self._head_start = 1 / per_second, burst / per_second
        self._next_turn, self._lock = float("-inf"), threading.Lock()

    def wait_for_turn(self) -> None:
        with self._lock:
            now = time.monotonic()
            turn = self._next_turn = max(self._next_turn, now - self._head_start) + self._interval
        time.sleep(max(0, turn - now))
