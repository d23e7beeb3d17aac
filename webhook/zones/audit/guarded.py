"""The rule on guarded routing, in which podwright writes the hints in a Service's EndpointSlices.

It works on the same model of a Service as the webhook and the leader, so it needs a live cluster.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from webhook import names
from webhook.core.rules.namespace import NamespaceView
from webhook.core.rules.scope import is_excluded
from webhook.kube.objects import SERVICE_NAME, Strings, labels_of
from webhook.kube.types import EndpointSlice, Service
from webhook.kube.workloads import Owner
from webhook.reports.finding import Assessment, Result, Severity, rule
from webhook.zones.audit.gain import NAME_CLIENTS, judge_gain
from webhook.zones.proxies import NodeProxy, Unread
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
from webhook.zones.survey import Survey, Unmeasured


@dataclass
class GuardedService:
    owner: Owner
    routed: RoutedService
    unread: Unread | None = None
    may_be_read: bool = False  # the setting that decides it is hidden from the user
    wants_topology_mode: NodeProxy | None = None  # the proxy that follows hints only with our annotation
    unmeasured: Unmeasured | None = Unmeasured.METER_OFF
    may_offer_meter: bool = True  # other proxies pick a server where the meter cannot see it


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
    survey: Survey, namespaces: Mapping[str, GuardedNamespace], slices: Iterable[EndpointSlice]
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
    # `serve` may not read Cilium's config, and its reports must not warn for ever of a setting that is on.
    is_cilium_hidden = proxy is NodeProxy.CILIUM and survey.proxies.is_cilium_config_hidden
    for namespace in namespaces.values():
        for owner, service in namespace.asking.items():
            routed = survey.routed(service, slices_of.pop(owner, ()), namespace.view.config.zones.max_load)
            unread = survey.why_unread(service, routed.settings)
            may_be_read = unread is Unread.CILIUM and is_cilium_hidden
            wanting = proxy if survey.proxies.needs_topology_mode(service) else None
            unmeasured = survey.why_unmeasured(owner.namespace, routed.clients)
            namespace.services.append(
                GuardedService(
                    owner,
                    routed,
                    unread,
                    may_be_read,
                    wanting,
                    unmeasured,
                    may_offer_meter=proxy is NodeProxy.KUBE_PROXY,
                )
            )


_OPT_OUT = f"label the Service {names.ZONE_ROUTING}={OPTED_OUT}"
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
    verdict = _judge_servers(service)
    if verdict and not (verdict.result is Result.PASS and (unread or service.wants_topology_mode)):
        yield verdict


def _cure(reason: LeftAlone, unread: Unread | None) -> str:
    if reason is LeftAlone.HEADLESS:
        return f"use per-zone Services instead: annotate it {names.PER_ZONE}=guarded, and {NAME_CLIENTS}"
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
    effect = "only its measured traffic counts" if routed.clients.are_measured else "its clients count as unknown"
    if problem := routed.settings.clients_problem:
        message = f"{problem}, so {effect}"
        yield zone_routing.assess(Result.WARN, "unreadable-clients", message, "correct the annotation")
    elif problem := routed.clients.problem:
        fix = f"correct {names.CLIENTS} or {names.CLIENTS_NAMESPACE}, unless the clients are only stopped for now"
        yield zone_routing.assess(Result.WARN, "no-clients", f"{problem}, so {effect}", fix)


def _needs_topology_mode(proxy: NodeProxy) -> Assessment:
    fix = f"annotate the Service {TOPOLOGY_MODE}={OUR_TOPOLOGY_MODE}"
    if proxy is NodeProxy.KUBE_PROXY:
        return zone_routing.assess(Result.WARN, "old-kube-proxy", "kube-proxy before 1.31 ignores its hints", fix)
    return zone_routing.assess(
        Result.WARN, "needs-topology-mode", "Cilium ignores its hints without an annotation", fix
    )


def _judge_servers(service: GuardedService) -> Assessment | None:
    routed = service.routed
    if not routed.slices:  # it is new, or the user may not list them
        return None
    if NO_ZONE in routed.ready_by_zone:
        message = "it gets no hints while one of its pods is on a node that has no zone"
        return zone_routing.assess(Result.WARN, "no-zone", message, f"give that node the label {names.ZONE}")
    if routed.is_left_out:
        message = "it gets no hints, because other Services use up zones.maxSlices"
        fix = f"label other Services {names.ZONE_ROUTING}={OPTED_OUT}, or raise the chart value config.zones.maxSlices"
        return zone_routing.assess(Result.WARN, "over-max-slices", message, fix)
    verdict = judge_gain(routed, service.unmeasured, may_offer_meter=service.may_offer_meter)
    return zone_routing.assess(*verdict)
