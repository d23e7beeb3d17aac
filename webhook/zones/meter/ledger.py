"""One Service's traffic over the window: its totals for the bill, and its ceilings.

The totals are kept in two periods of half a window. When the newer one is full, the older one goes.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from webhook.zones.meter.directory import FlowKey, Flows, add_flow
from webhook.zones.rules.measured import Flow, Period, Route, ServiceCounts, dialled_rates
from webhook.zones.rules.peaks import BYTES_PER_CONNECTION, Amounts, Peaks, Traffic


@dataclass(slots=True)
class _Period:
    seconds: float = 0
    flows: Flows = field(default_factory=dict)

    @classmethod
    def read(cls, stored: Period) -> Self:
        flows = {(each.route, each.client, each.server): (each.bytes, each.connections) for each in stored.flows}
        return cls(stored.seconds, flows)

    def stored(self) -> Period:
        flows = [
            Flow(route=route, client=client, server=server, bytes=size, connections=connections)
            for (route, client, server), (size, connections) in sorted(self.flows.items())
        ]
        return Period(seconds=self.seconds, flows=flows)


class Ledger:
    __slots__ = ("_earlier", "_periods", "_window", "began", "is_routed", "peaks", "uid")

    def __init__(self, stored: ServiceCounts, window: float, now: float) -> None:
        self.uid, self.is_routed, self._window = stored.uid, stored.is_routed, window
        self._periods = [_Period.read(each) for each in stored.periods]
        self._earlier = [_Period.read(each) for each in stored.earlier_periods]
        self.began = now - stored.seconds  # of the totals
        self.peaks = Peaks(window)
        self.peaks.peaks, self.peaks.ceilings = list(stored.peaks), stored.ceilings
        self.peaks.known_until = stored.known_until

    def add(self, flows: Flows, seconds: float, now: float) -> None:
        if not self._periods:
            self._periods, self.began = [_Period()], now - seconds
        elif self._periods[-1].seconds >= self._window / 2:
            self._periods, self._earlier = [self._periods[-1], _Period()], []
        period = self._periods[-1]
        period.seconds += seconds
        for key, (size, connections) in flows.items():
            add_flow(period.flows, key, size, connections)

    def change_routing(self, is_routed: bool) -> None:
        """The totals start again, so that they show what the change has done.

        The rates must not. A Service that had just won its hints would seem idle, and lose them again.
        """
        longest = sorted(self._earlier + self._periods, key=lambda each: each.seconds)[-1:]
        self.is_routed, self._earlier, self._periods = is_routed, longest, []

    def clear_totals(self) -> None:
        self._periods, self._earlier = [], []

    @property
    def has_totals(self) -> bool:
        return bool(self._periods)

    @property
    def rates(self) -> dict[str, float]:
        periods = self._earlier + self._periods
        flows = ((route, zone, size) for each in periods for (route, zone, _), (size, _) in each.flows.items())
        return dialled_rates(flows, sum(each.seconds for each in periods))

    def stored(self) -> ServiceCounts:
        return ServiceCounts(
            uid=self.uid,
            is_routed=self.is_routed,
            periods=[each.stored() for each in self._periods],
            earlier_periods=[each.stored() for each in self._earlier],
            peaks=self.peaks.peaks,
            known_until=self.peaks.known_until,
            ceilings=self.peaks.ceilings,
        )


def traffic_of(flows: Iterable[tuple[FlowKey, tuple[int, int]]], servers: int) -> Traffic:
    dialled_connections, dialled_bytes, direct_connections, direct_bytes = (
        defaultdict[str, float](float) for _ in range(4)
    )
    for (route, zone, _), (size, opened) in flows:
        is_direct = route is Route.DIRECT
        (direct_connections if is_direct else dialled_connections)[zone] += opened
        (direct_bytes if is_direct else dialled_bytes)[zone] += size / BYTES_PER_CONNECTION

    def added(dialled: Amounts, direct: Amounts) -> Amounts:
        """Nothing for as little as a scrape of each server's metrics, which overloads none."""
        if sum(direct.values()) <= servers:
            return {}
        return {zone: dialled.get(zone, 0) + direct.get(zone, 0) for zone in {*dialled, *direct}}

    all_connections, all_bytes = added(dialled_connections, direct_connections), added(dialled_bytes, direct_bytes)
    return Traffic(dialled_connections, dialled_bytes, all_connections, all_bytes)
