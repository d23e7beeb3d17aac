"""Finds workloads behind zone routing whose pods are uneven over the zones, or may become so."""

from collections import Counter
from collections.abc import Iterator, Set

from webhook import names
from webhook.kube.workloads import Owner
from webhook.reports.finding import Assessment, Result, Rule, Severity
from webhook.zones.audit.balance import Backends
from webhook.zones.audit.routing import Routing

_SPREAD = f"add a topologySpreadConstraint on {names.ZONE}"


def _check(routing: Routing) -> Iterator[Assessment]:
    once: dict[tuple[Owner | None, str], Assessment] = {}  # a workload may be behind several Services
    for backends in routing.balance.backends.values():
        for each in *_not_spread(backends), *_uneven(backends):
            once.setdefault((each.about, each.code), each)
    yield from once.values()


def _not_spread(backends: Backends) -> Iterator[Assessment]:
    message = f"the Service {backends.service.name} routes by zone, but nothing spreads these pods over the zones"
    for workload in backends.workloads:
        if workload.has_choice_of_zone and not workload.spreads and not workload.idle:
            yield RULE.assess(Result.WARN, "no-spread", message, _SPREAD, about=workload.top)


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
        yield RULE.assess(Result.WARN, "uneven", message, fix, about=workload.top)
    if not causes:
        fix = "scale the workloads behind this Service, so that each zone has as many pods as the others"
        yield RULE.assess(Result.WARN, "uneven", message, fix, about=backends.service)


def _is_uneven(pods: Counter[str], open_zones: Set[str]) -> bool:
    """Whether moving a pod would help. A closed zone can have too many pods, but not too few."""
    most = max(pods.values(), default=0)
    return any(most - pods[zone] > 1 for zone in open_zones)


RULE = Rule(
    id="zone-balance",
    severity=Severity.MEDIUM,
    summary="A workload behind zone routing should stay even over the zones.",
    looks_at=(Routing,),
    check=_check,
)
