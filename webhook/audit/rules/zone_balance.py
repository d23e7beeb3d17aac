"""Finds workloads behind zone routing whose pods are uneven over the zones, or may become so."""

from collections.abc import Iterator

from webhook.audit.finding import Assessment, Result, Rule, Severity
from webhook.audit.routing import Routing
from webhook.audit.service_index import ServiceIndex
from webhook.kube.objects import annotations_of
from webhook.policy import names
from webhook.zones.endpoints import uses_auto

_SPREAD = f"add a topologySpreadConstraint on {names.ZONE}"


def _check(routing: Routing) -> Iterator[Assessment]:
    routed = [
        service
        for owner, service in routing.services.items()
        if service["spec"].get("trafficDistribution") not in (None, "PreferSameNode")
        or uses_auto(service)
        or names.PER_ZONE in annotations_of(service)
        or routing.children_of(owner.name)
    ]
    index = ServiceIndex(routed)
    for owner, workload in routing.workloads.items():
        if not (routers := index.selecting(workload.labels)):
            continue
        service = routers[0]["metadata"]["name"]
        if not workload.spreads_over_zones:
            message = f"the Service {service} routes by zone, but nothing spreads these pods over the zones"
            yield Assessment(RULE, Result.WARN, "no-spread", message, _SPREAD, about=owner)
        counts = {zone: workload.pods_by_zone[zone] for zone in sorted(routing.zones)}
        if counts and max(counts.values()) - min(counts.values()) > 1:
            message = f"the Service {service} routes by zone, and the pods are uneven: "
            message += ", ".join(f"{zone} {count}" for zone, count in counts.items())
            fix = "restart the workload"
            if owner.kind != "StatefulSet" and not workload.balanced:  # a StatefulSet ignores deletion costs
                fix += f" with the annotation {names.SCALE_DOWN}: balanced"
            if not all(counts.values()):
                fix += ", and check that its pods may run in every zone"
            yield Assessment(RULE, Result.WARN, "uneven", message, fix, about=owner)


RULE = Rule(
    id="zone-balance",
    severity=Severity.MEDIUM,
    summary="A workload behind zone routing should stay even over the zones.",
    looks_at=(Routing,),
    check=_check,
)
