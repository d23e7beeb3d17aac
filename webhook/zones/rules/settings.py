"""What a Service says about its zone routing: whether it asks for it, can have it, and whom it names as its clients."""

import re
from enum import StrEnum
from typing import NamedTuple

from webhook import names
from webhook.errors import UserError
from webhook.kube.objects import AnyObject, Strings, annotations_of, dig, labels_of
from webhook.kube.selectors import parse_selector
from webhook.kube.types import Namespace, Service
from webhook.zones.rules.layout import Limit

GUARDED, OPTED_OUT = "guarded", "none"
TOPOLOGY_MODE = "service.kubernetes.io/topology-mode"
OLD_TOPOLOGY_MODE = "service.kubernetes.io/topology-aware-hints"
# Kubernetes writes no hints for this topology-mode, but Cilium and kube-proxy before 1.31 then follow ours.
OUR_TOPOLOGY_MODE = "podwright.dev/guarded"
FIRST_MINOR_WITH_HINTS = 31  # from which kube-proxy follows hints on any Service
LONGEST_SELECTOR = 1024
MOST_CLIENT_NAMESPACES = 10  # that the Services of one namespace name; each costs a watch
# A zone with one server would send its retries there too, if that server died unnoticed.
FEWEST_SERVERS = 2
_PREFER_CLOSE = "PreferClose", "PreferSameZone"


class LeftAlone(StrEnum):
    """Why podwright writes no hints for a Service."""

    EXTERNAL_NAME = "it is an ExternalName, which has no endpoints"
    HEADLESS = "it is headless, and DNS ignores hints"
    NO_SELECTOR = "it has no selector, so another controller manages its EndpointSlices"
    PER_ZONE = "it is a per-zone Service"
    OTHER_DISTRIBUTION = "its trafficDistribution routes by something other than the zone, as PreferSameNode does"
    INTERNAL_LOCAL = "it has internalTrafficPolicy: Local"
    EXTERNAL_LOCAL = "it has externalTrafficPolicy: Local, under which hints make some proxies drop traffic"
    SESSION_AFFINITY = "it has sessionAffinity, and a change of hints would move its clients"
    TOPOLOGY_MODE = "it has the annotation topology-mode or topology-aware-hints"
    FOREIGN_SLICES = "another controller manages some of its EndpointSlices"
    TOO_LARGE = "it has too many endpoints to choose hints for in time"


class NamedClients(NamedTuple):
    namespaces: tuple[str, ...]
    selector: str  # empty for every pod there

    def describe(self) -> str:
        return f"{self.selector or 'of any label'} in {', '.join(self.namespaces) or 'any namespace'}"


class Settings(NamedTuple):
    left_alone: LeftAlone | None = None
    clients: NamedClients | None = None  # None unless they are named, readable, and all that can call it
    clients_problem: str = ""
    is_external: bool = False  # it takes traffic from outside the cluster, which may enter in any zone
    max_load: float | None = None
    max_load_problem: str = ""
    prefers_close: bool = False  # Kubernetes hints each server for its own zone
    is_headless: bool = False
    family: str = "IPv4"

    def limit(self, default_max_load: float) -> Limit:
        """A gRPC client that loses its only address may wait 30 s to ask DNS again, so it always needs a second."""
        accepts_one = self.prefers_close and not self.is_headless
        return Limit(self.max_load or default_max_load, 1 if accepts_one else FEWEST_SERVERS)


def asks_for_routing(service_or_slice: AnyObject, namespace: Namespace) -> bool:
    """A slice has its Service's labels, which win over the namespace's. A misspelt value counts as `none`."""
    return labels_of(service_or_slice).get(names.ZONE_ROUTING, labels_of(namespace).get(names.ZONE_ROUTING)) == GUARDED


