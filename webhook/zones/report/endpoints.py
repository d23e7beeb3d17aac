"""A Service's servers as `zones` lists them."""

import ipaddress
from collections import defaultdict
from typing import NamedTuple

from webhook.kube.types import EndpointSlice
from webhook.zones.rules.service import RoutedService
from webhook.zones.rules.slices import Server, servers_in


class Endpoint(NamedTuple):
    server: Server
    addresses: list[str]  # one for each IP family, the Service's first family first


def list_endpoints(service: RoutedService) -> list[Endpoint]:
    """Each pod once, by zone. One that only has an address of the second family is listed too."""
    first = {each.address for each in service.servers}
    others: dict[str, list[Server]] = defaultdict(list)
    for each in servers_in(service.slices):
        if each.address not in first:
            others[each.pod or each.address].append(each)
    groups = [[each, *others.pop(each.pod, [])] for each in service.servers] + list(others.values())
    endpoints = [Endpoint(group[0], [each.address for each in group]) for group in groups]
    return sorted(endpoints, key=lambda each: (each.server.zone, _sortable(each.server.address)))


def newer_slice(old: EndpointSlice, new: EndpointSlice) -> EndpointSlice:
    """A lagging API server can serve an older generation after a newer one. A new UID starts the count again."""
    before, after = old["metadata"], new["metadata"]
    return old if before["uid"] == after["uid"] and after.get("generation", 0) < before.get("generation", 0) else new


def _sortable(address: str) -> bytes:
    try:
        return ipaddress.ip_address(address).packed
    except ValueError:
        return address.encode()
