"""Compares per-zone Services with their parent, and with the zones that there are."""

from collections.abc import Iterator

from webhook.audit.finding import Assessment, Result, Rule, Severity
from webhook.audit.routing import Routing
from webhook.kube.objects import Object, annotations_of, dig, labels_of
from webhook.kube.types import Service
from webhook.policy import names
from webhook.policy.zone_services import shared_spec, why_not_splittable

_EMIT = "run podwright zones --emit-services again"
_SPREAD = "add or spread replicas"
_LABEL = "set topology.labels: true in the config if its pods lack the zone label"
_FOLLOW = "set the chart value config.zones.services, and see the Service's Events"


def _check(routing: Routing) -> Iterator[Assessment]:
    config = routing.view.config
    for owner, parent in routing.services.items():
        children, managed = routing.children_of(owner.name), names.PER_ZONE in annotations_of(parent)
        if not children and not managed:
            continue
        if managed and (obstacle := why_not_splittable(parent)):
            message = f"it asks for per-zone Services, but {obstacle}"
            yield Assessment(
                RULE, Result.FAIL, "impossible", message, f"mend it, or remove {names.PER_ZONE}", about=owner
            )
            continue
        if managed and not config.topology.labels:
            message = "it asks for per-zone Services, but topology.labels is false, and they select on the zone label"
            fix = f"set topology.labels and zones.services to true in the config, or remove {names.PER_ZONE}"
            yield Assessment(RULE, Result.FAIL, "impossible", message, fix, about=owner)
            continue
        fix = _FOLLOW if managed else _EMIT
        if missing := sorted(routing.zones - {labels_of(each).get(names.ZONE) for each in children.values()}):
            yield Assessment(
                RULE, Result.FAIL, "zone-missing", f"{', '.join(missing)} has no Service", fix, about=owner
            )
        for name, child in children.items():
            zone, selected = labels_of(child).get(names.ZONE), dig(child, "spec", "selector", names.ZONE)
            ours, theirs = _comparable(child), _comparable(parent)
            fields = {field for field in ours.keys() | theirs.keys() if ours.get(field) != theirs.get(field)}
            if selected != zone and not (managed and selected is None):
                fields.add("selector")
            if fields:
                message = f"it differs from {owner.name} in {', '.join(sorted(fields))}"
                yield Assessment(RULE, Result.FAIL, "drifted", message, fix, about=name)
            elif routing.live and not routing.ready_pods[name.name] and zone in routing.zones:
                result, effect = (Result.FAIL, "has no endpoints") if selected else (Result.WARN, "serves all zones")
                cure = _SPREAD if config.topology.labels else f"{_LABEL}, or else {_SPREAD}"
                yield Assessment(
                    RULE, result, "zone-empty", f"{zone} has no ready pod, so it {effect}", cure, about=name
                )


def _comparable(service: Service) -> Object:
    """A file leaves out what the API server fills in."""
    spec = shared_spec(service)
    spec.pop("ipFamilies", None)
    spec["publishNotReadyAddresses"] = bool(spec.get("publishNotReadyAddresses"))
    spec["ports"] = [{"protocol": "TCP", "targetPort": port.get("port"), **port} for port in spec.get("ports", ())]
    return spec


RULE = Rule(
    id="zone-services",
    severity=Severity.HIGH,
    summary="Every zone should have a Service that follows its parent and has an endpoint.",
    looks_at=(Routing,),
    check=_check,
)
