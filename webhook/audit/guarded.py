"""What the rule on zone routing looks at: one live namespace's labelled Services, with their slices."""

from collections import Counter
from dataclasses import dataclass, field

from webhook.inventory.owner import Owner
from webhook.kube.objects import Strings, annotations_of, dig, labels_of
from webhook.kube.slices import SERVICE_NAME, is_managed_by_kubernetes
from webhook.kube.types import EndpointSlice, Service
from webhook.policy import names
from webhook.policy.probes.verdict import NamespaceView
from webhook.policy.routing import settings
from webhook.policy.routing.clients import read_record
from webhook.policy.routing.layout import NO_ZONE, Counts


@dataclass
class GuardedService:
    owner: Owner
    left_alone: str  # why, or empty
    clients_problem: str
    has_our_topology_mode: bool
    clients: Counts | None = None  # as the leader has recorded them
    zones: dict[str, str] = field(default_factory=dict)  # of its pods, ready or not

    @property
    def servers(self) -> Counter[str]:
        return Counter(self.zones.values())


@dataclass
class GuardedNamespace:
    view: NamespaceView
    in_scope: bool | None  # unknown if it depends on what the user may not read
    has_old_kube_proxy: bool = False
    routing_is_off: bool = False  # in a config that the user may read
    labels: dict[Owner, str] = field(default_factory=dict)  # the value of each object that has the label
    services: dict[str, GuardedService] = field(default_factory=dict)  # that ask for zone routing

    def __post_init__(self) -> None:
        name = self.view.namespace["metadata"]["name"]
        self._note_label(Owner(name, "Namespace", name, "v1"), labels_of(self.view.namespace))

    def add_service(self, service: Service) -> None:
        if names.ZONE_OF in labels_of(service):
            return
        owner = Owner(service["metadata"]["namespace"], "Service", service["metadata"]["name"], "v1")
        self._note_label(owner, labels_of(service))
        if settings.asks_for_routing(service, self.view.namespace):
            self.services[owner.name] = GuardedService(
                owner,
                settings.why_left_alone(service),
                settings.why_clients_are_unreadable(service),
                annotations_of(service).get(settings.TOPOLOGY_MODE) == settings.OUR_TOPOLOGY_MODE,
            )

    def add_slice(self, endpoint_slice: EndpointSlice, nodes: dict[str, Strings]) -> None:
        """Add every Service first."""
        service = self.services.get(labels_of(endpoint_slice).get(SERVICE_NAME, ""))
        if service is None:
            return
        if not is_managed_by_kubernetes(endpoint_slice):
            service.left_alone = service.left_alone or settings.FOREIGN_SLICES
            return
        service.clients = service.clients or read_record(annotations_of(endpoint_slice).get(names.CLIENTS_RECORD, ""))
        for each in endpoint_slice.get("endpoints") or ():
            if not dig(each, "conditions", "terminating"):
                zone = nodes.get(each.get("nodeName", ""), {}).get(names.ZONE) or each.get("zone") or NO_ZONE
                service.zones[dig(each, "targetRef", "uid")] = zone

    def _note_label(self, owner: Owner, labels: Strings) -> None:
        if names.ZONE_ROUTING in labels:
            self.labels[owner] = labels[names.ZONE_ROUTING]
