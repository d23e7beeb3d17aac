"""Which Service and which server the addresses in a meter's report belong to."""

import ipaddress
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from webhook.kube.queue import Key
from webhook.zones.meter.protocol import Report
from webhook.zones.meter.stores import KnownNode, KnownService, KnownSlice
from webhook.zones.rules.layout import NO_ZONE, Kind
from webhook.zones.rules.measured import Route
from webhook.zones.rules.slices import Server

SETTLING_ROUNDS = 2  # after a change of hints, in which connections may still have followed the earlier ones
MOST_RANGES = 256  # those with the most pods
_TALLY = 3  # numbers: the bytes of pairs with new connections, those connections, and the bytes of the other pairs

FlowKey = tuple[Route, str, str]  # with the client's zone and the server's
Flows = dict[FlowKey, tuple[int, int]]  # bytes, and new connections
Network = ipaddress.IPv4Network | ipaddress.IPv6Network


@dataclass(slots=True)
class Destination:
    """A Service, with what has been counted for it in this round."""

    key: Key
    service: KnownService
    servers: dict[str, Server] = field(default_factory=dict)  # by address, with those that have only just left
    departed: frozenset[str] = frozenset()
    ports: frozenset[str] = frozenset()
    hinted_zones: frozenset[str] = frozenset()  # for which kube-proxy picks among the hinted servers
    is_routed: bool = False
    settling: int = 0  # rounds
    # Servers with the same zone and hint share a tally. Each client zone has all its tallies in one array.
    kinds: list[Kind] = field(default_factory=list)
    offsets: dict[str, int] = field(default_factory=dict)  # of each address's tally. Unknown ones share the first.
    dialled: dict[str, "array[int]"] = field(default_factory=dict)
    direct: Flows = field(default_factory=dict)

    def __post_init__(self) -> None:
        offsets: dict[Kind, int] = {(NO_ZONE, ()): 0}
        for address, each in self.servers.items():
            self.offsets[address] = offsets.setdefault((each.zone, each.hint), len(offsets) * _TALLY)
        self.kinds = list(offsets)

    def take_flows(self) -> Flows:
        flows = self.direct
        for client, tallies in self.dialled.items():
            for at, (server, hint) in enumerate(self.kinds):
                size, connections, on_old = tallies[at * _TALLY : (at + 1) * _TALLY]
                if hint and client not in hint and client in self.hinted_zones and not self.settling:
                    add_flow(flows, (Route.IGNORED_HINTS, client, server), size, connections)
                    add_flow(flows, (Route.OLD_CONNECTION, client, server), on_old, 0)
                else:
                    add_flow(flows, (Route.SERVICE, client, server), size + on_old, connections)
        self.dialled, self.direct = {}, {}
        return flows


def add_flow(flows: Flows, key: FlowKey, size: int, connections: int) -> None:
    if size or connections:
        before = flows.get(key, (0, 0))
        flows[key] = before[0] + size, before[1] + connections


