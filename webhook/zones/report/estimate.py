"""How much traffic crosses zones under kube-proxy's rules. docs/reference/zones-command.md has the formula.

Clients that pick from the same servers share a *place*. That is their zone, or their node if it has servers of its own.
Every figure is the worst that any spread of the traffic under the places' ceilings can give.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field

from webhook.zones.rules.ceilings import OTHER_ZONES, UNKNOWN, Ceilings, at_worst, spelt_out
from webhook.zones.rules.clients import ClientPod, Clients, ceilings_by
from webhook.zones.rules.layout import NO_ZONE, Hint, Routes
from webhook.zones.rules.service import own_zones
from webhook.zones.rules.slices import Server, layout_of

_NODE = "/"  # before a node's name, where the node is a place. No zone's name has it.


@dataclass(frozen=True)
class Estimate:
    cross_zone: float | None = None
    mean_crossing: float | None = None  # if the traffic is spread like the ceilings, as `flows` is too
    busiest: float | None = None  # the busiest server's share of all connections
    flows: dict[tuple[str, str], float] = field(default_factory=dict)  # shares, by the client's and the server's zone
    loads: dict[str, float] = field(default_factory=dict)  # of each zone's busiest server, over an even share
    idle: tuple[Server, ...] = ()  # ready, but no client picks them
    is_of_bytes: bool = False  # the shares are of measured bytes, and not of supposed connections

    @property
    def load(self) -> float | None:
        return max(self.loads.values(), default=None)


@dataclass(frozen=True)
class Estimator:
    ready: Sequence[Server]
    clients: Clients
    zones: Set[str]  # of the cluster. Unknown clients may be in one that has no server.

    def with_hints(self, hints: Mapping[str, Hint]) -> Estimate:
        """`hints` are by address. One ready server without a hint turns them all off."""
        is_whole = all(hints.get(each.address) for each in self.ready)
        return self._estimate(hints if is_whole else {}, self._by_zone())

    def with_own_zones(self) -> Estimate:
        """What Kubernetes does for `trafficDistribution: PreferClose`."""
        return self.with_hints(own_zones(self.ready))

    def as_hinted(self) -> Estimate:
        """With the hints that the servers have now. Those for nodes come before those for zones."""
        hints = {each.address: each.hint for each in self.ready}
        if not all(each.node_hint for each in self.ready):
            return self.with_hints(hints)
        hints = hints if all(hints.values()) else {}
        nodes = {node: each.zone for each in self.ready for node in each.node_hint}
        places = {
            each.address: (*hints.get(each.address, ()), *(_NODE + node for node in each.node_hint))
            for each in self.ready
        }
        ceilings = ceilings_by(self.clients.pods, lambda pod: _NODE + pod.node if pod.node in nodes else pod.zone)
        return self._estimate(places, ceilings or spelt_out(UNKNOWN, self.zones), nodes)

    def node_local(self) -> Estimate:
        """Under `internalTrafficPolicy: Local`, a client on a node without a server makes no connection."""
        nodes = {each.node: each.zone for each in self.ready}
        ceilings = {_NODE + node: 1.0 for node in nodes}
        if self.clients.pods:
            ceilings = dict(ceilings_by(self._pods_in(nodes=nodes), lambda pod: _NODE + pod.node))
        return self._estimate({each.address: (_NODE + each.node,) for each in self.ready}, ceilings, nodes)

    def per_zone(self, servers: Mapping[str, Iterable[Server]]) -> Estimate:
        """Each client calls its own zone's Service. Where that has no ready server, it makes no connection."""
        callers: dict[str, Hint] = defaultdict(tuple)
        for zone, members in servers.items():
            for each in members:
                callers[each.address] += (zone,)
        served = {zone for each in self.ready for zone in callers[each.address]}
        ceilings: Ceilings = dict.fromkeys(served, 1.0)
        if self.clients.pods and not self.clients.are_measured:
            ceilings = ceilings_by(self._pods_in(zones=served), lambda pod: pod.zone)
        elif self.clients.ceilings.keys() <= served:
            ceilings = self.clients.ceilings
        return self._estimate(callers, ceilings)

    def _by_zone(self) -> Ceilings:
        return spelt_out(self.clients.ceilings, self.zones)

    def _pods_in(self, *, zones: Iterable[str] = (), nodes: Iterable[str] = ()) -> dict[ClientPod, int]:
        zones, nodes = set(zones), set(nodes)
        return {pod: count for pod, count in self.clients.pods.items() if pod.zone in zones or pod.node in nodes}

    def _estimate(self, places: Mapping[str, Hint], ceilings: Ceilings, nodes: Mapping[str, str] = {}) -> Estimate:
        """`places` are those that each address serves. `nodes` has the zone of each node that is a place."""
        servers = [each._replace(hint=places.get(each.address, ())) for each in self.ready]
        if not servers or not ceilings:
            return Estimate()
        routes = Routes(layout_of(servers), ceilings)
        calling = {place: ceiling for place, ceiling in routes.ceilings.items() if ceiling and place != OTHER_ZONES}
        flows: dict[tuple[str, str], float] = defaultdict(float)
        crossings, all_ceilings = [], sum(calling.values())
        for place, ceiling in calling.items():
            zone = nodes[place.removeprefix(_NODE)] if place.startswith(_NODE) else place
            shares = [(kind[0], routes.kinds[kind] / routes.widths[place]) for kind in routes.used[place]]
            crossings.append((sum(share for home, share in shares if home != zone), ceiling))
            for home, share in shares:
                flows[zone, home] += share * ceiling / all_ceilings
        by_kind = routes.loads()
        loads: dict[str, float] = {}
        for (zone, _), load in by_kind.items():
            loads[zone] = max(loads.get(zone, 0), _rounded(load))
        are_zones_known = NO_ZONE not in loads and any(client != NO_ZONE for client, _ in flows)
        mean = sum(share for (client, home), share in flows.items() if client != home)
        return Estimate(
            _rounded(at_worst(crossings)) if are_zones_known else None,
            _rounded(mean) if are_zones_known else None,
            _rounded(max(by_kind.values()) / len(servers)),
            {ends: _rounded(flows[ends]) for ends in sorted(flows)},
            loads,
            tuple(each for each in servers if not by_kind[each.zone, each.hint]),
        )


def _rounded(figure: float) -> float:
    return round(figure, 12)
