"""One Service's measured traffic: where it went, and where the same bytes would go under other hints.

Bytes with an unknown zone at either end are kept apart. They are in no figure of what crosses or stays.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

from webhook.zones.report.estimate import Estimate, Estimator
from webhook.zones.rules.clients import Clients
from webhook.zones.rules.layout import Hint
from webhook.zones.rules.measured import Flow, Route, ServiceCounts
from webhook.zones.rules.peaks import BYTES_PER_CONNECTION, SAMPLE
from webhook.zones.rules.slices import Server

DAY = 86_400
SAMPLE_BYTES = SAMPLE * BYTES_PER_CONNECTION
# Nodes learn of new hints at different times, so a few connections miss them at every change.
TRACE_SHARE, TRACE_CONNECTIONS = 0.02, 10
MUCH_TRAFFIC = 10_000_000  # bytes
SELDOM_SECONDS = 60  # between two new connections to one server

Sizes = Mapping[tuple[str, str], float]  # bytes, by the client's and the server's zone
ANY_ROUTE = frozenset(Route)
THROUGH_SERVICE = ANY_ROUTE - {Route.DIRECT}


class PerDay(NamedTuple):
    """Bytes that cross zones in a day, at the measured rate."""

    now: float = 0
    without_routing: float = 0
    when_guarded: float = 0  # as now, where no saving is promised
    would_save: float = 0
    already_saved: float = 0  # by the routing that it has
    old_connections: float = 0  # this and the next two are parts of `now`
    direct_dials: float = 0
    ignored_hints: float = 0
    unknown_zone: float = 0  # which may cross or not


def crossing(sizes: Sizes) -> float:
    return sum(size for (client, server), size in sizes.items() if client != server)


def with_shares(estimate: Estimate, sizes: Sizes) -> Estimate:
    """The loads stay the worst case, since the counts do not tell one server from another."""
    total = sum(sizes.values())
    share = round(crossing(sizes) / total, 12) if total else None
    flows = {ends: sizes[ends] / total for ends in sorted(sizes) if sizes[ends]}
    return replace(estimate, cross_zone=share, mean_crossing=share, flows=flows, is_of_bytes=True)


@dataclass(frozen=True)
class Measurement:
    seconds: float
    flows: Sequence[Flow]  # one for each route and pair of zones
    ready: Sequence[Server]  # today
    was_guarded: bool = False  # while it was measured

    @classmethod
    def of(cls, counts: Sequence[ServiceCounts], ready: Sequence[Server]) -> Self:
        """The counts of a Service and its per-zone Services, each scaled to the shortest time among them."""
        seconds = min(each.seconds for each in counts)
        totals: dict[tuple[Route, str, str], list[float]] = defaultdict(lambda: [0, 0])
        for each in counts:
            for flow in each.flows:
                total = totals[flow.route, flow.client, flow.server]
                total[0] += flow.bytes * seconds / each.seconds
                total[1] += flow.connections * seconds / each.seconds
        flows = [
            Flow(route=route, client=client, server=server, bytes=round(size), connections=round(connections))
            for (route, client, server), (size, connections) in sorted(totals.items())
        ]
        return cls(seconds, flows, ready, any(each.is_routed for each in counts))

    def bytes(self, routes: Collection[Route] = ANY_ROUTE) -> int:
        return sum(each.bytes for each in self.flows if each.route in routes)

    def connections(self, routes: Collection[Route] = ANY_ROUTE) -> int:
        return sum(each.connections for each in self.flows if each.route in routes)

    def sizes(self, routes: Collection[Route] = ANY_ROUTE) -> Sizes:
        flows = (each for each in self.flows if each.route in routes and each.client and each.server)
        return _added({(each.client, each.server): each.bytes} for each in flows)

    @property
    def unknown_zone_bytes(self) -> int:
        return sum(each.bytes for each in self.flows if not (each.client and each.server))

    @property
    def are_hints_ignored(self) -> bool:
        """By more than a trace of the new connections."""
        least = max(TRACE_CONNECTIONS, TRACE_SHARE * self.connections(THROUGH_SERVICE))
        return self.connections([Route.IGNORED_HINTS]) >= least

    @property
    def seldom_reconnects(self) -> bool:
        is_seldom = self.connections(THROUGH_SERVICE) < len(self.ready) * self.seconds / SELDOM_SECONDS
        return is_seldom and self.bytes(THROUGH_SERVICE) >= MUCH_TRAFFIC

    def with_hints(self, hints: Mapping[str, Hint]) -> Sizes:
        """Once every client has reconnected. Direct dials stay as they are, and so does all if no server is known."""
        if not any(each.zone for each in self.ready):
            return self.sizes()
        following = {zone: size - self._ignoring[zone] for zone, size in self._by_client(THROUGH_SERVICE).items()}
        return _added([self.sizes([Route.DIRECT]), self._spread(following, hints), self._spread(self._ignoring, {})])

    def per_day(self, without_routing: Sizes, when_guarded: Sizes, *, is_routed: bool) -> PerDay:
        now, unrouted, guarded = map(crossing, (self.sizes(), without_routing, when_guarded))
        totals = PerDay(
            now,
            unrouted,
            guarded,
            now - guarded,
            self._saved(unrouted - now) if is_routed else 0,
            crossing(self.sizes([Route.OLD_CONNECTION])),
            crossing(self.sizes([Route.DIRECT])),
            crossing(self.sizes([Route.IGNORED_HINTS])),
            self.unknown_zone_bytes,
        )
        return PerDay(*(round(each * DAY / self.seconds) for each in totals))

    def _saved(self, difference: float) -> float:
        """Old connections that happen to cross more than the average are no cost of the routing."""
        return max(difference, min(0, difference + crossing(self.sizes([Route.OLD_CONNECTION]))))

    @cached_property
    def _ignoring(self) -> Mapping[str, float]:
        """The bytes behind proxies that ignore hints, by zone. Some of their picks obey the hints by chance."""
        ignoring: dict[str, float] = defaultdict(float)
        if self.are_hints_ignored:
            dialled = self._by_client(THROUGH_SERVICE)
            for zone, size in self._by_client([Route.IGNORED_HINTS]).items():
                barred = sum(zone not in each.hint for each in self.ready) or len(self.ready)
                ignoring[zone] = min(dialled[zone], size * len(self.ready) / barred)
        return ignoring

    def _by_client(self, routes: Collection[Route]) -> Mapping[str, float]:
        sizes = Counter[str]()
        for (client, _), size in self.sizes(routes).items():
            sizes[client] += round(size)
        return sizes

    def _spread(self, sizes: Mapping[str, float], hints: Mapping[str, Hint]) -> Sizes:
        """Over the servers that have a zone, as the bytes of the others are not among the sizes."""
        if not (total := sum(sizes.values())):
            return {}
        clients = Clients({zone: size / total for zone, size in sizes.items()})
        followed = hints if all(hints.get(each.address) for each in self.ready) else {}
        estimate = Estimator([each for each in self.ready if each.zone], clients, set()).with_hints(followed)
        return {ends: share * total for ends, share in estimate.flows.items()}


def _added(all_sizes: Iterable[Sizes]) -> Sizes:
    total: dict[tuple[str, str], float] = defaultdict(float)
    for sizes in all_sizes:
        for ends, size in sizes.items():
            total[ends] += size
    return total
