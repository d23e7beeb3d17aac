"""What the rules on zone routing and selectors look at: one namespace's Services, workloads and pods together."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, cast

from webhook.audit.label_needs import LabelNeeds
from webhook.kube.objects import AnyObject, Strings, dig, is_ready, labels_of
from webhook.kube.types import Pod, Service, ServiceSpec
from webhook.kube.workloads import pod_templates
from webhook.policy import names
from webhook.policy.scale_down import wants_balance

if TYPE_CHECKING:
    from webhook.audit.finding import Owner


@dataclass
class RoutedWorkload:
    labels: Strings
    spreads_over_zones: bool
    balanced: bool
    pods_by_zone: Counter[str] = field(default_factory=Counter)


@dataclass
class Routing:
    label_needs: LabelNeeds = field(default_factory=lambda: LabelNeeds(set()))
    live: bool = False
    zones: set[str] = field(default_factory=set)  # that have a node
    services: dict["Owner", Service] = field(default_factory=dict)
    workloads: dict["Owner", RoutedWorkload] = field(default_factory=dict)
    ready_pods: Counter[str] = field(default_factory=Counter)  # by per-zone Service
    _per_zone: dict[str, list[Service]] = field(default_factory=lambda: defaultdict(list))
    _children: dict[str, dict["Owner", Service]] = field(default_factory=dict)  # by their parent's name

    def add_object(self, owner: "Owner", obj: AnyObject, templates: list[Pod] | None = None) -> None:
        """`templates` are the well-formed ones, of an object that no API server has checked."""
        asks = dig(obj, "metadata", "annotations", names.PER_ZONE) is not None
        if owner.kind == "Service" and (dig(obj, "spec", "selector") or asks):
            labels, annotations = (_picked(dig(obj, "metadata", part)) for part in ("labels", "annotations"))
            service: Service = {
                "metadata": {"name": owner.name, "labels": labels, "annotations": annotations},
                "spec": cast(ServiceSpec, dig(obj, "spec") or {}),
            }
            self.services[owner] = service
            if names.ZONE_OF in labels:
                self._per_zone[labels.get(names.ZONE, "")].append(service)
                self._children.setdefault(labels[names.ZONE_OF], {})[owner] = service
        elif owner.kind not in ("Pod", "DaemonSet", "Job", "CronJob"):
            for template in [each for _, each in pod_templates(obj)] if templates is None else templates:
                self.workloads[owner] = RoutedWorkload(labels_of(template), _spreads(template), wants_balance(template))

    def add_pod(self, owner: "Owner", pod: Pod, node_zone: str) -> None:
        if node_zone and (workload := self.workloads.get(owner)):
            workload.pods_by_zone[node_zone] += 1
        for service in self._per_zone.get(labels_of(pod).get(names.ZONE, ""), ()):
            if selects(service, labels_of(pod)) and (is_ready(pod) or dig(service, "spec", "publishNotReadyAddresses")):
                self.ready_pods[service["metadata"]["name"]] += 1

    def children_of(self, name: str) -> dict["Owner", Service]:
        return self._children.get(name, {})


def selects(service: Service, labels: Strings) -> bool:
    return bool(selector := dig(service, "spec", "selector")) and selector.items() <= labels.items()


def first_selecting(services: list[Service]) -> Callable[[Strings], Service | None]:
    """Selectors use few sets of keys, so a look-up tries each set rather than each Service."""
    first: dict[tuple[str, ...], dict[tuple[str | None, ...], int]] = defaultdict(dict)
    for index, service in enumerate(services):
        if selector := dig(service, "spec", "selector"):
            first[tuple(selector)].setdefault(tuple(selector.values()), index)

    def look_up(labels: Strings) -> Service | None:
        found = (by_values.get(tuple(map(labels.get, keys))) for keys, by_values in first.items())
        indices = [index for index in found if index is not None]
        return services[min(indices)] if indices else None

    return look_up


def _picked(strings: object) -> dict[str, str]:
    wanted = ("podwright.dev/", "service.kubernetes.io/topology", names.ZONE)
    return (
        {key: str(value)[:64] for key, value in strings.items() if key.startswith(wanted)}
        if isinstance(strings, dict)
        else {}
    )


def _spreads(template: Pod) -> bool:
    rules = [dig(template, "spec", "topologySpreadConstraints"), dig(template, "spec", "affinity", "podAntiAffinity")]
    return names.ZONE in str(rules)
