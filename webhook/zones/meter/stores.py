"""What the leader keeps to make sense of the meters' addresses: all Services, their servers, and the nodes."""

import socket
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from webhook import names
from webhook.core.view import ClusterView
from webhook.kube.informer import NamespaceLimit, Store
from webhook.kube.objects import Object, dig, is_managed_by_kubernetes, is_ready, labels_of
from webhook.kube.types import EndpointSlice, Node, Service
from webhook.zones.meter.protocol import dialled_key
from webhook.zones.routing.stores import MOST_ENDPOINTS, MOST_SERVICES, SLICE_SIZE
from webhook.zones.rules.slices import Server, read_slice, zone_of_node

ANY_NODE = ""  # in place of the address of a node port
FRONTENDS_OF_A_SERVICE = 20
_PROTOCOLS = {"TCP": socket.IPPROTO_TCP, "UDP": socket.IPPROTO_UDP}


class KnownService(NamedTuple):
    uid: str
    frontends: tuple[str, ...]  # what its clients dial, as `dialled_key` spells it
    external_frontends: tuple[str, ...]  # which, unlike the others, any Service may claim
    is_headless: bool
    is_per_zone: bool


class KnownSlice(NamedTuple):
    service: str
    servers: tuple[Server, ...]
    ports: tuple[str, ...]  # as `dialled_key` spells them, for ANY_NODE
    is_routed: bool
    has_pods: bool  # Kubernetes wrote it, so the addresses are those of the namespace's own pods


class KnownNode(NamedTuple):
    zone: str
    is_ready: bool
    addresses: tuple[str, ...]


class MeterStores:
    def __init__(self, view: ClusterView) -> None:
        self.services = Store(view.services, known_service, limit=NamespaceLimit(MOST_SERVICES, weight_of))
        limit = NamespaceLimit(MOST_ENDPOINTS, lambda each: SLICE_SIZE + len(each.servers) + len(each.ports))
        self.slices: Store[KnownSlice] = Store(view.slices, known_slice, index=lambda each: each.service, limit=limit)
        self.nodes = Store(view.nodes.informer, known_node)
        self.all: list[Store[Any]] = [self.services, self.slices, self.nodes]

    def are_synced(self) -> bool:
        return all(each.is_synced() for each in self.all)


def weight_of(service: KnownService) -> int:
    """One with many ports and addresses takes the memory of several."""
    return 1 + (len(service.frontends) + len(service.external_frontends)) // FRONTENDS_OF_A_SERVICE


def known_service(service: Service) -> KnownService:
    ports, cluster_ips = dig(service, "spec", "ports") or (), dig(service, "spec", "clusterIPs") or ()
    balancers = (each["ip"] for each in dig(service, "status", "loadBalancer", "ingress") or () if "ip" in each)
    external = [*balancers, *(dig(service, "spec", "externalIPs") or ())][:FRONTENDS_OF_A_SERVICE]
    own = [key for address in cluster_ips if address != "None" for key in _keys(address, ports)]
    return KnownService(
        service["metadata"]["uid"],
        (*own, *_keys(ANY_NODE, ports, "nodePort")),
        tuple(key for address in external for key in _keys(address, ports)),
        "None" in cluster_ips,
        names.ZONE_OF in labels_of(service),
    )


def known_slice(endpoint_slice: EndpointSlice) -> KnownSlice:
    read = read_slice(endpoint_slice)
    return KnownSlice(
        read.group,
        tuple(each._replace(pod="") for each in read.servers if _is_ip_address(each.address)),
        tuple(map(sys.intern, _keys(ANY_NODE, endpoint_slice.get("ports") or []))),
        read.is_routed,
        is_managed_by_kubernetes(endpoint_slice),
    )


def known_node(node: Node) -> KnownNode:
    addresses = (each["address"] for each in dig(node, "status", "addresses") or () if each["type"].endswith("IP"))
    return KnownNode(sys.intern(zone_of_node(labels_of(node))), is_ready(node), tuple(addresses))


def _is_ip_address(address: str) -> bool:
    """A slice may hold host names too."""
    try:
        return bool(socket.inet_pton(socket.AF_INET6 if ":" in address else socket.AF_INET, address))
    except OSError:
        return False


def _keys(address: str, ports: Sequence[Object], field: str = "port") -> list[str]:
    """A Service with very many ports must not fill our memory, so only its first hundred count."""
    return [
        dialled_key(address, int(_PROTOCOLS[each["protocol"]]), each[field])
        for each in ports[:100]
        if each.get(field) and each["protocol"] in _PROTOCOLS
    ]
