"""What the rules on zone routing and selectors look at: one namespace's Services, workloads and pods together."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

from webhook import names
from webhook.core.rules.namespace import NamespaceView
from webhook.kube.inventory import Workload
from webhook.kube.objects import AnyObject, annotations_of, dig, is_ready, labels_of
from webhook.kube.placement import Placement
from webhook.kube.types import Pod, Service, ServiceSpec
from webhook.kube.workloads import Owner
from webhook.topology.audit.label_needs import LabelNeeds
from webhook.zones.audit.balance import Balance
from webhook.zones.audit.service_index import ServiceIndex
from webhook.zones.rules.settings import LONGEST_SELECTOR, asks_for_routing, uses_auto, why_left_alone


@dataclass
class Routing:
    view: NamespaceView
    label_needs: LabelNeeds
    in_scope: bool | None = None  # unknown for files, and if it depends on what the user may not read
    is_guarding: bool = False  # podwright routes the Services here that ask for it
    live: bool = False
    zones: set[str] = field(default_factory=set)  # that have a node
    open_zones: Callable[[Placement], frozenset[str]] | None = None  # None if the nodes are not known
    services: dict[Owner, Service] = field(default_factory=dict)
    # Both are by a Service's name, and count what its selector picks now: for per-zone Services and their parents.
    ready_pods: Counter[str] = field(default_factory=Counter)
    ready_by_zone: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))  # their node's, or ""
    _children: dict[str, dict[Owner, Service]] = field(default_factory=dict)  # by their parent's name

    def add_service(self, owner: Owner, obj: AnyObject) -> None:
        """Add every Service before the first template or pod."""
        asks = dig(obj, "metadata", "annotations", names.PER_ZONE) is not None
        if dig(obj, "spec", "selector") or asks:
            labels, annotations = (_picked(dig(obj, "metadata", part)) for part in ("labels", "annotations"))
            service: Service = {
                "metadata": {"name": owner.name, "labels": labels, "annotations": annotations},
                "spec": cast(ServiceSpec, dig(obj, "spec") or {}),
            }
            references = dig(obj, "metadata", "ownerReferences")
            if isinstance(references, list):
                service["metadata"]["ownerReferences"] = [each for each in references if dig(each, "controller")]
            self.services[owner] = service
            if names.ZONE_OF in labels:
                self._children.setdefault(labels[names.ZONE_OF], {})[owner] = service

    def add_pod(self, workload: Workload, pod: Pod, node_zone: str) -> None:
        self.label_needs.add_pod(workload.top, pod)
        self.balance.add_pod(workload.name, pod, node_zone)
        for service in self._counted.selecting(labels_of(pod)):
            if is_ready(pod) or dig(service, "spec", "publishNotReadyAddresses"):
                self.ready_pods[service["metadata"]["name"]] += 1
                self.ready_by_zone[service["metadata"]["name"]][node_zone] += 1

    @cached_property
    def balance(self) -> Balance:
        routed = {owner: service for owner, service in self.services.items() if self._routes_by_zone(service)}
        return Balance(routed, self.open_zones)

    def _routes_by_zone(self, service: Service) -> bool:
        return names.ZONE_OF not in labels_of(service) and (  # a per-zone Service is judged through its parent
            (
                service["spec"].get("trafficDistribution") not in (None, "PreferSameNode")
                and not self._is_guarded(service)
            )
            or uses_auto(service)
            or names.PER_ZONE in annotations_of(service)
            or bool(self.children_of(service["metadata"]["name"]))
        )

    def _is_guarded(self, service: Service) -> bool:
        """Its pods should lie like its clients, not evenly. The rule zone-routing judges that."""
        return self.is_guarding and asks_for_routing(service, self.view.namespace) and not why_left_alone(service)

    @cached_property
    def _counted(self) -> ServiceIndex:
        return ServiceIndex(
            service
            for owner, service in self.services.items()
            if names.PER_ZONE in annotations_of(service)
            or names.ZONE_OF in labels_of(service)
            or self.children_of(owner.name)
        )

    def children_of(self, name: str) -> dict[Owner, Service]:
        return self._children.get(name, {})


def _picked(strings: object) -> dict[str, str]:
    wanted = ("podwright.dev/", "service.kubernetes.io/topology", names.ZONE, "app.kubernetes.io/managed-by")
    return (
        {key: str(value)[: _longest(key)] for key, value in strings.items() if key.startswith(wanted)}
        if isinstance(strings, dict)
        else {}
    )


def _longest(key: str) -> int:
    """A selector that is cut short would mean something else."""
    return LONGEST_SELECTOR + 1 if key in (names.CLIENTS, names.CLIENTS_NAMESPACE) else 64