def read_settings(service: Service) -> Settings:
    spec, annotations = service.get("spec") or {}, annotations_of(service)
    is_external = spec.get("type") in ("NodePort", "LoadBalancer") or bool(dig(spec, "externalIPs"))
    clients, clients_problem, max_load, max_load_problem = None, "", None, ""
    try:
        if not is_external:
            clients = _named_clients(annotations, service["metadata"].get("namespace", ""))
    except UserError as error:
        clients_problem = str(error)[:300]
    try:
        max_load = _max_load(annotations)
    except ValueError:
        max_load_problem = f"{names.MAX_LOAD} must be a number from 1 to 100, not {annotations[names.MAX_LOAD][:32]!r}"
    return Settings(
        why_left_alone(service),
        clients,
        clients_problem,
        is_external,
        max_load,
        max_load_problem,
        spec.get("trafficDistribution") in _PREFER_CLOSE,
        spec.get("clusterIP") == "None",
        dig(spec, "ipFamilies", 0) or "IPv4",
    )


def why_left_alone(service: Service) -> LeftAlone | None:
    """Its slices can show two more reasons. The one that is easiest to remove comes last."""
    spec = service.get("spec") or {}
    reasons = {
        LeftAlone.EXTERNAL_NAME: spec.get("type") == "ExternalName",
        LeftAlone.HEADLESS: spec.get("clusterIP") == "None",
        LeftAlone.NO_SELECTOR: not spec.get("selector"),
        LeftAlone.PER_ZONE: names.ZONE_OF in labels_of(service) or names.ZONE in (spec.get("selector") or ()),
        LeftAlone.OTHER_DISTRIBUTION: spec.get("trafficDistribution") not in (None, *_PREFER_CLOSE),
        LeftAlone.INTERNAL_LOCAL: spec.get("internalTrafficPolicy") == "Local",
        LeftAlone.EXTERNAL_LOCAL: dig(spec, "externalTrafficPolicy") == "Local",
        LeftAlone.SESSION_AFFINITY: dig(spec, "sessionAffinity") not in (None, "None"),
        LeftAlone.TOPOLOGY_MODE: bool(other_topology_modes(service)),
    }
    return next((reason for reason, holds in reasons.items() if holds), None)


def other_topology_modes(service: Service) -> list[str]:
    """The keys of the annotations with which it has chosen a routing that is not ours."""
    annotations = annotations_of(service)
    return [
        key for key in (OLD_TOPOLOGY_MODE, TOPOLOGY_MODE) if annotations.get(key, "") not in ("", OUR_TOPOLOGY_MODE)
    ]


def uses_auto(service: Service) -> bool:
    annotations = annotations_of(service)
    return annotations.get(OLD_TOPOLOGY_MODE, annotations.get(TOPOLOGY_MODE)) in ("Auto", "auto")


def parse_namespaces(text: str) -> tuple[str, ...]:
    namespaces = sorted(set(text.replace(",", " ").split()))
    if len(namespaces) > MOST_CLIENT_NAMESPACES:
        raise UserError(f"at most {MOST_CLIENT_NAMESPACES} client namespaces may be named")
    for each in namespaces:
        if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", each):
            raise UserError(f"{each[:64]!r} is not a namespace's name; list them as in web,jobs")
    return tuple(namespaces)


def _named_clients(annotations: Strings, own_namespace: str) -> NamedClients | None:
    selector, namespaces = (annotations.get(key, "").strip() for key in (names.CLIENTS, names.CLIENTS_NAMESPACE))
    if not selector and not namespaces:
        return None
    if len(selector) > LONGEST_SELECTOR:
        raise UserError(f"{names.CLIENTS} is longer than {LONGEST_SELECTOR:,} characters")
    key = names.CLIENTS
    try:
        parse_selector(selector)
        key = names.CLIENTS_NAMESPACE
        return NamedClients(parse_namespaces(namespaces) or (own_namespace,), selector)
    except UserError as error:
        raise UserError(f"{key}: {error}") from error


def _max_load(annotations: Strings) -> float | None:
    if names.MAX_LOAD not in annotations:
        return None
    if not 1 <= (max_load := float(annotations[names.MAX_LOAD])) <= 100:
        raise ValueError(max_load)
    return max_load
