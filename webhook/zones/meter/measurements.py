"""What the leader's meter controller hands to its routing controller."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from webhook.core.view import ClusterView
from webhook.kube.queue import Key
from webhook.zones.rules.ceilings import Ceilings
from webhook.zones.rules.clients import Clients
from webhook.zones.rules.measured import measured_clients

LEAST_CHANGE = 0.1  # of a Service's traffic, for which its claim on zones.maxSlices is weighed again


class Measured(NamedTuple):
    ceilings: Ceilings
    is_enough: bool
    rates: dict[str, float]

    def is_close_to(self, other: "Measured") -> bool:
        zones = self.rates.keys() | other.rates.keys()
        change = sum(abs(self.rates.get(zone, 0) - other.rates.get(zone, 0)) for zone in zones)
        return self[:2] == other[:2] and change <= LEAST_CHANGE * sum(other.rates.values())


class Measurements:
    """Get it with `view.shared`. One thread publishes, and any may read."""

    def __init__(self, view: ClusterView) -> None:
        self._view = view
        self._latest: tuple[Mapping[Key, Measured], Collection[str]] | None = None
        self._on_change: list[Callable[[set[Key] | None], None]] = []

    def clients_of(self, key: Key, named: Clients) -> Clients | None:
        """None until this leader has read what the last one measured."""
        if not self._view.config.meter.enabled:
            return named
        if (latest := self._latest) is None:
            return None
        measured = latest[0].get(key, Measured({}, False, {}))
        return measured_clients(named, measured.ceilings, measured.is_enough, latest[1], measured.rates)

    @contextmanager
    def subscribe(self, on_change: Callable[[set[Key] | None], None]) -> Iterator[None]:
        """It gets the Services whose clients may have changed, or None for all."""
        self._on_change.append(on_change)
        try:
            yield
        finally:
            self._on_change.remove(on_change)

    def forget(self) -> None:
        self._latest = None

    def publish(self, services: Mapping[Key, Measured], unknown_zones: Collection[str]) -> None:
        before, zones_before = self._latest or ({}, None)
        kept = {key: before[key] for key, each in services.items() if key in before and each.is_close_to(before[key])}
        self._latest = {**services, **kept}, unknown_zones
        changed = (services.keys() | before.keys()) - kept.keys()
        if changed or unknown_zones != zones_before:
            for callback in list(self._on_change):
                callback(changed if unknown_zones == zones_before else None)
