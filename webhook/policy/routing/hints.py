"""From a Service's slices to the hint that each ready endpoint should have."""

import hashlib
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from webhook.kube.objects import EMPTY, annotations_of, labels_of
from webhook.kube.slices import SERVICE_NAME, is_managed_by_kubernetes
from webhook.kube.types import EndpointSlice, SliceEndpoint
from webhook.policy import names
from webhook.policy.routing.clients import LONGEST_RECORD
from webhook.policy.routing.layout import NO_ZONE, Counts, Hint, outcome
from webhook.policy.routing.lending import lend

# A slice's `zone` is not refreshed when its node is labelled later. This gives None for a node that is not known.
ZoneOfNode = Callable[[str], str | None]


class Server(NamedTuple):
    """A ready endpoint."""

    key: int  # the same for one pod in every slice and on every replica
    node: str
    zone: str
    hint: Hint


class Slice(NamedTuple):
    group: str  # its Service's name
    name: str
    family: str = ""
    ports: tuple[str, ...] = ()
    servers: tuple[Server, ...] = ()
    record: str | None = None  # of the clients. Only a slice that podwright routes has one.
    foreign: bool = False


def read_slice(endpoint_slice: EndpointSlice, *, with_servers: bool = True) -> Slice:
    service, name = labels_of(endpoint_slice)[SERVICE_NAME], endpoint_slice["metadata"].get("name", "")
    if not is_managed_by_kubernetes(endpoint_slice):
        return Slice(service, name, foreign=True)
    record = annotations_of(endpoint_slice).get(names.CLIENTS_RECORD)
    endpoints = (endpoint_slice.get("endpoints") or ()) if with_servers else ()
    return Slice(
        service,
        name,
        sys.intern(endpoint_slice["addressType"]),
        tuple(sorted(sys.intern(port.get("name") or "") for port in endpoint_slice.get("ports") or ())),
        tuple([_server(each) for each in endpoints if is_ready_endpoint(each)]),
        record and sys.intern(record[:LONGEST_RECORD]),
    )


def is_ready_endpoint(endpoint: SliceEndpoint) -> bool:
    return (endpoint.get("conditions") or EMPTY).get("ready") is not False


def _server(endpoint: SliceEndpoint) -> Server:
    identity = (endpoint.get("targetRef") or EMPTY).get("uid") or endpoint["addresses"][0]
    zones = (endpoint.get("hints") or EMPTY).get("forZones") or ()
    return Server(
        int.from_bytes(hashlib.blake2b(identity.encode(), digest_size=7).digest()),
        sys.intern(endpoint.get("nodeName") or ""),
        sys.intern(endpoint.get("zone") or NO_ZONE),
        _shared(tuple([each["name"] for each in zones])),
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
    return families


def zones_of_servers(slices: Iterable[Slice], zone_of: ZoneOfNode) -> dict[int, str]:
    """By key, so a pod that is in two slices at once counts once."""
    return {
        server.key: server.zone if (zone := zone_of(server.node)) is None else zone
        for each in slices
        for server in each.servers
    }


def choose_hints(slices: Sequence[Slice], zone_of: ZoneOfNode, clients: Counts, max_load: float) -> dict[int, Hint]:
    """For the slices of one family, by key. Empty if there should be no hints."""
    zones = zones_of_servers(slices, zone_of)
    layout = lend(Counter(zones.values()), clients, max_load)
    if layout is None:
        return {}
    remaining = {zone: iter(hints) for zone, hints in layout.items()}
    hints = {key: next(remaining[zones[key]]) for key in sorted(zones)}
    return hints if _every_port_is_safe(slices, zones, hints, clients, max_load) else {}


def _every_port_is_safe(
    slices: Sequence[Slice], zones: dict[int, str], hints: dict[int, Hint], clients: Counts, max_load: float
) -> bool:
    """A named port that only some pods have is balanced over those alone."""
    if len({each.ports for each in slices}) < 2:
        return True
    for port in {port for each in slices for port in each.ports}:
        layout: dict[str, list[Hint]] = defaultdict(list)
        for key in {server.key for each in slices if port in each.ports for server in each.servers}:
            layout[zones[key]].append(hints[key])
        if not outcome(layout, clients).is_within(max_load):
            return False
    return True
