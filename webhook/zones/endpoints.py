"""Merging a Service's slices into one list of endpoints."""

import ipaddress
from collections.abc import Iterable
from dataclasses import dataclass, field

from webhook.kube.objects import annotations_of, dig
from webhook.kube.types import EndpointSlice, Service


@dataclass(slots=True)
class Endpoint:
    address: str  # in the Service's first IP family, if it has one there
    zone: str = ""
    ready: bool = True
    pod: str = ""
    node: str = ""
    zone_hints: tuple[str, ...] = ()
    node_hints: tuple[str, ...] = ()
    other_addresses: list[str] = field(default_factory=list)


def newer_slice(old: EndpointSlice, new: EndpointSlice) -> EndpointSlice:
    """A lagging API server can serve an older generation after a newer one. A new UID starts the count again."""
    before, after = old["metadata"], new["metadata"]
    return old if before["uid"] == after["uid"] and after.get("generation", 0) < before.get("generation", 0) else new


def merge_slices(service: Service, slices: Iterable[EndpointSlice]) -> list[Endpoint]:
    """Each pod and each address once. Where two slices disagree, the ready copy counts, as it gets traffic."""
    first_family = dig(service, "spec", "ipFamilies", 0) or "IPv4"
    entries = [
        (each["addressType"], entry)
        for each in sorted(slices, key=lambda each: each["metadata"]["name"])
        for entry in each.get("endpoints") or ()
    ]

    def precedence(listed: tuple[str, object]) -> tuple[bool, bool]:
        family, entry = listed
        return family != first_family, dig(entry, "conditions", "ready") is False

    entries.sort(key=precedence)
    by_target: dict[object, Endpoint] = {}
    by_address: dict[str, Endpoint] = {}
    for family, entry in entries:
        address, target = entry["addresses"][0], dig(entry, "targetRef", "uid") or dig(entry, "targetRef", "name")
        if address in by_address:
            continue
        if known := by_target.get(target):
            if family != first_family and address not in known.other_addresses:
                known.other_addresses.append(address)
            continue
        by_address[address] = Endpoint(
            address,
            entry.get("zone") or "",
            dig(entry, "conditions", "ready") is not False,
            dig(entry, "targetRef", "name") or "",
            entry.get("nodeName") or "",
            tuple(hint["name"] for hint in dig(entry, "hints", "forZones") or ()),
            tuple(hint["name"] for hint in dig(entry, "hints", "forNodes") or ()),
        )
        if target:
            by_target[target] = by_address[address]
    return sorted(by_address.values(), key=lambda endpoint: (endpoint.zone, _sortable(endpoint.address)))


def _sortable(address: str) -> bytes:
    try:
        return ipaddress.ip_address(address).packed
    except ValueError:
        return address.encode()


def uses_auto(service: Service) -> bool:
    annotations = annotations_of(service)
    mode = annotations.get(
        "service.kubernetes.io/topology-aware-hints", annotations.get("service.kubernetes.io/topology-mode")
    )
    return mode in ("Auto", "auto")
