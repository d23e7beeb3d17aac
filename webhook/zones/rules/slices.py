"""Reading a Service's servers from its EndpointSlices."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple

from webhook import names
from webhook.kube.objects import EMPTY, SERVICE_NAME, Strings, annotations_of, is_managed_by_kubernetes, labels_of
from webhook.kube.types import EndpointSlice, SliceEndpoint
from webhook.zones.rules.ceilings import LEFT_OUT, LONGEST_RECORD
from webhook.zones.rules.layout import NO_ZONE, Hint, Layout, counts_of, without_hints

ZoneOfNode = Callable[[str], str | None]  # None for a node that is not known


class Server(NamedTuple):
    address: str
    zone: str = NO_ZONE
    node: str = ""
    pod: str = ""
    ready: bool = True
    terminating: bool = False
    hint: Hint = ()
    node_hint: Hint = ()


class Slice(NamedTuple):
    group: str  # its Service's name
    name: str
    version: str
    family: str
    ports: tuple[str, ...]
    servers: tuple[Server, ...]
    record: str | None  # see record.py
    foreign: bool  # another controller than Kubernetes' own manages it

    @property
    def is_routed(self) -> bool:
        return self.record not in (None, LEFT_OUT)

    def located(self, zone_of: ZoneOfNode) -> "Slice":
        """With each server in the zone that its node has now. A slice keeps the zone from when it was written."""
        zones = ((each, zone_of(each.node)) for each in self.servers)
        moved = (each if zone in (None, each.zone) else each._replace(zone=zone or NO_ZONE) for each, zone in zones)
        return self._replace(servers=tuple(moved))


def zone_of_node(labels: Strings) -> str:
    """kube-proxy reads this very label: not the deprecated one, and not those that the config names."""
    return labels.get(names.ZONE, NO_ZONE)


def read_slice(endpoint_slice: EndpointSlice, *, with_servers: bool = True) -> Slice:
    metadata, is_foreign = endpoint_slice["metadata"], not is_managed_by_kubernetes(endpoint_slice)
    record = None if is_foreign else annotations_of(endpoint_slice).get(names.CLIENTS_RECORD)
    ports, endpoints = (endpoint_slice.get("ports"), endpoint_slice.get("endpoints")) if with_servers else ([], [])
    return Slice(
        labels_of(endpoint_slice).get(SERVICE_NAME, ""),
        metadata.get("name", ""),
        metadata.get("resourceVersion", ""),
        sys.intern(endpoint_slice["addressType"]),
        tuple(sorted(sys.intern(port.get("name") or "") for port in ports or ())),
        tuple([_server(each) for each in endpoints or ()]),
        record and sys.intern(record[:LONGEST_RECORD]),
        is_foreign,
    )


def _server(endpoint: SliceEndpoint) -> Server:
    conditions, hints = endpoint.get("conditions") or EMPTY, endpoint.get("hints") or EMPTY
    return Server(
        endpoint["addresses"][0],
        sys.intern(endpoint.get("zone") or NO_ZONE),
        sys.intern(endpoint.get("nodeName") or ""),
        (endpoint.get("targetRef") or EMPTY).get("name") or "",
        conditions.get("ready") is not False,
        bool(conditions.get("terminating")),
        _shared(tuple([each["name"] for each in hints.get("forZones") or ()])),
        tuple([each["name"] for each in hints.get("forNodes") or ()]),
    )


@lru_cache(maxsize=256)
def _shared(hint: Hint) -> Hint:
    """Thousands of servers have the same few hints."""
    return hint


def by_family(slices: Iterable[Slice]) -> dict[str, list[Slice]]:
    """kube-proxy balances each address family by itself."""
    families = defaultdict(list)
    for each in sorted(slices, key=lambda each: each.name):
        families[each.family].append(each)
    return dict(families)


def servers_in(slices: Iterable[Slice]) -> list[Server]:
    """Sorted, and each address once. Where two slices disagree, the first ready copy counts, as it gets traffic."""
    found: dict[str, Server] = {}
    for each in slices:
        for server in each.servers:
            if server.address not in found or server.ready > found[server.address].ready:
                found[server.address] = server
    return [found[address] for address in sorted(found)]


def ready_in(slices: Iterable[Slice]) -> list[Server]:
    return [each for each in servers_in(slices) if each.ready]


def layout_of(servers: Iterable[Server]) -> Layout:
    layout = defaultdict(list)
    for each in servers:
        layout[each.zone].append(each.hint)
    return dict(layout)


def followed(layout: Layout) -> Layout:
    """One ready server without a hint makes kube-proxy ignore them all."""
    return layout if all(all(hints) for hints in layout.values()) else without_hints(counts_of(layout))
