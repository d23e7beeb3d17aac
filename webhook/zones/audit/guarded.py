"""What the rule on zone routing looks at: one live namespace's labelled Services, as podwright itself models them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from webhook import names
from webhook.core.rules.namespace import NamespaceView
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.errors import Forbidden
from webhook.kube.client.paths import path
from webhook.kube.objects import SERVICE_NAME, Strings, labels_of
from webhook.kube.types import EndpointSlice, Service
from webhook.kube.workloads import Owner
from webhook.zones.proxies import NodeProxy, Unread
from webhook.zones.rules.service import RoutedService
from webhook.zones.rules.settings import asks_for_routing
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
