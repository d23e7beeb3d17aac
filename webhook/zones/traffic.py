"""Each Service's routing and traffic: today, and under the rule that the webhook follows."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import cast

from webhook.kube.objects import annotations_of, dig, labels_of
from webhook.kube.slices import SERVICE_NAME, is_managed_by_kubernetes
from webhook.kube.types import EndpointSlice, Service
from webhook.policy.names import CLIENTS_RECORD, ZONE, ZONE_OF
from webhook.policy.routing import settings
from webhook.policy.routing.hints import by_family, read_slice, zones_of_servers
from webhook.policy.routing.layout import Hint
from webhook.policy.routing.plan import plan_service
from webhook.zones.advice import advise
from webhook.zones.endpoints import Endpoint, merge_slices, uses_auto
from webhook.zones.estimate import (
    Clients,
    Estimate,
    estimate,
    estimate_layout,
    estimate_per_zone,
    hints_are_followed,
    is_headless,
    is_node_local,
    with_own_zone_hints,
)
from webhook.zones.model import ClusterZones, Reading, ServiceTraffic
from webhook.zones.steps import annotations_in_the_way, may_be_guarded, steps_to_guard, why_out_of_reach

LEAST_GAIN = 0.01  # of the cross-zone share


def traffic_of(services: list[Service], slices: Iterable[EndpointSlice], cluster_zones: ClusterZones) -> Reading:
    slices_of: dict[tuple[str, str | None], list[EndpointSlice]] = defaultdict(list)
    for each in slices:
        slices_of[each["metadata"]["namespace"], labels_of(each).get(SERVICE_NAME)].append(each)
    by_key = {(each["metadata"]["namespace"], each["metadata"]["name"]): each for each in services}
    parents: dict[tuple[str, str], str] = {}
    per_zone: dict[tuple[str, str], dict[str, list[Endpoint]]] = defaultdict(dict)
    for key, service in by_key.items():
        labels = labels_of(service)
        if (parent := (key[0], labels.get(ZONE_OF, ""))) in by_key and ZONE_OF not in labels_of(by_key[parent]):
            parents[key] = parent[1]
            per_zone[parent][labels.get(ZONE, "")] = merge_slices(service, slices_of[key])
    found = [
        _traffic(by_key[key], slices_of[key], per_zone[key], parents.get(key), cluster_zones)
        for key in sorted(by_key)
        if cluster_zones.question.service in (None, key[1])
    ]
    return Reading(found if cluster_zones.question.namespace else sorted(found, key=_urgency), cluster_zones.max_load)


def _traffic(
    service: Service,
    slices: list[EndpointSlice],
    per_zone: dict[str, list[Endpoint]],
    parent: str | None,
    cluster_zones: ClusterZones,
) -> ServiceTraffic:
    endpoints = merge_slices(service, slices)
    clients, clients_note = _clients_of(service, cluster_zones)
    # A slice keeps the old zone of a node that was labelled late.
    located = [replace(each, zone=cluster_zones.node_zones.get(each.node, each.zone)) for each in endpoints]
    today = unrouted = estimate(service, located, clients, with_hints=False)
    if per_zone:
        today = estimate_per_zone(located, per_zone, clients)
    elif hints_are_followed(service, cluster_zones.minor_version):
        today = estimate(service, located, clients)
    # An annotation is easily removed, so it is worth knowing what the Service would gain without it.
    can_be_guarded = not _why_left_alone(_without(service, annotations_in_the_way(service)), slices, cluster_zones)
    guarded = _when_guarded(service, slices, clients, cluster_zones) if can_be_guarded else Estimate()
    left_alone = _why_left_alone(service, slices, cluster_zones)
    has_record = any(CLIENTS_RECORD in annotations_of(each) for each in slices)
    is_guarded = has_record and not left_alone and may_be_guarded(service, cluster_zones)
    traffic = ServiceTraffic(
        service,
        endpoints,
        Counter(each.zone for each in located if each.ready),
        per_zone,
        parent,
        clients,
        clients_note,
        "per-zone" if per_zone else settings.GUARDED if is_guarded else _native_routing(service),
        left_alone,
        today,
        unrouted,
        guarded,
        estimate(service, with_own_zone_hints(located), clients),
        _is_better(guarded, today, cluster_zones),
        clients_not_found=bool(clients_note) and clients is cluster_zones.clients,
    )
    if traffic.would_gain and not per_zone and not traffic.opted_out:
        traffic.next_steps = steps_to_guard(service, cluster_zones)
    traffic.advice = advise(traffic, cluster_zones)
    return traffic


def _clients_of(service: Service, cluster_zones: ClusterZones) -> tuple[Clients, str]:
    """With a note, where the Service names its clients."""
    fallback = "The figures take them to be spread like the nodes."
    if cluster_zones.question.clients:
        return cluster_zones.clients, ""
    if problem := settings.why_clients_are_unreadable(service):
        return cluster_zones.clients, f"Its clients are not known: {problem}. {fallback}"
    if (named := settings.named_clients(service)) is None:
        return cluster_zones.clients, ""
    found = cluster_zones.find_clients(named)
    if isinstance(found, str):
        return cluster_zones.clients, f"The clients that it names {found}. {fallback}"
    counts = ", ".join(f"{count} in {zone or 'no zone'}" for zone, count in sorted(found.by_zone.items()))
    return found, f"The clients that it names: {counts}."


def _why_left_alone(service: Service, slices: list[EndpointSlice], cluster_zones: ClusterZones) -> str:
    is_foreign = not all(map(is_managed_by_kubernetes, slices))
    return settings.why_left_alone(service) or (
        settings.FOREIGN_SLICES if is_foreign else why_out_of_reach(service, cluster_zones)
    )


def _without(service: Service, annotations: list[str]) -> Service:
    kept = {key: value for key, value in annotations_of(service).items() if key not in annotations}
    return cast(Service, {**service, "metadata": {**service["metadata"], "annotations": kept}})


def _when_guarded(
    service: Service, slices: list[EndpointSlice], clients: Clients, cluster_zones: ClusterZones
) -> Estimate:
    read, zone_of = [read_slice(each) for each in slices], cluster_zones.node_zones.get
    if not read or not clients.by_zone:
        return Estimate()
    family = dig(service, "spec", "ipFamilies", 0) or "IPv4"
    hints = plan_service(read, zone_of, clients.by_zone, cluster_zones.max_load).hints.get(family, {})
    layout: dict[str, list[Hint]] = defaultdict(list)
    for key, zone in zones_of_servers(by_family(read).get(family, ()), zone_of).items():
        layout[zone].append(hints.get(key, ()))
    return estimate_layout(layout, clients.by_zone)


def _is_better(guarded: Estimate, today: Estimate, cluster_zones: ClusterZones) -> bool:
    if guarded.cross_zone is None or today.cross_zone is None:
        return False
    return cluster_zones.overloads(today.load or 0) or today.cross_zone - guarded.cross_zone >= LEAST_GAIN


def _native_routing(service: Service) -> str:
    if service["spec"].get("type") == "ExternalName":
        return "ExternalName"
    if ZONE_OF in labels_of(service) or ZONE in (dig(service, "spec", "selector") or ()):
        return "per-zone"
    if is_headless(service):
        return "headless"
    if is_node_local(service):
        return "Local"
    return "Auto" if uses_auto(service) else dig(service, "spec", "trafficDistribution") or "none"


def _urgency(traffic: ServiceTraffic) -> tuple[bool, float, int]:
    """Services that cannot answer, then by the share that crosses zones. Per-zone Services only seem to cross."""
    is_down = not traffic.ready and not traffic.has_no_selector
    crossing = 0 if ZONE in (dig(traffic.service, "spec", "selector") or ()) else traffic.today.cross_zone or 0
    return not is_down, -crossing, -len(traffic.ready)
