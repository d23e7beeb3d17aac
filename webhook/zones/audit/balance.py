"""Finds workloads behind zone routing whose pods are uneven over the zones, or may become so."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from webhook import names
from webhook.config import Config
from webhook.core.trim import node_labels
from webhook.kube.objects import Strings, as_list, dig, labels_of
from webhook.kube.placement import NODE_NAME, Placement, Taint, barring_taints
from webhook.kube.types import Node, Pod, Service
from webhook.kube.workloads import Owner
from webhook.reports.finding import Assessment, Result, Severity, rule
from webhook.zones.audit.services import NamespaceServices, ServiceIndex
from webhook.zones.rules.scale_down import wants_balance
from webhook.zones.rules.settings import asks_for_routing, uses_auto, why_left_alone

_SPREAD = f"add a topologySpreadConstraint on {names.ZONE}"


class _Candidate(NamedTuple):
    zone: str
    labels: Strings
    taints: tuple[Taint, ...]


class OpenZones:
    """The zones in which the scheduler may put a pod. Whole nodes are large, so they are listed only if it is asked."""

    def __init__(self, list_nodes: Callable[[], Iterable[Node]], config: Config) -> None:
        self._list_nodes, self._config = list_nodes, config
        self._by_keys: dict[tuple[str, ...], list[_Candidate]] = {}
        self._answers: dict[bytes, frozenset[str]] = {}

    def __call__(self, placement: Placement) -> frozenset[str]:
        fingerprint = placement.fingerprint()
        if fingerprint not in self._answers:
            nodes = self._distinct_nodes(placement.keys())
            self._answers[fingerprint] = frozenset(
                each.zone for each in nodes if placement.allows(each.labels, each.taints)
            )
        return self._answers[fingerprint]

    def _distinct_nodes(self, keys: tuple[str, ...]) -> list[_Candidate]:
        """Thousands of nodes differ in only a few ways that a placement can see."""
        if keys not in self._by_keys:
            distinct = {(each.zone, each.taints, *map(each.labels.get, keys)): each for each in self._nodes}
            self._by_keys[keys] = list(distinct.values())
        return self._by_keys[keys]

    @cached_property
    def _nodes(self) -> list[_Candidate]:
        nodes = []
        for node in self._list_nodes():
            labels = {**node_labels(node), NODE_NAME: node["metadata"]["name"]}
            if zone := self._config.facts_of(labels).get(names.ZONE):
                nodes.append(_Candidate(zone, labels, barring_taints(dict(node))))
        return nodes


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
    """How the pods behind each Service that routes by zone lie over the zones, in one namespace."""

    def __init__(
        self, namespace: NamespaceServices, open_zones: OpenZones | None = None, *, is_guarding: bool = False
    ) -> None:
        """`is_guarding`: podwright writes the hints for the Services here that ask for it."""
        by_selector: dict[frozenset[tuple[str, str]], Owner] = {}  # Services that select alike are judged once
        for owner, service in namespace.services.items():
            if _needs_even_pods(service, namespace, is_guarding):
                by_selector.setdefault(frozenset((service["spec"].get("selector") or {}).items()), owner)
        self.backends = {owner.name: Backends(owner) for owner in by_selector.values()}
        self._index = ServiceIndex(namespace.services[owner] for owner in by_selector.values())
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


def _needs_even_pods(service: Service, namespace: NamespaceServices, is_guarding: bool) -> bool:
    if names.ZONE_OF in labels_of(service):  # a per-zone Service is judged through its parent
        return False
    if uses_auto(service) or namespace.is_parent(service):
        return True
    # A guarded Service's pods should lie like its clients, not evenly. The rule zone-routing judges that.
    is_guarded = is_guarding and asks_for_routing(service, namespace.view.namespace) and not why_left_alone(service)
    return service["spec"].get("trafficDistribution") not in (None, "PreferSameNode") and not is_guarded


def _spreads(template: Pod) -> bool:
    anti_affinity = dig(template, "spec", "affinity", "podAntiAffinity")
    preferred = as_list(dig(anti_affinity, "preferredDuringSchedulingIgnoredDuringExecution"))
    terms = [
        *as_list(dig(template, "spec", "topologySpreadConstraints")),
        *as_list(dig(anti_affinity, "requiredDuringSchedulingIgnoredDuringExecution")),
        *(dig(each, "podAffinityTerm") for each in preferred),
    ]
    return any(dig(term, "topologyKey") == names.ZONE for term in terms)


@rule("zone-balance", Severity.MEDIUM, Balance)
def zone_balance(balance: Balance) -> Iterator[Assessment]:
    """A workload behind zone routing should stay even over the zones."""
    once: dict[tuple[Owner | None, str], Assessment] = {}  # a workload may be behind several Services
    for backends in balance.backends.values():
        for each in *_not_spread(backends), *_uneven(backends):
            once.setdefault((each.about, each.code), each)
    yield from once.values()


def _not_spread(backends: Backends) -> Iterator[Assessment]:
    message = f"the Service {backends.service.name} routes by zone, but nothing spreads these pods over the zones"
    for workload in backends.workloads:
        if workload.has_choice_of_zone and not workload.spreads and not workload.idle:
            yield zone_balance.assess(Result.WARN, "no-spread", message, _SPREAD, about=workload.top)


def _uneven(backends: Backends) -> Iterator[Assessment]:
    pods = backends.pods_by_zone
    zones = {zone for workload in backends.workloads for zone in workload.zones_to_fill}
    if not _is_uneven(pods, zones):
        return
    message = f"the Service {backends.service.name} routes by zone, and the pods are uneven: "
    message += ", ".join(f"{zone} {pods[zone]}" for zone in sorted(zones | pods.keys()))
    causes = [each for each in backends.workloads if _is_uneven(each.pods_by_zone, each.zones_to_fill)]
    for workload in causes:
        fix = "restart the workload"
        if workload.name.kind != "StatefulSet" and not workload.balanced:  # a StatefulSet ignores deletion costs
            fix += f" with the annotation {names.SCALE_DOWN}: balanced"
        if workload.zones_to_fill - workload.pods_by_zone.keys():
            fix += ", and check that its pods may run in every zone"
        yield zone_balance.assess(Result.WARN, "uneven", message, fix, about=workload.top)
    if not causes:
        fix = "scale the workloads behind this Service, so that each zone has as many pods as the others"
        yield zone_balance.assess(Result.WARN, "uneven", message, fix, about=backends.service)


def _is_uneven(pods: Counter[str], open_zones: Set[str]) -> bool:
    """Whether moving a pod would help. A closed zone can have too many pods, but not too few."""
    most = max(pods.values(), default=0)
    return any(most - pods[zone] > 1 for zone in open_zones)
