"""Finds workloads behind zone routing whose pods are uneven over the zones, or may become so."""

from collections.abc import Iterator

from webhook.audit.finding import Assessment, Owner, Result, Rule, Severity
from webhook.audit.routing import Routing, first_selecting
from webhook.kube.objects import annotations_of
from webhook.policy import names
from webhook.policy.config import Config
from webhook.zones.endpoints import uses_auto

_SPREAD = f"add a topologySpreadConstraint on {names.ZONE}"


def _check_routing(routing: Routing, _config: Config) -> Iterator[tuple[Owner, Assessment]]:
    routed = [
        service
        for owner, service in routing.services.items()
        if service["spec"].get("trafficDistribution") not in (None, "PreferSameNode")
        or uses_auto(service)
        or names.PER_ZONE in annotations_of(service)
        or routing.children_of(owner.name)
    ]
    router_of = first_selecting(routed)
    for owner, workload in routing.workloads.items():
        if (router := router_of(workload.labels)) is None:
            continue
        service = router["metadata"]["name"]
        if not workload.spreads_over_zones:
            message = f"the Service {service} routes by zone, but nothing spreads these pods over the zones"
            yield owner, Assessment(RULE, Result.WARN, "no-spread", message, _SPREAD)
        counts = {zone: workload.pods_by_zone[zone] for zone in sorted(routing.zones)}
        if counts and max(counts.values()) - min(counts.values()) > 1:
            message = f"the Service {service} routes by zone, and the pods are uneven: "
            message += ", ".join(f"{zone} {count}" for zone, count in counts.items())
            fix = "restart the workload"
            if owner.kind != "StatefulSet" and not workload.balanced:  # a StatefulSet ignores deletion costs
                fix += f" with the annotation {names.SCALE_DOWN}: balanced"
            if not all(counts.values()):
                fix += ", and check that its pods may run in every zone"
            yield owner, Assessment(RULE, Result.WARN, "uneven", message, fix)


RULE = Rule(
    id="zone-balance",
    severity=Severity.MEDIUM,
    summary="A workload behind zone routing should stay even over the zones.",
    check_routing=_check_routing,
)
