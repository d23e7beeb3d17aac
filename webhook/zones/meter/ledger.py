"""One Service's traffic over the window: its totals for the bill, and its ceilings.

The totals are kept in two periods of half a window. When the newer one is full, the older one goes.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Self

from webhook.zones.meter.directory import Flows, add_flow
from webhook.zones.rules.measured import Flow, Period, Route, ServiceCounts, dialled_rates
from webhook.zones.rules.peaks import BYTES_PER_CONNECTION, Peaks, Traffic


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

    def add(self, flows: Flows, seconds: float, zones: Collection[str], now: float, *, is_partial: bool) -> None:
        if not self._periods:
            self._periods, self.began = [_Period()], now - seconds
        elif self._periods[-1].seconds >= self._window / 2:
            self._periods, self._earlier = [self._periods[-1], _Period()], []
        period = self._periods[-1]
        period.seconds += seconds
        for key, (size, connections) in flows.items():
            add_flow(period.flows, key, size, connections)
        if flows:
            self.peaks.add(_traffic_of(flows), zones, now, is_partial=is_partial)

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


def _traffic_of(flows: Flows) -> Traffic:
    has_direct = any(route is Route.DIRECT for route, _, _ in flows)
    amounts: list[dict[str, float]] = [{}, {}, {}, {}]
    for (route, zone, _), (size, connections) in flows.items():
        for at, amount in enumerate((connections, size / BYTES_PER_CONNECTION) * (2 if has_direct else 1)):
            if amount and (at >= 2 or route is not Route.DIRECT):
                amounts[at][zone] = amounts[at].get(zone, 0) + amount
    return Traffic(*amounts)
