"""Each Service's routing and traffic: today, and under the rule that the webhook follows."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from webhook.kube.objects import SERVICE_NAME, dig, labels_of
from webhook.kube.types import EndpointSlice, Service
from webhook.names import ZONE, ZONE_OF
from webhook.zones.report.advice import advise
from webhook.zones.report.estimate import Estimate, Estimator
from webhook.zones.report.measurement import Measurement
from webhook.zones.report.model import ClusterZones, Reading, ServiceTraffic
from webhook.zones.report.savings import add_savings, use_measured_shares
from webhook.zones.report.steps import label_could_harm, may_be_guarded, steps_to_guard, why_out_of_reach
from webhook.zones.rules.lending import LEAST_GAIN
from webhook.zones.rules.measured import ServiceCounts
from webhook.zones.rules.service import RoutedService
from webhook.zones.rules.settings import GUARDED, LeftAlone, asks_for_routing, uses_auto
from webhook.zones.rules.slices import read_slice

Key = tuple[str, str]  # a Service's namespace and name


def traffic_of(services: list[Service], slices: Iterable[EndpointSlice], cluster_zones: ClusterZones) -> Reading:
    slices_of: dict[Key, list[EndpointSlice]] = defaultdict(list)
    for each in slices:
        slices_of[each["metadata"]["namespace"], labels_of(each).get(SERVICE_NAME, "")].append(each)
    by_key = {(each["metadata"]["namespace"], each["metadata"]["name"]): each for each in services}
    parents: dict[Key, str] = {}
    per_zone: dict[Key, dict[str, RoutedService]] = defaultdict(dict)
    counts: dict[Key, list[ServiceCounts]] = defaultdict(list)
    for key, service in by_key.items():
        labels, own = labels_of(service), cluster_zones.counts_of(service)
        counts[key] += [own] if own else []
        if (parent := (key[0], labels.get(ZONE_OF, ""))) in by_key and ZONE_OF not in labels_of(by_key[parent]):
            parents[key] = parent[1]
            counts[parent] += counts[key]
            per_zone[parent][labels.get(ZONE, "")] = _routed(service, slices_of[key], cluster_zones)
    found = [
        _traffic(by_key[key], slices_of[key], per_zone[key], parents.get(key), counts[key], cluster_zones)
        for key in sorted(by_key)
        if cluster_zones.question.service in (None, key[1])
    ]
    add_savings(found, cluster_zones)
    delicate = {each.namespace for each in found if label_could_harm(each)}
    for traffic in found:
        if traffic.would_gain and not traffic.per_zone and not traffic.opted_out:
            traffic.next_steps = steps_to_guard(traffic, cluster_zones, by_name=traffic.namespace in delicate)
        traffic.notes = advise(traffic, cluster_zones)
    if not cluster_zones.question.namespace:
        found.sort(key=_urgency)
    found.sort(key=lambda each: (-each.per_day.would_save, -each.per_day.now))
    return Reading(found, cluster_zones)


def _routed(service: Service, slices: list[EndpointSlice], cluster_zones: ClusterZones) -> RoutedService:
    routed, tried = cluster_zones.survey.routed(service, slices, cluster_zones.max_load), cluster_zones.tried
    if tried is None or routed.settings.is_external:
        return routed
    clients = cluster_zones.survey.with_measurements(service, tried.found)
    return replace(routed, settings=routed.settings._replace(clients=tried.named), clients=clients)


def _traffic(
    service: Service,
    slices: list[EndpointSlice],
    per_zone: dict[str, RoutedService],
    parent: str | None,
    counts: list[ServiceCounts],
    cluster_zones: ClusterZones,
) -> ServiceTraffic:
    survey, routed = cluster_zones.survey, _routed(service, slices, cluster_zones)
    out_of_reach = why_out_of_reach(service, cluster_zones)
    left_alone = str(routed.left_alone or out_of_reach)
    is_guarded = routed.is_routed and not left_alone and may_be_guarded(service, cluster_zones)
    # An annotation is easily removed, so it is worth knowing what the Service would gain without it.
    is_foreign = any(each.foreign for each in routed.slices)
    can_be_guarded = routed.left_alone in (None, LeftAlone.TOPOLOGY_MODE) and not is_foreign and not out_of_reach
    unread = survey.why_unread(service, routed.settings) if can_be_guarded else None

    estimator = Estimator(routed.ready, routed.clients, cluster_zones.zones)
    is_local = _is_node_local(service, routed)
    today = unrouted = preferring_zone = estimator.node_local() if is_local else estimator.with_hints({})
    if not is_local and not routed.settings.is_headless:
        preferring_zone = estimator.with_own_zones()
        if survey.proxies.follows_hints(service):
            are_ours_ignored = unread and routed.is_routed
            today = estimator.with_hints(routed.hints_of_kubernetes) if are_ours_ignored else estimator.as_hinted()
    if per_zone:
        today = estimator.per_zone({zone: each.ready for zone, each in per_zone.items()})
    hints = routed.steadied().hints if can_be_guarded and not unread else None
    traffic = ServiceTraffic(
        service,
        routed,
        per_zone,
        parent,
        "per-zone" if per_zone else GUARDED if is_guarded else _native_routing(service, routed),
        left_alone,
        unread,
        _late_nodes(slices, cluster_zones),
        today,
        unrouted,
        Estimate() if hints is None else estimator.with_hints(hints),
        preferring_zone,
        Measurement.of(counts, routed.ready) if counts else None,
    )
    by_hints = use_measured_shares(traffic, hints, cluster_zones)
    is_asked = is_guarded or asks_for_routing(service, cluster_zones.namespace_of(service))
    _weigh(traffic, by_hints, is_asked=is_asked and not left_alone)
    return traffic


def _weigh(traffic: ServiceTraffic, today: Estimate, *, is_asked: bool) -> None:
    """An overload that only unknown clients might cause is no reason to advise more crossing, unless the user asked."""
    guarded = traffic.guarded
    if today.mean_crossing is None or guarded.mean_crossing is None:
        return
    saving = today.mean_crossing - guarded.mean_crossing
    is_overloaded = not traffic.routed.limit.allows(today.load or 0)
    must_be_cured = is_overloaded and (traffic.routed.clients.are_known or is_asked)
    traffic.would_cross_more = saving <= -LEAST_GAIN and not must_be_cured
    traffic.would_gain = saving >= LEAST_GAIN or (is_overloaded and not traffic.would_cross_more)


def _late_nodes(slices: list[EndpointSlice], cluster_zones: ClusterZones) -> list[str]:
    zone_of = cluster_zones.survey.zone_of
    servers = (server for each in slices for server in read_slice(each).servers if server.ready)
    return sorted({each.node for each in servers if zone_of(each.node) not in (None, each.zone)})


def _is_node_local(service: Service, routed: RoutedService) -> bool:
    return dig(service, "spec", "internalTrafficPolicy") == "Local" and not routed.settings.is_headless


def _native_routing(service: Service, routed: RoutedService) -> str:
    if routed.left_alone is LeftAlone.EXTERNAL_NAME:
        return "ExternalName"
    if ZONE_OF in labels_of(service) or ZONE in (dig(service, "spec", "selector") or ()):
        return "per-zone"
    if routed.settings.is_headless:
        return "headless"
    if _is_node_local(service, routed):
        return "Local"
    return "Auto" if uses_auto(service) else dig(service, "spec", "trafficDistribution") or "none"


def _urgency(traffic: ServiceTraffic) -> tuple[bool, float, int]:
    """Services that cannot answer, then by the share that crosses zones. Per-zone Services only seem to cross."""
    is_down = not traffic.routed.ready and not traffic.has_no_selector
    crossing = 0 if ZONE in (dig(traffic.service, "spec", "selector") or ()) else traffic.today.mean_crossing or 0
    return not is_down, -crossing, -len(traffic.routed.ready)