class Directory:
    def __init__(self) -> None:
        self.destinations: dict[Key, Destination] = {}
        self.nodes: Mapping[str, KnownNode] = {}
        self._node_addresses: set[str] = set()
        self._zones: set[str] = set()
        self._by_frontend: dict[str, Destination] = {}
        # Several Services may share an external address, or a pod.
        self._by_external_frontend: dict[str, list[Destination]] = {}
        self._by_pod: dict[str, list[Destination]] = {}
        self._pod_addresses: dict[Key, list[str]] = {}
        self._ranges = Counter[str]()

    @property
    def ranges(self) -> list[Network]:
        self._ranges = +self._ranges
        return [ipaddress.ip_network(each) for each in sorted(dict(self._ranges.most_common(MOST_RANGES)))]

    def set_nodes(self, nodes: Mapping[str, KnownNode]) -> bool:
        """Whether servers may be in other zones than before, so that every Service needs an update."""
        zones = {each.zone for each in nodes.values()}
        has_moved = any(name in self.nodes and self.nodes[name].zone != each.zone for name, each in nodes.items())
        has_changed, self.nodes, self._zones = has_moved or zones != self._zones, nodes, zones
        self._node_addresses = {address for each in nodes.values() for address in each.addresses}
        return has_changed

    def update(self, key: Key, service: KnownService | None, slices: Sequence[KnownSlice]) -> bool:
        """Whether it needs another update in the next round, to forget the servers that have left."""
        pods_before, old = self._pod_addresses.get(key, ()), self._remove(key)
        if service is None:
            return False
        old = old if old and old.service.uid == service.uid else Destination(key, service)
        servers = {each.address: self._located(each) for known in slices for each in known.servers}
        ready = [each for each in servers.values() if each.ready]
        hinted = frozenset(zone for each in ready for zone in each.hint if zone)
        departed = frozenset(old.servers.keys() - servers.keys() - old.departed)
        new = Destination(
            key,
            service,
            {address: old.servers[address] for address in departed} | servers,
            departed,
            frozenset(port for each in slices for port in each.ports),
            hinted if all(each.hint for each in ready) else frozenset(),
            any(each.is_routed for each in slices),
            old.settling,
        )
        if _routes_differently(old, new):
            new.settling = SETTLING_ROUNDS
        pods = {each.address for known in slices if known.has_pods for each in known.servers}
        self._add(new, [*pods, *departed.intersection(pods_before)])
        return bool(departed)

    def count(self, report: Report, node: str, zone: str) -> None:
        """The leader's busiest loop: it runs for each pair of addresses in the cluster, in each round."""
        by_frontend = self._by_frontend
        for dialled, answers in report.service.items():
            destination = by_frontend.get(dialled) or self._entered_from_outside(dialled, answers)
            if destination:
                if (tallies := destination.dialled.get(zone)) is None:
                    tallies = destination.dialled[zone] = array("q", [0]) * (_TALLY * len(destination.kinds))
                offset_of = destination.offsets.get
                for address, (size, connections) in answers.items():
                    at = offset_of(address, 0)
                    if connections:
                        tallies[at] += size
                        tallies[at + 1] += connections
                    else:
                        tallies[at + 2] += size
        for dialled, answers in report.direct.items():
            for address, (size, connections) in answers.items():
                destination = self._dialled_directly(address, dialled.removeprefix(address))
                # A server's own node sees every connection to it again, and cannot tell where they come from.
                if destination and (server := destination.servers[address]).node != node:
                    add_flow(destination.direct, (Route.DIRECT, zone, server.zone), size, connections)

    def take_flows(self) -> dict[Key, Flows]:
        """What was counted since the last call."""
        return {key: each.take_flows() for key, each in self.destinations.items() if each.dialled or each.direct}

    def end_round(self) -> None:
        for each in self.destinations.values():
            each.settling = max(0, each.settling - 1)

    def _located(self, server: Server) -> Server:
        """A slice keeps the zone from when it was written, and one that was made by hand may name any zone."""
        node = self.nodes.get(server.node)
        zone = node.zone if node else server.zone if server.zone in self._zones else NO_ZONE
        return server if zone == server.zone else server._replace(zone=zone)

    def _entered_from_outside(self, dialled: str, answers: Iterable[str]) -> Destination | None:
        """By an external address, or by a node port. Only a Service whose server answered can have been meant."""
        by_node_port = self._by_frontend.get(dialled[dialled.find(" ") :])
        claimants = [*self._by_external_frontend.get(dialled, ()), *([by_node_port] if by_node_port else [])]
        return next((each for each in claimants if not each.servers.keys().isdisjoint(answers)), None)

    def _dialled_directly(self, address: str, port: str) -> Destination | None:
        """The likeliest of the pod's Services. A node's address has other traffic too, so its port must match."""
        found = self._by_pod.get(address, [])
        if address in self._node_addresses:
            found = [each for each in found if port in each.ports]
        if len(found) <= 1:
            return found[0] if found else None
        return min(
            found,
            key=lambda each: (
                address in each.departed,
                port not in each.ports,
                each.service.is_per_zone,
                not each.service.is_headless,
                each.key,
            ),
        )

    def _add(self, destination: Destination, pods: list[str]) -> None:
        self.destinations[destination.key], self._pod_addresses[destination.key] = destination, pods
        self._by_frontend |= dict.fromkeys(destination.service.frontends, destination)
        for index, names in (self._by_external_frontend, destination.service.external_frontends), (self._by_pod, pods):
            for name in set(names):
                index.setdefault(name, []).append(destination)
        self._ranges.update(_ranges_of(pods))

    def _remove(self, key: Key) -> Destination | None:
        if (old := self.destinations.pop(key, None)) is None:
            return None
        pods = self._pod_addresses.pop(key)
        for frontend in old.service.frontends:
            if self._by_frontend.get(frontend) is old:  # another Service may have its address by now
                del self._by_frontend[frontend]
        for index, names in (self._by_external_frontend, old.service.external_frontends), (self._by_pod, pods):
            for name in set(names):
                index[name] = [each for each in index[name] if each is not old]
                if not index[name]:
                    del index[name]
        self._ranges.subtract(_ranges_of(pods))
        return old


def _routes_differently(old: Destination, new: Destination) -> bool:
    """A server that comes or goes does not count, or a Service that scales often would never settle."""
    moved = (each.hint != new.servers[address].hint for address, each in old.servers.items() if address in new.servers)
    return (old.hinted_zones, old.is_routed) != (new.hinted_zones, new.is_routed) or any(moved)


def _ranges_of(addresses: Iterable[str]) -> Iterator[str]:
    """Wide ones, so that they are few and seldom change."""
    for address in addresses:
        if ":" in address:
            yield str(ipaddress.IPv6Network((address, 48), strict=False))
        else:
            yield f"{address.rsplit('.', 2)[0]}.0.0/16"
