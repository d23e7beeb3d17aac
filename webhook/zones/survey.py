"""Reads what `zones`, `audit` and `doctor` need to model a Service: nodes, clients, measured traffic and proxies.

Each thing is read once, when it is first needed, with whatever rights the user has.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple, cast

from webhook.kube.client.cluster import Cluster
from webhook.kube.client.errors import Forbidden, NotFound
from webhook.kube.client.paths import path
from webhook.kube.objects import AnyObject, Strings, annotations_of, dig, is_ready, labels_of
from webhook.kube.selectors import parse_selector
from webhook.kube.types import EndpointSlice, Namespace, Node, Pod, Service
from webhook.names import ZONE
from webhook.zones.meter.records import API_VERSION, read_records
from webhook.zones.proxies import (
    Backend,
    NodeProxy,
    Proxies,
    Unread,
    backends_of_ingress,
    backends_of_route,
    is_in_istio,
)
from webhook.zones.rules.clients import ClientPod, Clients, client_pod, clients_from
from webhook.zones.rules.layout import NO_ZONE
from webhook.zones.rules.measured import TrafficRecord
from webhook.zones.rules.service import RoutedService
from webhook.zones.rules.settings import NamedClients, Settings, read_settings
from webhook.zones.rules.slices import read_slice, zone_of_node

_SYSTEM = "kube-system"
_GATEWAY_API = "gateway.networking.k8s.io"


class Metering(NamedTuple):
    is_on: bool = False
    may_read: bool = True
    records: Mapping[str, TrafficRecord | None] = {}  # by namespace. None for one that this release cannot read.


class Survey:
    def __init__(self, cluster: Cluster, namespace: str | None) -> None:
        """`namespace` is that of the Services, or None for all."""
        self._cluster, self._namespace = cluster, namespace
        self._pods: dict[str | None, list[tuple[Strings, ClientPod]] | None] = {}

    @cached_property
    def nodes(self) -> dict[str, Node]:
        """Empty if the user may not list them."""
        try:
            return {each["metadata"]["name"]: _slim(each) for each in self._cluster.list(path("nodes"))}
        except Forbidden:
            return {}

    @cached_property
    def namespaces(self) -> dict[str, Namespace]:
        """Those that the user may read."""
        try:
            return {each["metadata"]["name"]: each for each in self._cluster.list(path("namespaces"), metadata=True)}
        except Forbidden:
            pass
        try:
            own = self._namespace and self._cluster.find(path("namespaces", name=self._namespace))
        except Forbidden:
            return {}
        return {own["metadata"]["name"]: own} if own else {}

    @cached_property
    def proxies(self) -> Proxies:
        return find_proxies(self._cluster, self._namespace, self.namespaces, self.nodes.values())

    @cached_property
    def metering(self) -> Metering:
        try:
            return Metering(is_on=True, records=read_records(self._cluster, self._namespace))
        except NotFound:
            return Metering()
        except Forbidden:  # a tenant is told that even about an API that is absent
            return Metering(is_on=_find(self._cluster, f"/apis/{API_VERSION}") is not None, may_read=False)

    def with_measurements(self, service: Service, named: Clients) -> Clients:
        metadata = service["metadata"]
        record = self.metering.records.get(metadata["namespace"])
        return record.clients_of(metadata["name"], metadata["uid"], named, time.time()) if record else named

    def zone_of(self, node: str) -> str | None:
        return zone_of_node(labels_of(self.nodes[node])) if node in self.nodes else None

    def routed(self, service: Service, slices: Iterable[EndpointSlice], max_load: float) -> RoutedService:
        """If the user may not list its clients or read its measurements, podwright's own record of them stands in."""
        settings, located = read_settings(service), [read_slice(each).located(self.zone_of) for each in slices]
        clients = self._clients_of(settings)
        if clients is None or (self.metering.is_on and not self.metering.may_read):
            recorded = RoutedService(settings, located, Clients(), max_load).recorded
            clients = Clients(recorded[0], are_hidden=True) if recorded else clients or Clients(are_hidden=True)
        return RoutedService(settings, located, self.with_measurements(service, clients), max_load)

    def why_unread(self, service: Service, settings: Settings) -> Unread | None:
        own = [service["metadata"]["namespace"]]
        return self.proxies.why_unread(service, (settings.clients and settings.clients.namespaces) or own)

    def clients(self, named: NamedClients) -> Clients | None:
        """None if the user may not see where they are. Without namespaces, they are looked for in all."""
        matches, found = parse_selector(named.selector), Counter[ClientPod]()
        for namespace in named.namespaces or [None]:
            if namespace not in self._pods:
                self._pods[namespace] = self._list_pods(namespace)
            if (pods := self._pods[namespace]) is None:
                return None
            found.update(pod for labels, pod in pods if matches(labels))
        if not self.nodes and any(pod.zone == NO_ZONE for pod in found):
            return None
        return clients_from(found, named, [each for each in named.namespaces if self._is_absent(each)])

    def _is_absent(self, namespace: str) -> bool:
        if self._pods[namespace] or namespace in self.namespaces:
            return False
        try:
            return self._cluster.find(path("namespaces", name=namespace)) is None
        except Forbidden:
            return False

    def _clients_of(self, settings: Settings) -> Clients | None:
        return self.clients(settings.clients) if settings.clients else Clients(problem=settings.clients_problem)

    def _list_pods(self, namespace: str | None) -> list[tuple[Strings, ClientPod]] | None:
        try:
            pods = self._cluster.list(path("pods", namespace))
            return [(labels_of(pod), client) for pod in pods if (client := self._located(pod))]
        except Forbidden:
            return None

    def _located(self, pod: Pod) -> ClientPod | None:
        if (client := client_pod(pod)) is None:
            return None
        if not self.nodes:
            return client._replace(zone=labels_of(pod).get(ZONE) or annotations_of(pod).get(ZONE, NO_ZONE))
        node = self.nodes.get(client.node)
        return client._replace(zone=zone_of_node(labels_of(node))) if node and is_ready(node) else None


