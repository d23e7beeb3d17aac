"""How much traffic crosses zones under kube-proxy's rules. docs/reference/zones.md has the formula."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from webhook.kube.objects import annotations_of, dig
from webhook.kube.types import Service
from webhook.policy.routing.layout import Counts, Hint, Layout, kinds_of, routes
from webhook.policy.routing.settings import OLD_TOPOLOGY_MODE, TOPOLOGY_MODE
from webhook.zones.endpoints import Endpoint

FOLLOWS_ALL_HINTS_FROM_MINOR = 31
_NODE = "/"  # before a node's name, where a node stands for a zone of its own. No zone's name has it.


class Place(NamedTuple):
    zone: str
    node: str = ""


class Clients:
    """How many there are in each place. They are summed once, so that an estimate costs nothing per node."""

    def __init__(self, places: Iterable[Place]) -> None:
        self.by_zone: Counter[str] = Counter()
        self._by_node: dict[str, Counter[Place]] = defaultdict(Counter)
        for place in places:
            self.by_zone[place.zone] += 1
            if place.node:
                self._by_node[place.node][place] += 1

    def on(self, nodes: Iterable[str]) -> Counter[Place]:
        return Counter({place: count for node in nodes for place, count in self._by_node.get(node, {}).items()})


@dataclass(frozen=True)
class Estimate:
    cross_zone: float | None = None  # of the connections whose two zones are known
    busiest: float | None = None  # the busiest endpoint's share of all connections
    flows: dict[tuple[str, str], float] = field(default_factory=dict)  # shares, by the client's and the server's zone
    loads: dict[str, float] = field(default_factory=dict)  # of each zone's busiest server, over an even share

    @property
    def load(self) -> float | None:
        return max(self.loads.values(), default=None)


def is_headless(service: Service) -> bool:
    return bool(dig(service, "spec", "clusterIP") == "None")


def is_node_local(service: Service) -> bool:
    return dig(service, "spec", "internalTrafficPolicy") == "Local" and not is_headless(service)


def hints_are_followed(service: Service, minor_version: int) -> bool:
    """An old kube-proxy wants an annotation, unless the feature gate of trafficDistribution is on."""
    annotations = annotations_of(service)
    mode = annotations.get(OLD_TOPOLOGY_MODE, annotations.get(TOPOLOGY_MODE, ""))
    return (
        minor_version >= FOLLOWS_ALL_HINTS_FROM_MINOR
        or mode not in ("", "Disabled", "disabled")
        or bool(dig(service, "spec", "trafficDistribution"))
    )


def estimate(service: Service, endpoints: list[Endpoint], clients: Clients, *, with_hints: bool = True) -> Estimate:
    ready = [endpoint for endpoint in endpoints if endpoint.ready]
    local, with_hints = is_node_local(service), with_hints and not is_headless(service)
    by_zone = with_hints and all(endpoint.zone_hints for endpoint in ready)
    by_node = with_hints and all(endpoint.node_hints for endpoint in ready)
    layout: dict[str, list[Hint]] = defaultdict(list)
    apart: set[str] = set()
    for endpoint in ready:
        nodes = (endpoint.node,) if local else endpoint.node_hints if by_node else ()
        apart.update(nodes)
        layout[endpoint.zone].append((*(endpoint.zone_hints if by_zone else ()), *(_NODE + node for node in nodes)))
    groups, zones = Counter() if local else clients.by_zone.copy(), {}
    for place, count in clients.on(sorted(apart)).items():
        groups[place.zone] -= count
        groups[_NODE + place.node] += count
        zones[_NODE + place.node] = place.zone
    return estimate_layout(layout, +groups, zones)


def estimate_per_zone(parent: list[Endpoint], by_zone: dict[str, list[Endpoint]], clients: Clients) -> Estimate:
    """Each client calls its own zone's Service. Where that has no ready endpoint, it makes no connection."""
    callers = defaultdict(list)
    for zone, endpoints in by_zone.items():
        for endpoint in endpoints:
            if endpoint.ready:
                callers[endpoint.address].append(zone)
    layout: dict[str, list[Hint]] = defaultdict(list)
    for endpoint in parent:
        if endpoint.ready:
            layout[endpoint.zone].append(tuple(callers[endpoint.address]))
    served = {zone for hints in layout.values() for hint in hints for zone in hint}
    return estimate_layout(layout, {zone: count for zone, count in clients.by_zone.items() if zone in served})


def estimate_layout(layout: Layout, clients: Counts, zone_of_group: dict[str, str] | None = None) -> Estimate:
    kinds = kinds_of(layout)
    if not kinds or not clients:
        return Estimate()
    shares = dict.fromkeys(kinds, 0.0)
    flows: dict[tuple[str, str], float] = defaultdict(float)
    for group, kind, share in routes(kinds, clients):
        shares[kind] += share
        flows[(zone_of_group or {}).get(group, group), kind[0]] += share * kinds[kind]
    loads: dict[str, float] = {}
    for (zone, _), share in shares.items():
        loads[zone] = max(loads.get(zone, 0), _rounded(share * kinds.total()))
    known = {ends: share for ends, share in flows.items() if all(ends)}
    crossing = sum(share for (client, server), share in known.items() if client != server)
    return Estimate(
        _rounded(crossing / sum(known.values())) if known else None,
        _rounded(max(shares.values())),
        {ends: _rounded(flows[ends]) for ends in sorted(flows)},
        loads,
    )


def _rounded(figure: float) -> float:
    return round(figure, 12)


def with_own_zone_hints(endpoints: list[Endpoint]) -> list[Endpoint]:
    """What the controller does for `trafficDistribution: PreferClose`."""
    return [replace(each, zone_hints=(each.zone,) if each.zone else (), node_hints=()) for each in endpoints]
