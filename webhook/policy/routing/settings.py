"""Which Services ask for zone routing, which of them cannot have it, and whom they name as their clients."""

from typing import NamedTuple

from webhook.errors import UserError
from webhook.kube.objects import AnyObject, annotations_of, dig, labels_of
from webhook.kube.selectors import parse_selector
from webhook.kube.types import Namespace, Service
from webhook.policy import names

GUARDED, OPTED_OUT = "guarded", "none"
TOPOLOGY_MODE = "service.kubernetes.io/topology-mode"
OLD_TOPOLOGY_MODE = "service.kubernetes.io/topology-aware-hints"
# Kubernetes writes no hints for this topology-mode, but kube-proxy before 1.31 then follows ours.
OUR_TOPOLOGY_MODE = "podwright.dev/guarded"
FIRST_MINOR_WITH_HINTS = 31  # from which kube-proxy follows hints on any Service
LONGEST_SELECTOR = 1024
MOST_CLIENT_NAMESPACES = 10  # that the Services of one namespace name; each costs a watch
FOREIGN_SLICES = "another controller manages some of its EndpointSlices"


class NamedClients(NamedTuple):
    namespace: str
    selector: str  # empty for every pod of the namespace


def asks_for_routing(service_or_slice: AnyObject, namespace: Namespace) -> bool:
    """A slice has its Service's labels, which win over the namespace's. A misspelt value counts as `none`."""
    return labels_of(service_or_slice).get(names.ZONE_ROUTING, labels_of(namespace).get(names.ZONE_ROUTING)) == GUARDED


def why_left_alone(service: Service) -> str:
    """Empty if podwright may write the Service's hints. FOREIGN_SLICES is one more reason, which its slices show."""
    spec = service.get("spec") or {}
    if spec.get("type") == "ExternalName":
        return "it is an ExternalName, which has no endpoints"
    if spec.get("clusterIP") == "None":
        return "it is headless, and DNS ignores hints"
    if not spec.get("selector"):
        return "it has no selector, so another controller manages its EndpointSlices"
    if names.ZONE_OF in labels_of(service) or names.ZONE in spec["selector"]:
        return "it is a per-zone Service"
    for key in OLD_TOPOLOGY_MODE, TOPOLOGY_MODE:
        if annotations_of(service).get(key, "") not in ("", OUR_TOPOLOGY_MODE):
            return f"it has the annotation {key}"
    if dig(spec, "trafficDistribution") not in (None, "PreferClose", "PreferSameZone"):
        return f"it has trafficDistribution: {spec['trafficDistribution'][:64]}"
    return "it has internalTrafficPolicy: Local" if spec.get("internalTrafficPolicy") == "Local" else ""


def named_clients(service: Service) -> NamedClients | None:
    """None if the Service names none, or names them in a way that cannot be read."""
    annotations = annotations_of(service)
    if not annotations.keys() & {names.CLIENTS, names.CLIENTS_NAMESPACE} or why_clients_are_unreadable(service):
        return None
    namespace = annotations.get(names.CLIENTS_NAMESPACE, "").strip() or service["metadata"]["namespace"]
    return NamedClients(namespace[:64], annotations.get(names.CLIENTS, "").strip())


def why_clients_are_unreadable(service: Service) -> str:
    selector = annotations_of(service).get(names.CLIENTS, "").strip()
    if len(selector) > LONGEST_SELECTOR:
        return f"{names.CLIENTS} is longer than {LONGEST_SELECTOR:,} characters"
    try:
        parse_selector(selector)
    except UserError as error:
        return f"{names.CLIENTS}: {error}"[:300]
    return ""
