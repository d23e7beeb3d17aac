"""Whether hints would move a Service's traffic.

A hint is only advice to the program that picks a server for each connection. That is usually kube-proxy, but a mesh,
an ingress controller or a network plugin may pick instead. docs/reference/hint-readers.md says what each one does.
"""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from enum import Enum, auto

from webhook.kube.objects import AnyObject, annotations_of, dig, labels_of
from webhook.kube.types import Namespace, Service
from webhook.probes.rules.mesh import AMBIENT_MODE
from webhook.zones.rules.settings import FIRST_MINOR_WITH_HINTS, OLD_TOPOLOGY_MODE, OUR_TOPOLOGY_MODE, TOPOLOGY_MODE

Backend = tuple[str, str]  # a Service's namespace and name

# Each tells a proxy to dial the Service's address, which leaves the choice of a server to the node.
_NGINX_SERVICE_UPSTREAM = "nginx.ingress.kubernetes.io/service-upstream"  # on the Ingress; the rest are on the Service
_KONG_SERVICE_UPSTREAM = "ingress.kubernetes.io/service-upstream"
_TRAEFIK_INGRESS_NATIVE_LB = "traefik.ingress.kubernetes.io/service.nativelb"
_TRAEFIK_GATEWAY_NATIVE_LB = "traefik.io/service.nativelb"


class Unread(Enum):
    """Why hints may not move a Service's traffic, and what to do instead."""

    INGRESS = (
        "it is behind an Ingress, and most ingress controllers pick a pod themselves",
        "Leave its routing as it is, and keep topology-mode: Auto if it has that",
    )
    BACKENDS_UNKNOWN = (
        "you may not list Ingresses or Gateway routes, so it is not known whether it is behind one",
        "Keep topology-mode: Auto, and ask someone who may list them to run this command",
    )
    GATEWAY = (
        "it is behind a Gateway, and most gateways pick a pod themselves",
        "Leave its routing to the gateway",
    )
    ISTIO = (
        "it has clients in an Istio mesh, and Istio ignores hints",
        "Use guarded per-zone Services instead",
    )
    OVN = (
        "the cluster runs OVN-Kubernetes, which ignores hints",
        "Use guarded per-zone Services instead",
    )
    KUBE_ROUTER = (
        "kube-router is the cluster's Service proxy, and it ignores hints",
        "Use guarded per-zone Services instead",
    )
    CILIUM = (
        "the cluster runs Cilium, and its setting loadBalancer.serviceTopology is off or cannot be read",
        "Use guarded per-zone Services, unless the cluster's admin confirms that the setting is on",
    )

    def __init__(self, cause: str, cure: str) -> None:
        self.cause, self.cure = cause, cure


class NodeProxy(Enum):
    """What picks a server for a connection to a Service's address."""

    KUBE_PROXY = auto()
    CILIUM = auto()  # with its service topology off, or not known to be on
    CILIUM_WITH_TOPOLOGY = auto()
    OVN = auto()
    KUBE_ROUTER = auto()


_IGNORES_HINTS = {
    NodeProxy.CILIUM: Unread.CILIUM,
    NodeProxy.OVN: Unread.OVN,
    NodeProxy.KUBE_ROUTER: Unread.KUBE_ROUTER,
}


