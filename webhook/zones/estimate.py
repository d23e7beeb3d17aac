"""How much traffic crosses zones under kube-proxy's rules. docs/zones.md has the formula."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from webhook.kube.objects import dig
from webhook.kube.types import Service
from webhook.zones.endpoints import Endpoint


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

    def grouped(self, apart: Iterable[str]) -> Counter[Place]:
        """By zone, except for those on the nodes that are set apart."""
        groups = Counter({Place(zone): count for zone, count in self.by_zone.items()})
        for node in apart:
            for place, count in self._by_node.get(node, {}).items():
                groups[Place(place.zone)] -= count
                groups[place] = count
        return +groups


class Estimate(NamedTuple):
    cross_zone: float | None = None  # of the connections whose two zones are known
    busiest: float | None = None  # the busiest endpoint's share of all connections


def is_headless(service: Service) -> bool:
    return bool(dig(service, "spec", "clusterIP") == "None")


def is_node_local(service: Service) -> bool:
    return dig(service, "spec", "internalTrafficPolicy") == "Local" and not is_headless(service)


def estimate(service: Service, endpoints: list[Endpoint], clients: Clients) -> Estimate:
    ready = [endpoint for endpoint in endpoints if endpoint.ready]
    if not ready or not clients.by_zone:
        return Estimate()
    by_zone = not is_headless(service) and all(endpoint.zone_hints for endpoint in ready)
    by_node = not is_headless(service) and all(endpoint.node_hints for endpoint in ready)
    local = is_node_local(service)
    for_node: dict[str, list[Endpoint]] = defaultdict(list)
    for endpoint in ready:
        if local:
            for_node[endpoint.node].append(endpoint)
        elif by_node:
            for node in set(endpoint.node_hints):
                for_node[node].append(endpoint)

    load: dict[str, float] = dict.fromkeys((endpoint.address for endpoint in ready), 0)
    crossing = known = 0.0
    for place, weight in clients.grouped(apart=sorted(for_node)).items():
        if place.node:
            chosen = for_node[place.node]
        elif local:
            chosen = []
        else:
            chosen = [each for each in ready if by_zone and place.zone in each.zone_hints] or ready
        for endpoint in chosen:
            share = weight / len(chosen)
            load[endpoint.address] += share
            if place.zone and endpoint.zone:
                known += share
                if place.zone != endpoint.zone:
                    crossing += share
    total = sum(load.values())
    return Estimate(
        round(crossing / known, 12) if known else None, round(max(load.values()) / total, 12) if total else None
    )


def with_own_zone_hints(endpoints: list[Endpoint]) -> list[Endpoint]:
    """What the controller does for `trafficDistribution: PreferClose`."""
    return [replace(each, zone_hints=(each.zone,) if each.zone else (), node_hints=()) for each in endpoints]
