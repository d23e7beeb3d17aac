"""One Service's traffic over the window: its totals for the bill, and its ceilings."""

from collections.abc import Collection
from dataclasses import dataclass, field

from webhook.zones.meter.directory import Flows
from webhook.zones.rules.measured import Flow, Period, Route, ServiceCounts, dialled_rates
from webhook.zones.rules.peaks import BYTES_PER_CONNECTION, Peaks, Traffic

PERIODS = 2  # in a window. When the newest is full, the oldest goes.


@dataclass(slots=True)
class _Period:
    seconds: float = 0
    flows: Flows = field(default_factory=dict)


class Ledger:
    __slots__ = ("_periods", "_window", "is_routed", "peaks", "uid")

    def __init__(self, stored: ServiceCounts, window: float) -> None:
        self.uid, self.is_routed, self._window = stored.uid, stored.is_routed, window
        self._periods = [
            _Period(period.seconds, {(f.route, f.client, f.server): (f.bytes, f.connections) for f in period.flows})
            for period in stored.periods
        ]
        self.peaks = Peaks(window)
        self.peaks.peaks, self.peaks.ceilings = list(stored.peaks), stored.ceilings
        self.peaks.known_until = stored.known_until

    def add(self, flows: Flows, seconds: float, zones: Collection[str], now: float, *, is_partial: bool) -> None:
        if not self._periods or self._periods[-1].seconds >= self._window / PERIODS:
            self._periods = [*self._periods, _Period()][-PERIODS:]
        period = self._periods[-1]
        period.seconds += seconds
        for key, (size, connections) in flows.items():
            before = period.flows.get(key, (0, 0))
            period.flows[key] = before[0] + size, before[1] + connections
        if flows:
            self.peaks.add(_traffic_of(flows), zones, now, is_partial=is_partial)

    def clear_totals(self) -> None:
        self._periods = []

    @property
    def seconds(self) -> float:
        return sum(each.seconds for each in self._periods)

    @property
    def rates(self) -> dict[str, float]:
        flows = ((route, zone, size) for each in self._periods for (route, zone, _), (size, _) in each.flows.items())
        return dialled_rates(flows, self.seconds)

    def stored(self) -> ServiceCounts:
        return ServiceCounts(
            uid=self.uid,
            is_routed=self.is_routed,
            periods=[Period(seconds=each.seconds, flows=_listed(each.flows)) for each in self._periods],
            peaks=self.peaks.peaks,
            known_until=self.peaks.known_until,
            ceilings=self.peaks.ceilings,
        )


def _listed(flows: Flows) -> list[Flow]:
    return [
        Flow(route=route, client=client, server=server, bytes=size, connections=connections)
        for (route, client, server), (size, connections) in sorted(flows.items())
    ]


def _traffic_of(flows: Flows) -> Traffic:
    has_direct = any(route is Route.DIRECT for route, _, _ in flows)
    amounts: list[dict[str, float]] = [{}, {}, {}, {}]
    for (route, zone, _), (size, connections) in flows.items():
        for at, amount in enumerate((connections, size / BYTES_PER_CONNECTION) * (2 if has_direct else 1)):
            if amount and (at >= 2 or route is not Route.DIRECT):
                amounts[at][zone] = amounts[at].get(zone, 0) + amount
    return Traffic(*amounts)
