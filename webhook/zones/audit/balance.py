"""How the pods behind each Service that routes by zone lie over the zones, in one namespace."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from webhook import names
from webhook.kube.objects import dig, labels_of
from webhook.kube.placement import Placement
from webhook.kube.types import Pod, Service
from webhook.kube.workloads import Owner
from webhook.zones.audit.service_index import ServiceIndex
from webhook.zones.rules.scale_down import wants_balance


@dataclass(slots=True)
class RoutedWorkload:
    name: Owner
    top: Owner
    idle: bool  # it is live, and scaled to zero
    spreads: bool  # its template has a spread constraint or an anti-affinity by zone
    balanced: bool
    pinned: bool  # its template names one zone or node
    open_zones: frozenset[str] | None  # where its pods may be scheduled; None if the nodes are not known
    pods_by_zone: Counter[str] = field(default_factory=Counter)

    @property
    def zones_to_fill(self) -> frozenset[str]:
        """Where more of its pods could go. An idle workload counts only as the one that a zone was given."""
        zones = self.open_zones or frozenset()
        if len(zones) > 1 and (self.idle or self.pinned):
            return frozenset(self.pods_by_zone)
        return zones

    @property
    def has_choice_of_zone(self) -> bool:
        return not self.pinned and (self.open_zones is None or len(self.open_zones) > 1)


@dataclass(slots=True)
class Backends:
    """All that one Service selects. A client sees no workloads, only their pods together."""

    service: Owner
    workloads: list[RoutedWorkload] = field(default_factory=list)
    pods_by_zone: Counter[str] = field(default_factory=Counter)


class Balance:
    def __init__(
        self, services: dict[Owner, Service], open_zones: Callable[[Placement], frozenset[str]] | None
    ) -> None:
        by_selector: dict[frozenset[tuple[str, str]], Owner] = {}  # Services that select alike are judged once
        for owner, service in services.items():
            by_selector.setdefault(frozenset((service["spec"].get("selector") or {}).items()), owner)
        self.backends = {owner.name: Backends(owner) for owner in by_selector.values()}
        self._index = ServiceIndex(services[owner] for owner in by_selector.values())
        self._open_zones = open_zones
        self._workloads: dict[Owner, RoutedWorkload] = {}

    def add_template(self, name: Owner, top: Owner, template: Pod, *, idle: bool = False) -> None:
        if name.kind in ("Pod", "DaemonSet", "Job", "CronJob") or not (selecting := self._selecting(template)):
            return
        placement = Placement.of(template)
        pinned = placement.fixes(names.ZONE) or placement.fixes("kubernetes.io/hostname")
        workload = self._workloads[name] = RoutedWorkload(
            name,
            top,
            idle=idle,
            spreads=_spreads(template),
            balanced=wants_balance(template),
            pinned=pinned or bool(dig(template, "spec", "nodeName")),
            open_zones=self._open_zones(placement) if self._open_zones else None,
        )
        for backends in selecting:
            backends.workloads.append(workload)

    def add_pod(self, name: Owner, pod: Pod, zone: str) -> None:
        if not zone:
            return
        for backends in self._selecting(pod):
            backends.pods_by_zone[zone] += 1
        if (workload := self._workloads.get(name)) and self._open_zones:
            # Admission may have added tolerations or a selector, so pods know better than their template.
            of_earlier_pods = workload.open_zones if workload.pods_by_zone else None
            workload.open_zones = self._open_zones(Placement.of(pod)).union(of_earlier_pods or ())
            workload.pods_by_zone[zone] += 1

    def _selecting(self, pod: Pod) -> list[Backends]:
        return [self.backends[each["metadata"]["name"]] for each in self._index.selecting(labels_of(pod))]


def _spreads(template: Pod) -> bool:
    rules = [dig(template, "spec", "topologySpreadConstraints"), dig(template, "spec", "affinity", "podAntiAffinity")]
    return names.ZONE in str(rules)
