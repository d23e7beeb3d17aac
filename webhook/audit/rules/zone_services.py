"""Compares per-zone Services with their parent, and with the zones that there are."""

from collections.abc import Iterator

from webhook.audit.finding import Assessment, Result, Rule, Severity
from webhook.audit.routing import Routing
from webhook.inventory.owner import Owner
from webhook.kube.objects import Object, annotations_of, dig, labels_of
from webhook.kube.types import Service
from webhook.policy import names
from webhook.policy.managed_services import is_pinned, is_strict
from webhook.policy.scope import namespace_skips_topology
from webhook.policy.zone_services import shared_spec, why_not_splittable

_EMIT = "run podwright zones --emit-services again"
_SPREAD = "add or spread replicas"
_FOLLOW = "set the chart value config.zones.services, and see the Service's Events"
_OPT_IN = f"bring the namespace into scope with the label {names.ENABLED}=true"


def _check(routing: Routing) -> Iterator[Assessment]:
    for owner, parent in routing.services.items():
        if names.PER_ZONE in annotations_of(parent) and (impossible := _impossible(parent, routing)):
            yield impossible._replace(about=owner)
        elif names.PER_ZONE in annotations_of(parent) or routing.children_of(owner.name):
            yield from _check_parent(owner, parent, routing)


def _impossible(parent: Service, routing: Routing) -> Assessment | None:
    if obstacle := why_not_splittable(parent):
        message = f"it asks for per-zone Services, but {obstacle}"
        return Assessment(RULE, Result.FAIL, "impossible", message, f"mend it, or remove {names.PER_ZONE}")
    if not routing.view.config.topology.labels:
        message = "it asks for per-zone Services, but topology.labels is false, and they select on the zone label"
        fix = f"set topology.labels and zones.services to true in the config, or remove {names.PER_ZONE}"
        return Assessment(RULE, Result.FAIL, "impossible", message, fix)
    return None


def _check_parent(owner: Owner, parent: Service, routing: Routing) -> Iterator[Assessment]:
    children, managed = routing.children_of(owner.name), names.PER_ZONE in annotations_of(parent)
    opted_out = managed and routing.in_scope is False
    fix = _EMIT
    if managed:
        fix = _OPT_IN if opted_out else _FOLLOW
    if missing := sorted(routing.zones - {labels_of(each).get(names.ZONE) for each in children.values()}):
        yield Assessment(RULE, Result.FAIL, "zone-missing", f"{', '.join(missing)} has no Service", fix, about=owner)
    for name, child in children.items():
        if fields := _drifted_fields(child, parent):
            message = f"it differs from {owner.name} in {', '.join(sorted(fields))}"
            yield Assessment(RULE, Result.FAIL, "drifted", message, fix, about=name)
        elif opted_out:
            yield _out_of_scope(child, parent)._replace(about=name)
        elif routing.live and (empty := _empty_zone(child, parent, routing)):
            yield empty._replace(about=name)


def _drifted_fields(child: Service, parent: Service) -> set[str]:
    ours, theirs = _comparable(child), _comparable(parent)
    fields = {field for field in ours.keys() | theirs.keys() if ours.get(field) != theirs.get(field)}
    falls_back = names.PER_ZONE in annotations_of(parent) and not is_pinned(child)
    if not falls_back and dig(child, "spec", "selector", names.ZONE) != labels_of(child).get(names.ZONE):
        fields.add("selector")
    return fields


def _out_of_scope(child: Service, parent: Service) -> Assessment:
    if not is_pinned(child):
        return Assessment(
            RULE, Result.WARN, "out-of-scope", "the namespace is not in scope, so it serves all zones", _OPT_IN
        )
    message = "the namespace is not in scope, so podwright gives new pods no zone label, and this Service selects on it"
    if is_strict(parent):
        fix = f"annotate {parent['metadata']['name']} with {names.PER_ZONE}=fallback, or {_OPT_IN}"
    else:
        fix = f"a running podwright makes it serve all zones; by hand, take {names.ZONE} out of its selector"
    return Assessment(RULE, Result.FAIL, "out-of-scope", message, fix)


def _empty_zone(child: Service, parent: Service, routing: Routing) -> Assessment | None:
    """A parent with no ready pod, as when it is scaled to zero, is no fault of the zones."""
    zone, parent_name = labels_of(child).get(names.ZONE, ""), parent["metadata"]["name"]
    is_served = is_pinned(child) and routing.ready_pods[child["metadata"]["name"]]
    if is_served or zone not in routing.zones or not routing.ready_pods[parent_name]:
        return None
    result, effect = (Result.FAIL, "has no endpoints") if is_pinned(child) else (Result.WARN, "serves all zones")
    if routing.ready_by_zone[parent_name][zone]:
        cause = "lack the zone label" if is_pinned(child) else "lack the zone label, or have only just turned ready"
        message = f"the ready pods in {zone} {cause}, so it {effect}"
        return Assessment(RULE, result, "zone-empty", message, _how_to_get_the_label(routing))
    fix = _SPREAD
    if is_pinned(child) and names.PER_ZONE in annotations_of(parent) and not is_strict(parent):
        fix = f"podwright should have made it fall back: {_FOLLOW}"
    return Assessment(RULE, result, "zone-empty", f"{zone} has no ready pod, so it {effect}", fix)


def _how_to_get_the_label(routing: Routing) -> str:
    if not routing.view.config.topology.labels:
        return "set topology.labels: true in the config"
    if routing.in_scope is False:
        return _OPT_IN
    if namespace_skips_topology(routing.view.namespace):
        return f"remove the namespace's label {names.TOPOLOGY}=skip"
    return f"remove {names.TOPOLOGY}: skip from the pods if they have it, or see the rule pod-topology"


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
