"""Which Services hold a part of `zones.maxSlices` now."""

import threading
from collections.abc import Mapping

from webhook.kube.queue import Key
from webhook.zones.rules.budget import Claim, share_out


class Budget:
    """The Services' jobs make claims, and the controller's own thread decides on them."""

    def __init__(self, slices: int) -> None:
        self._slices, self._lock = slices, threading.Lock()
        self._reserved: dict[Key, int] = {}
        self._claims: dict[Key, Claim] = {}
        self._decisions: dict[Key, bool] = {}
        self._is_outdated = False

    def reserve(self, routed_slices: Mapping[Key, int]) -> None:
        """What an earlier leader gave out stays taken, until this one has looked at that Service."""
        with self._lock:
            self._reserved = dict(routed_slices)

    def claim(self, key: Key, claim: Claim) -> bool | None:
        """Whether the Service gets hints. None until that is decided."""
        with self._lock:
            self._is_outdated |= self._claims.get(key) != claim
            self._claims[key] = claim
            self._reserved.pop(key, None)
            return self._decisions.get(key)

    def release(self, key: Key) -> None:
        with self._lock:
            self._is_outdated |= key in self._claims or key in self._reserved
            for each in self._claims, self._reserved, self._decisions:
                each.pop(key, None)

    def decide(self) -> set[Key]:
        """Gives the Services whose answer has changed."""
        with self._lock:
            if not self._is_outdated:
                return set()
            granted = share_out(self._claims, max(0, self._slices - sum(self._reserved.values())))
            before, self._decisions = self._decisions, {key: key in granted for key in self._claims}
            self._is_outdated = False
            return {key for key, is_granted in self._decisions.items() if is_granted != before.get(key)}
