"""Finding out which proxies a cluster runs, with whatever rights the user has."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

from webhook.kube.client.cluster import Cluster
from webhook.kube.client.errors import Forbidden, NotFound
from webhook.kube.client.paths import path
from webhook.kube.objects import AnyObject, Object, Strings, annotations_of, dig
from webhook.kube.types import Namespace, Node
from webhook.zones.proxies import Backend, NodeProxy, Proxies, backends_of_ingress, backends_of_route, is_in_istio

_SYSTEM = "kube-system"
_GATEWAY_API = "gateway.networking.k8s.io"


def find_proxies(
    cluster: Cluster, namespace: str | None, namespaces: Mapping[str, Namespace], nodes: Iterable[Node]
) -> Proxies:
    groups = {group["name"] for group in dig(find_if_allowed(cluster, "/apis"), "groups") or ()}
    ingresses = _backends(cluster, backends_of_ingress, path("ingresses", namespace, version="networking.k8s.io/v1"))
    routes = []
    if _GATEWAY_API in groups:  # a tenant is told Forbidden even about an API that is absent
        for resource in "httproutes", "grpcroutes":
            # A route may name a Service of another namespace, so try all of them first.
            urls = [path(resource, each, version=f"{_GATEWAY_API}/v1") for each in dict.fromkeys([None, namespace])]
            routes.append(_backends(cluster, backends_of_route, *urls))
    daemon_sets = _daemon_set_namespaces(cluster)
    try:
        url = path("configmaps", _cilium_namespace(daemon_sets) or _SYSTEM, "cilium-config")
        cilium_config, is_hidden = cluster.find(url), False
    except Forbidden:
        cilium_config, is_hidden = None, True
    return Proxies(
        minor_version=cluster.minor_version(),
        node_proxy=_node_proxy(cluster, list(nodes), groups, daemon_sets, cilium_config),
        is_cilium_config_hidden=is_hidden,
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


def _node_proxy(
    cluster: Cluster, nodes: list[Node], groups: set[str], daemon_sets: Strings, cilium_config: Object | None
) -> NodeProxy:
    # CRDs outlive an uninstall, so they count only for a user who can see nothing better.
    if nodes or daemon_sets:
        groups = set()
    # Cilium picks the servers for pods' connections even where kube-proxy runs beside it.
    if _cilium_namespace(daemon_sets) or cilium_config or "cilium.io" in groups or any(map(_runs_cilium, nodes)):
        is_on = dig(cilium_config, "data", "enable-service-topology") == "true"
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


def _cilium_namespace(daemon_sets: Strings) -> str | None:
    return daemon_sets.get("cilium") or daemon_sets.get("anetd")  # GKE's name for it


def _runs_cilium(node: Node) -> bool:
    if any(dig(condition, "reason") == "CiliumIsUp" for condition in dig(node, "status", "conditions") or ()):
        return True
    return any(key.startswith(("network.cilium.io/", "io.cilium.network.")) for key in annotations_of(node))


def _runs_ovn(node: Node) -> bool:
    return "k8s.ovn.org/node-subnets" in annotations_of(node)


def _kube_router_proxies(cluster: Cluster, namespace: str) -> bool:
    """It does by default, but is often installed only for routes or network policies."""
    daemon_set = find_if_allowed(cluster, path("daemonsets", namespace, "kube-router"))
    containers = dig(daemon_set, "spec", "template", "spec", "containers") or ()
    words = [word for each in containers for word in (*each.get("command", ()), *each.get("args", ()))]
    return bool(containers) and "--run-service-proxy=false" not in words


def find_if_allowed(cluster: Cluster, url: str) -> Any | None:
    try:
        return cluster.find(url)
    except Forbidden:
        return None
