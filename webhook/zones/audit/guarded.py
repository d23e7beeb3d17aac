"""The rule on guarded routing, in which podwright writes the hints in a Service's EndpointSlices.

It works on the same model of a Service as the webhook and the leader, so it needs a live cluster.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from webhook import names
from webhook.core.rules.namespace import NamespaceView
from webhook.core.rules.scope import is_excluded
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.errors import Forbidden
from webhook.kube.client.paths import path
from webhook.kube.objects import SERVICE_NAME, Strings, labels_of
from webhook.kube.types import EndpointSlice, Service
from webhook.kube.workloads import Owner
from webhook.reports.finding import Assessment, Result, Severity, rule
from webhook.zones.proxies import NodeProxy, Unread
from webhook.zones.rules.ceilings import ROUNDING, Ceilings
from webhook.zones.rules.clients import Clients
from webhook.zones.rules.layout import NO_ZONE
from webhook.zones.rules.service import RoutedService
from webhook.zones.rules.settings import (
    GUARDED,
    OPTED_OUT,
    OUR_TOPOLOGY_MODE,
    TOPOLOGY_MODE,
    LeftAlone,
    asks_for_routing,
)
from webhook.zones.rules.shortage import cure_for_shortage, short_zones
from webhook.zones.survey import Survey


@dataclass
class GuardedService:
    owner: Owner
    routed: RoutedService
    unread: Unread | None = None
    may_be_read: bool = False  # the setting that decides it is hidden from the user
    wants_topology_mode: NodeProxy | None = None  # the proxy that follows hints only with our annotation


@dataclass
class GuardedNamespace:
    view: NamespaceView
    in_scope: bool  # for zone routing
    routing_is_off: bool = False  # in a config that the user may read
    labels: dict[Owner, str] = field(default_factory=dict)  # the value of each object that has the label
    asking: dict[Owner, Service] = field(default_factory=dict)  # for zone routing, where they may have it
    services: list[GuardedService] = field(default_factory=list)  # the same, after `survey_services`

    def __post_init__(self) -> None:
        name = self.view.namespace["metadata"]["name"]
        self._note_label(Owner(name, "Namespace", name, "v1"), labels_of(self.view.namespace))

    def add_service(self, service: Service) -> None:
        if names.ZONE_OF in labels_of(service):
            return
        owner = Owner(service["metadata"]["namespace"], "Service", service["metadata"]["name"], "v1")
        self._note_label(owner, labels_of(service))
        if self.in_scope and not self.routing_is_off and asks_for_routing(service, self.view.namespace):
            self.asking[owner] = service

    def _note_label(self, owner: Owner, labels: Strings) -> None:
        if names.ZONE_ROUTING in labels:
            self.labels[owner] = labels[names.ZONE_ROUTING]


def survey_services(
    cluster: Cluster, survey: Survey, namespaces: Mapping[str, GuardedNamespace], slices: Iterable[EndpointSlice]
) -> None:
    """Reads nothing, not even `slices`, unless a Service asks for zone routing."""
    asking = {owner for namespace in namespaces.values() for owner in namespace.asking}
    if not asking:
        return
    slices_of = defaultdict(list)
    for each in slices:
        owner = Owner(each["metadata"]["namespace"], "Service", labels_of(each).get(SERVICE_NAME, ""), "v1")
        if owner in asking:
            slices_of[owner].append(each)
    proxy = survey.proxies.node_proxy
    is_cilium_hidden = proxy is NodeProxy.CILIUM and not _may_read_cilium_config(cluster)
    for namespace in namespaces.values():
        for owner, service in namespace.asking.items():
            routed = survey.routed(service, slices_of.pop(owner, ()), namespace.view.config.zones.max_load)
            unread = survey.why_unread(service, routed.settings)
            may_be_read = unread is Unread.CILIUM and is_cilium_hidden
            wanting = proxy if survey.proxies.needs_topology_mode(service) else None
            namespace.services.append(GuardedService(owner, routed, unread, may_be_read, wanting))


def _may_read_cilium_config(cluster: Cluster) -> bool:
    """`serve` may not, and its reports must not warn for ever of a setting that is on."""
    try:
        cluster.find(path("configmaps", "kube-system", "cilium-config"))
    except Forbidden:
        return False
    return True


_OPT_OUT = f"label the Service {names.ZONE_ROUTING}={OPTED_OUT}"
_NAME_CLIENTS = f"name its clients with the annotation {names.CLIENTS}"
_CANNOT_CHANGE = LeftAlone.EXTERNAL_NAME, LeftAlone.NO_SELECTOR, LeftAlone.PER_ZONE, LeftAlone.FOREIGN_SLICES


@rule("zone-routing", Severity.LOW, GuardedNamespace)
def zone_routing(namespace: GuardedNamespace) -> Iterator[Assessment]:
    """A Service that asks for zone routing should get it, and have enough servers in each zone."""
    obstacle = _obstacle(namespace)
    for owner, value in namespace.labels.items():
        if value not in (GUARDED, OPTED_OUT):
            message = f"{names.ZONE_ROUTING} is {value!r}, which counts as none"
            yield zone_routing.assess(Result.WARN, "misspelt", message, "set it to guarded or none", about=owner)
        elif value == GUARDED and obstacle:
            yield replace(obstacle, about=owner)
    for service in namespace.services:
        for each in _check_service(service, has_own_label=service.owner in namespace.labels):
            yield replace(each, about=service.owner)


def _obstacle(namespace: GuardedNamespace) -> Assessment | None:
    if namespace.routing_is_off:
        message = "it asks for zone routing, which is off in podwright's config"
        return zone_routing.assess(Result.WARN, "routing-off", message, "set the chart value config.zones.routing=true")
    if namespace.in_scope:
        return None
    if is_excluded(namespace.view.namespace, namespace.view.config):
        cause, fix = "is excluded", "take the namespace out of the config's excludeNamespaces"
    elif labels_of(namespace.view.namespace).get(names.ENABLED) == "false":
        cause, fix = "has opted out", f"remove the namespace's label {names.ENABLED}=false"
    else:
        cause, fix = "is never in scope", "use another namespace"
    return zone_routing.assess(Result.WARN, "out-of-scope", f"it asks for zone routing, but the namespace {cause}", fix)


def _check_service(service: GuardedService, *, has_own_label: bool) -> Iterator[Assessment]:
    routed, unread = service.routed, service.unread
    # A label on the namespace does not mean that every Service there was meant.
    if_meant = Result.WARN if has_own_label else Result.SKIP
    if reason := routed.left_alone:
        yield zone_routing.assess(if_meant, "left-alone", f"it gets no zone routing: {reason}", _cure(reason, unread))
        return
    yield from _bad_annotations(routed)
    if unread:
        result = if_meant if unread in (Unread.INGRESS, Unread.GATEWAY) else Result.WARN
        message = f"hints may not move its traffic, because {unread.cause}"
        yield zone_routing.assess(Result.SKIP if service.may_be_read else result, "hints-unread", message, _fix(unread))
        if not service.may_be_read:
            return
    if service.wants_topology_mode:
        yield _needs_topology_mode(service.wants_topology_mode)
    verdict = _judge_servers(routed)
    if verdict and not (verdict.result is Result.PASS and (unread or service.wants_topology_mode)):
        yield verdict


def _cure(reason: LeftAlone, unread: Unread | None) -> str:
    if reason is LeftAlone.HEADLESS:
        return f"use per-zone Services instead: annotate it {names.PER_ZONE}=guarded, and {_NAME_CLIENTS}"
    if reason is LeftAlone.TOO_LARGE:
        return f"split it into smaller Services, or {_OPT_OUT}"
    if reason in _CANNOT_CHANGE:
        return _OPT_OUT
    if unread:  # the change would gain nothing, and behind an Ingress it could lose the routing that works
        return f"{_OPT_OUT}, because {unread.cause}. {unread.cure}"
    return f"drop that setting if the Service does not need it, or {_OPT_OUT}"


def _fix(unread: Unread) -> str:
    return unread.cure[0].lower() + unread.cure[1:]


def _bad_annotations(routed: RoutedService) -> Iterator[Assessment]:
    if problem := routed.settings.max_load_problem:
        message = f"{problem}, so its limit is {routed.limit.max_load:g}"
        yield zone_routing.assess(Result.WARN, "bad-max-load", message, "correct the annotation")
    if problem := routed.settings.clients_problem:
        message = f"{problem}, so its clients count as unknown"
        yield zone_routing.assess(Result.WARN, "unreadable-clients", message, "correct the annotation")
    elif problem := routed.clients.problem:
        fix = f"correct {names.CLIENTS} or {names.CLIENTS_NAMESPACE}, unless the clients are only stopped for now"
        yield zone_routing.assess(Result.WARN, "no-clients", f"{problem}, so its clients count as unknown", fix)


def _needs_topology_mode(proxy: NodeProxy) -> Assessment:
    fix = f"annotate the Service {TOPOLOGY_MODE}={OUR_TOPOLOGY_MODE}"
    if proxy is NodeProxy.KUBE_PROXY:
        return zone_routing.assess(Result.WARN, "old-kube-proxy", "kube-proxy before 1.31 ignores its hints", fix)
    return zone_routing.assess(
        Result.WARN, "needs-topology-mode", "Cilium ignores its hints without an annotation", fix
    )


def _judge_servers(routed: RoutedService) -> Assessment | None:
    if not routed.slices:  # it is new, or the user may not list them
        return None
    if NO_ZONE in routed.ready_by_zone:
        message = "it gets no hints while one of its pods is on a node that has no zone"
        return zone_routing.assess(Result.WARN, "no-zone", message, f"give that node the label {names.ZONE}")
    if routed.is_left_out:
        message = "it gets no hints, because other Services use up zones.maxSlices"
        fix = f"label other Services {names.ZONE_ROUTING}={OPTED_OUT}, or raise the chart value config.zones.maxSlices"
        return zone_routing.assess(Result.WARN, "over-max-slices", message, fix)
    if routed.clients.are_hidden and not routed.clients.are_known:
        message = "you may not list the pods that it names as its clients, so its gain was not checked"
        return zone_routing.assess(Result.SKIP, "clients-hidden", message, "ask for read access")
    return _shortage(routed) or _gain(routed)


def _shortage(routed: RoutedService) -> Assessment | None:
    """Servers and clients that are not ready count too, so a restart raises no warning."""
    servers = Counter(each.zone for each in routed.servers if not each.terminating)
    if not routed.clients.are_known or servers.total() <= 1:  # one replica is a choice, not a shortage
        return None
    shares = _shares(routed.clients)
    if not (short := short_zones(servers, shares, routed.limit)):
        return None
    zone = short[0]
    message = f"{zone} has {shares[zone]:.0%} of the named clients but {servers[zone]} of {servers.total()} servers"
    if servers[zone] < routed.limit.fewest_servers:
        message += f", and a zone must use {routed.limit.fewest_servers}"
    fix = cure_for_shortage(servers, shares, routed.limit)
    return zone_routing.assess(
        Result.WARN, "always-borrows", f"{message}, so some of its traffic always goes to other zones", fix
    )


def _shares(clients: Clients) -> Ceilings:
    weights: dict[str, float] = {} if clients.pods else dict(clients.ceilings)  # hidden pods have only a record
    for pod, count in clients.pods.items():
        weights[pod.zone] = weights.get(pod.zone, 0) + count
    return {zone: weight / sum(weights.values()) for zone, weight in weights.items()}


def _gain(routed: RoutedService) -> Assessment:
    """The messages hold no figure that changes with each pod, since published reports would change with it."""
    is_known = routed.clients.are_known
    may_name_clients = not (is_known or routed.settings.is_external or routed.clients.problem)
    if not routed.ready:
        return zone_routing.assess(Result.SKIP, "no-gain", "it has no ready server, so hints would gain nothing")
    if routed.routes(routed.hints).mean_crossing() >= routed.routes({}).mean_crossing() - ROUNDING:
        message = "hints would gain nothing: it has too few servers, or too low a limit"
        fix = "if its traffic crosses zones, run at least two servers in each zone"
        return zone_routing.assess(
            Result.SKIP, "no-gain", message, f"{fix}, and {_NAME_CLIENTS}" if may_name_clients else fix
        )
    if is_known:
        return zone_routing.assess(Result.PASS, "guarded", "every zone has enough servers for its named clients")
    cause = "its traffic may enter in any zone" if routed.settings.is_external else "its clients are unknown"
    message = f"{cause}, so each zone uses enough servers to keep the limit of {routed.limit.max_load:g} by itself"
    fix = f"to keep more traffic in its zone, {_NAME_CLIENTS}" if may_name_clients else ""
    return zone_routing.assess(Result.PASS, "guarded", message, fix)
