"""What the rules on zone routing and selectors look at: one namespace's Services, workloads and pods together."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

from webhook.audit.label_needs import LabelNeeds
from webhook.audit.service_index import ServiceIndex
from webhook.inventory.owner import Owner
from webhook.kube.objects import AnyObject, Strings, annotations_of, dig, is_ready, labels_of
from webhook.kube.types import Pod, Service, ServiceSpec
from webhook.kube.workloads import pod_templates
from webhook.policy import names
from webhook.policy.probes.verdict import NamespaceView
from webhook.policy.scale_down import wants_balance


@dataclass
class RoutedWorkload:
    labels: Strings
    spreads_over_zones: bool
    balanced: bool
    pods_by_zone: Counter[str] = field(default_factory=Counter)


@dataclass
class Routing:
    view: NamespaceView
    label_needs: LabelNeeds
    in_scope: bool | None = None  # unknown for files, and for a namespace that the user may not read
    live: bool = False
    zones: set[str] = field(default_factory=set)  # that have a node
    services: dict[Owner, Service] = field(default_factory=dict)
    workloads: dict[Owner, RoutedWorkload] = field(default_factory=dict)
    # Both are by a Service's name, and count what its selector picks now: for per-zone Services and their parents.
    ready_pods: Counter[str] = field(default_factory=Counter)
    ready_by_zone: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))  # their node's, or ""
    _children: dict[str, dict[Owner, Service]] = field(default_factory=dict)  # by their parent's name

    def add_object(self, owner: Owner, obj: AnyObject, templates: list[Pod] | None = None) -> None:
        """`templates` are the well-formed ones, of an object that no API server has checked."""
        asks = dig(obj, "metadata", "annotations", names.PER_ZONE) is not None
        if owner.kind == "Service" and (dig(obj, "spec", "selector") or asks):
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
        elif owner.kind not in ("Pod", "DaemonSet", "Job", "CronJob"):
            for template in [each for _, each in pod_templates(obj)] if templates is None else templates:
                self.workloads[owner] = RoutedWorkload(labels_of(template), _spreads(template), wants_balance(template))

    def add_pod(self, owner: Owner, pod: Pod, node_zone: str) -> None:
        """Call this after the last Service was added."""
        if node_zone and (workload := self.workloads.get(owner)):
            workload.pods_by_zone[node_zone] += 1
        for service in self._counted.selecting(labels_of(pod)):
            if is_ready(pod) or dig(service, "spec", "publishNotReadyAddresses"):
                self.ready_pods[service["metadata"]["name"]] += 1
                self.ready_by_zone[service["metadata"]["name"]][node_zone] += 1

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
        {key: str(value)[:64] for key, value in strings.items() if key.startswith(wanted)}
        if isinstance(strings, dict)
        else {}
    )


def _spreads(template: Pod) -> bool:
    rules = [dig(template, "spec", "topologySpreadConstraints"), dig(template, "spec", "affinity", "podAntiAffinity")]
    return names.ZONE in str(rules)
