"""Compares per-zone Services with their parent, and with the zones that there are."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

from webhook import names
from webhook.core.rules.scope import is_excluded, namespace_skips_topology, opt_in_labels
from webhook.kube.objects import Object, annotations_of, dig, labels_of
from webhook.kube.types import Service
from webhook.kube.workloads import Owner
from webhook.reports.finding import Assessment, Result, Severity, rule
from webhook.reports.problem import NextStep
from webhook.zones.audit.services import NamespaceServices
from webhook.zones.rules.managed_services import is_guarded, is_managed, is_pinned, is_strict
from webhook.zones.rules.per_zone_services import shared_spec, why_not_splittable
from webhook.zones.rules.settings import read_settings

_EMIT = NextStep("run podwright zones --emit-services again", "podwright zones --emit-services")
_SPREAD = "add or spread replicas"


@rule("zone-services", Severity.HIGH, NamespaceServices)
def zone_services(namespace: NamespaceServices) -> Iterator[Assessment]:
    """Every zone should have a Service that follows its parent and has an endpoint."""
    for owner, parent in namespace.services.items():
        if names.PER_ZONE in annotations_of(parent) and (impossible := _impossible(parent, namespace)):
            yield replace(impossible, about=owner)
        elif namespace.is_parent(parent):
            yield from _check_parent(owner, parent, namespace)


def _impossible(parent: Service, namespace: NamespaceServices) -> Assessment | None:
    if obstacle := why_not_splittable(parent):
        message = f"it asks for per-zone Services, but {obstacle}"
        return zone_services.assess(Result.FAIL, "impossible", message, f"mend it, or remove {names.PER_ZONE}")
    if not namespace.view.config.topology.labels:
        message = "it asks for per-zone Services, but topology.labels is false, and they select on the zone label"
        fix = f"set topology.labels and zones.services to true in the config, or remove {names.PER_ZONE}"
        return zone_services.assess(Result.FAIL, "impossible", message, fix)
    return None


def _check_parent(owner: Owner, parent: Service, namespace: NamespaceServices) -> Iterator[Assessment]:
    children, asks = namespace.children_of(owner.name), names.PER_ZONE in annotations_of(parent)
    fix = _how_to_get_served(owner.name, namespace) if asks else _EMIT
    missing = sorted(namespace.zones - {labels_of(each).get(names.ZONE) for each in children.values()})
    if missing and (asks or not all(map(is_managed, children.values()))):
        message = f"{', '.join(missing)} {'has' if len(missing) == 1 else 'have'} no Service"
        yield zone_services.assess(Result.FAIL, "zone-missing", message, fix, about=owner)
    for name, child in children.items():
        if namespace.live and asks != is_managed(child):
            yield _not_managed(name) if asks else _left_over(name)
        elif fields := _drifted_fields(child, parent):
            message = f"it differs from {owner.name} in {', '.join(sorted(fields))}"
            yield zone_services.assess(Result.FAIL, "drifted", message, fix, about=name)
        elif asks and namespace.in_scope is False:
            yield replace(_out_of_scope(child, parent, namespace), about=name)
        elif namespace.live and (empty := _empty_zone(child, parent, namespace)):
            yield replace(empty, about=name)


def _not_managed(child: Owner) -> Assessment:
    message = f"its parent has the annotation {names.PER_ZONE}, but podwright did not make it, and leaves it alone"
    label = f"{names.MANAGED_BY}={names.INSTALL_NAME}"
    command = shlex.join(["kubectl", "-n", child.namespace, "label", "service", child.name, label, "--overwrite"])
    return zone_services.assess(
        Result.FAIL, "not-managed", message, NextStep("let podwright manage it", command), about=child
    )


def _left_over(child: Owner) -> Assessment:
    command = shlex.join(["kubectl", "-n", child.namespace, "delete", "service", child.name])
    fix = NextStep("once no client calls it", command)
    return zone_services.assess(
        Result.WARN, "left-over", "its parent no longer asks for per-zone Services", fix, about=child
    )


def _how_to_get_served(parent_name: str, namespace: NamespaceServices) -> str:
    if namespace.in_scope is False:
        return _how_to_opt_in(namespace)
    events = f"see the Events of the Service {parent_name}"
    return (
        events if namespace.view.config.zones.services else f"set the chart value config.zones.services, and {events}"
    )


def _how_to_opt_in(namespace: NamespaceServices) -> str:
    if is_excluded(namespace.view.namespace, namespace.view.config):
        return "take the namespace out of the config's excludeNamespaces"
    labels = " ".join(opt_in_labels(namespace.view.namespace, namespace.view.config))
    return f"bring the namespace into scope: label it {labels}"


def _drifted_fields(child: Service, parent: Service) -> set[str]:
    ours, theirs = _comparable(child), _comparable(parent)
    fields = {field for field in ours.keys() | theirs.keys() if ours.get(field) != theirs.get(field)}
    falls_back = names.PER_ZONE in annotations_of(parent) and not is_pinned(child)
    if not falls_back and dig(child, "spec", "selector", names.ZONE) != labels_of(child).get(names.ZONE):
        fields.add("selector")
    return fields


def _out_of_scope(child: Service, parent: Service, namespace: NamespaceServices) -> Assessment:
    if not is_pinned(child):
        fix = f"to limit it to its zone again, {_how_to_opt_in(namespace)}"
        return zone_services.assess(
            Result.WARN, "out-of-scope", "the namespace is not in scope, so it serves all zones", fix
        )
    message = "the namespace is not in scope, so podwright gives new pods no zone label, and this Service selects on it"
    if is_strict(parent):
        fix = f"annotate {parent['metadata']['name']} with {names.PER_ZONE}=fallback, or {_how_to_opt_in(namespace)}"
    else:
        fix = f"a running podwright makes it serve all zones; by hand, take {names.ZONE} out of its selector"
    return zone_services.assess(Result.FAIL, "out-of-scope", message, fix)


def _empty_zone(child: Service, parent: Service, namespace: NamespaceServices) -> Assessment | None:
    """A parent with no ready pod, as when it is scaled to zero, is no fault of the zones."""
    zone, parent_name = labels_of(child).get(names.ZONE, ""), parent["metadata"]["name"]
    is_served = is_pinned(child) and namespace.ready_pods[child["metadata"]["name"]].total()
    ready = namespace.ready_pods[parent_name]
    if is_served or zone not in namespace.zones or not ready:
        return None
    result, effect = (Result.FAIL, "has no endpoints") if is_pinned(child) else (Result.WARN, "serves all zones")
    if is_guarded(parent) and not is_pinned(child) and (unknown := _unknown_clients(parent, namespace)):
        return unknown
    if is_guarded(parent) and not is_pinned(child) and ready[zone]:
        message = f"it is guarded and serves all zones; {zone} has {ready[zone]} of {ready.total()} ready pods"
        fix = f"see the ZoneFallback Event of the Service {parent_name}; if the zone has too few pods, {_SPREAD}"
        return zone_services.assess(result, "zone-guarded", message, fix)
    if ready[zone]:
        cause = "lack the zone label" if is_pinned(child) else "lack the zone label, or have only just turned ready"
        message = f"the ready pods in {zone} {cause}, so it {effect}"
        return zone_services.assess(result, "zone-empty", message, _how_to_get_the_label(namespace))
    fix = _SPREAD
    if is_pinned(child) and names.PER_ZONE in annotations_of(parent) and not is_strict(parent):
        fix = f"podwright should have made it fall back: {_how_to_get_served(parent_name, namespace)}"
    return zone_services.assess(result, "zone-empty", f"{zone} has no ready pod, so it {effect}", fix)


def _unknown_clients(parent: Service, namespace: NamespaceServices) -> Assessment | None:
    """More replicas would not help: any one zone might send all of the traffic."""
    settings, name = read_settings(parent), parent["metadata"]["name"]
    if settings.clients:
        return None
    if settings.is_external:
        cause = f"{name} takes traffic from outside the cluster"
        fix = f"move {names.PER_ZONE} to a ClusterIP Service with the same selector, and name its clients"
    elif settings.clients_problem:
        cause, fix = settings.clients_problem, f"correct the annotation on the Service {name}"
    else:
        cause, fix = f"{name} names none", f"name them with the annotation {names.CLIENTS} on the Service {name}"
    if namespace.view.config.meter.enabled:
        cause += ", and per-zone Services do not follow measured traffic"
    message = f"it is guarded and serves all zones, because its clients are unknown: {cause}"
    return zone_services.assess(Result.WARN, "zone-guarded", message, fix)


def _how_to_get_the_label(namespace: NamespaceServices) -> str:
    if not namespace.view.config.topology.labels:
        return "set topology.labels: true in the config"
    if namespace.in_scope is False:
        return _how_to_opt_in(namespace)
    if namespace_skips_topology(namespace.view.namespace):
        return f"remove the namespace's label {names.TOPOLOGY}=skip"
    return f"remove {names.TOPOLOGY}: skip from the pods if they have it, or see the rule pod-topology"


def _comparable(service: Service) -> Object:
    """A file leaves out what the API server fills in."""
    spec = shared_spec(service)
    spec.pop("ipFamilies", None)
    spec["publishNotReadyAddresses"] = bool(spec.get("publishNotReadyAddresses"))
    spec["ports"] = [{"protocol": "TCP", "targetPort": port.get("port"), **port} for port in spec.get("ports", ())]
    return spec