@dataclass
class Proxies:
    """The defaults are a cluster with a current kube-proxy and nothing else."""

    minor_version: int = 34
    node_proxy: NodeProxy = NodeProxy.KUBE_PROXY
    is_cilium_config_hidden: bool = False  # from the user, so service topology may be on after all
    istio_namespaces: Set[str] = frozenset()
    ingress_backends: Set[Backend] = frozenset()
    gateway_backends: Set[Backend] = frozenset()
    backends_known: bool = True

    def why_unread(self, service: Service, client_namespaces: Sequence[str]) -> Unread | None:
        """client_namespaces are those of its named clients, or else the Service's own."""
        backend = (service["metadata"].get("namespace", ""), service["metadata"]["name"])
        # ingress-nginx needs Auto, and ignores what the Service tells Traefik or Kong. So Auto is checked first.
        if _topology_mode(service) in ("Auto", "auto"):
            if backend in self.ingress_backends:
                return Unread.INGRESS
            if not self.backends_known:
                return Unread.BACKENDS_UNKNOWN
        if not _is_true(service, _KONG_SERVICE_UPSTREAM):
            if backend in self.ingress_backends and not _is_true(service, _TRAEFIK_INGRESS_NATIVE_LB):
                return Unread.INGRESS
            if backend in self.gateway_backends and not _is_true(service, _TRAEFIK_GATEWAY_NATIVE_LB):
                return Unread.GATEWAY
        if not self.istio_namespaces.isdisjoint(client_namespaces):
            return Unread.ISTIO
        return _IGNORES_HINTS.get(self.node_proxy)

    def needs_topology_mode(self, service: Service) -> bool:
        """Whether our hints are followed only once the Service has our topology-mode, and it lacks that."""
        return (
            self.node_proxy in (NodeProxy.KUBE_PROXY, NodeProxy.CILIUM, NodeProxy.CILIUM_WITH_TOPOLOGY)
            and not self._follows_without_annotation(service)
            and _topology_mode(service) != OUR_TOPOLOGY_MODE
        )

    def follows_hints(self, service: Service) -> bool:
        """Whether the nodes' own proxy follows the hints that the Service has today."""
        if self.node_proxy in _IGNORES_HINTS:
            return False
        return self._follows_without_annotation(service) or _topology_mode(service) not in ("", "Disabled", "disabled")

    def _follows_without_annotation(self, service: Service) -> bool:
        distribution = dig(service, "spec", "trafficDistribution")
        if self.node_proxy is NodeProxy.KUBE_PROXY:
            # An older cluster stores the field only with its feature gate on, and that gate turns hints on too.
            return self.minor_version >= FIRST_MINOR_WITH_HINTS or bool(distribution)
        return bool(distribution == "PreferClose")


def is_in_istio(namespace: Namespace) -> bool:
    labels = labels_of(namespace)
    if labels.get(AMBIENT_MODE) == "ambient":
        return True
    if "istio-injection" in labels:  # it wins over a revision
        return labels["istio-injection"] == "enabled"
    return "istio.io/rev" in labels


def backends_of_ingress(ingress: AnyObject) -> set[Backend]:
    """Empty if the Ingress tells ingress-nginx to dial their addresses."""
    if _is_true(ingress, _NGINX_SERVICE_UPSTREAM):
        return set()
    backends = [dig(ingress, "spec", "defaultBackend")]
    for rule in dig(ingress, "spec", "rules") or ():
        backends += [each.get("backend") for each in dig(rule, "http", "paths") or ()]
    return {(ingress["metadata"]["namespace"], name) for each in backends if (name := dig(each, "service", "name"))}


def backends_of_route(route: AnyObject) -> set[Backend]:
    """The Services of an HTTPRoute or a GRPCRoute. One whose parents are Services configures a mesh, not a gateway."""
    if all(parent.get("kind") == "Service" for parent in dig(route, "spec", "parentRefs") or ()):
        return set()
    return {
        (backend.get("namespace") or route["metadata"]["namespace"], backend["name"])
        for rule in dig(route, "spec", "rules") or ()
        for backend in rule.get("backendRefs") or ()
        if backend.get("kind", "Service") == "Service" and not backend.get("group")
    }


def _topology_mode(service: Service) -> str:
    annotations = annotations_of(service)
    return annotations.get(OLD_TOPOLOGY_MODE, annotations.get(TOPOLOGY_MODE, ""))  # the old key wins in Kubernetes


def _is_true(obj: AnyObject, annotation: str) -> bool:
    return annotations_of(obj).get(annotation, "").lower() == "true"