def _slim(node: Node) -> Node:
    """Without its list of images, which is most of it."""
    annotations = dict.fromkeys(annotations_of(node), "")
    metadata = {"name": node["metadata"]["name"], "labels": labels_of(node), "annotations": annotations}
    status = {field: dig(node, "status", field) for field in ("conditions", "allocatable")}
    return cast(Node, {"metadata": metadata, "spec": node.get("spec") or {}, "status": status})


def find_proxies(
    cluster: Cluster, namespace: str | None, namespaces: Mapping[str, Namespace], nodes: Iterable[Node]
) -> Proxies:
    groups = {group["name"] for group in dig(_find(cluster, "/apis"), "groups") or ()}
    ingresses = _backends(cluster, backends_of_ingress, path("ingresses", namespace, version="networking.k8s.io/v1"))
    routes = []
    if _GATEWAY_API in groups:  # a tenant is told Forbidden even about an API that is absent
        for resource in "httproutes", "grpcroutes":
            # A route may name a Service of another namespace, so try all of them first.
            urls = [path(resource, each, version=f"{_GATEWAY_API}/v1") for each in dict.fromkeys([None, namespace])]
            routes.append(_backends(cluster, backends_of_route, *urls))
    return Proxies(
        minor_version=cluster.minor_version(),
        node_proxy=_node_proxy(cluster, list(nodes), groups),
        istio_namespaces={name for name, each in namespaces.items() if is_in_istio(each)},
        ingress_backends=ingresses or set(),
        gateway_backends={backend for found in routes for backend in found or ()},
        backends_known=ingresses is not None and None not in routes,
    )


def _backends(cluster: Cluster, backends_of: Callable[[AnyObject], set[Backend]], *urls: str) -> set[Backend] | None:
    """From the first of the lists that the user may read. None if there is no such list."""
    for url in urls:
        try:
            return {backend for each in cluster.list(url) for backend in backends_of(each)}
        except NotFound:
            return set()
        except Forbidden:
            continue
    return None


def _node_proxy(cluster: Cluster, nodes: list[Node], groups: set[str]) -> NodeProxy:
    daemon_sets = _daemon_set_namespaces(cluster)
    # CRDs outlive an uninstall, so they count only for a user who can see nothing better.
    if nodes or daemon_sets:
        groups = set()
    cilium_namespace = daemon_sets.get("cilium") or daemon_sets.get("anetd")  # GKE's name for it
    config = _find(cluster, path("configmaps", cilium_namespace or _SYSTEM, "cilium-config"))
    # Cilium picks the servers for pods' connections even where kube-proxy runs beside it.
    if cilium_namespace or config or "cilium.io" in groups or any(map(_runs_cilium, nodes)):
        is_on = dig(config, "data", "enable-service-topology") == "true"
        return NodeProxy.CILIUM_WITH_TOPOLOGY if is_on else NodeProxy.CILIUM
    if "ovnkube-node" in daemon_sets or "k8s.ovn.org" in groups or any(map(_runs_ovn, nodes)):
        return NodeProxy.OVN
    if "kube-router" in daemon_sets and _kube_router_proxies(cluster, daemon_sets["kube-router"]):
        return NodeProxy.KUBE_ROUTER
    return NodeProxy.KUBE_PROXY


def _daemon_set_namespaces(cluster: Cluster) -> dict[str, str]:
    """By the DaemonSet's name. kube-system comes last, so that a tenant's namesake does not hide it."""
    for namespace in None, _SYSTEM:
        with suppress(Forbidden):
            found = [each["metadata"] for each in cluster.list(path("daemonsets", namespace), metadata=True)]
            found.sort(key=lambda each: each["namespace"] == _SYSTEM)
            return {each["name"]: each["namespace"] for each in found}
    return {}


def _runs_cilium(node: Node) -> bool:
    if any(dig(condition, "reason") == "CiliumIsUp" for condition in dig(node, "status", "conditions") or ()):
        return True
    return any(key.startswith(("network.cilium.io/", "io.cilium.network.")) for key in annotations_of(node))


def _runs_ovn(node: Node) -> bool:
    return "k8s.ovn.org/node-subnets" in annotations_of(node)


def _kube_router_proxies(cluster: Cluster, namespace: str) -> bool:
    """It does by default, but is often installed only for routes or network policies."""
    daemon_set = _find(cluster, path("daemonsets", namespace, "kube-router"))
    containers = dig(daemon_set, "spec", "template", "spec", "containers") or ()
    words = [word for each in containers for word in (*each.get("command", ()), *each.get("args", ()))]
    return bool(containers) and "--run-service-proxy=false" not in words


def _find(cluster: Cluster, url: str) -> Any | None:
    try:
        return cluster.find(url)
    except Forbidden:
        return None
