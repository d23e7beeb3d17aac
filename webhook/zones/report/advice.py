"""What there is to say about one Service, in sentences."""

from collections.abc import Iterator, Sequence

from webhook.kube.objects import annotations_of, controller_of, dig, labels_of
from webhook.names import MAX_LOAD, PER_ZONE, ZONE, ZONE_OF
from webhook.zones.report.auto_hints import why_no_hints
from webhook.zones.report.client_advice import about_clients, meter_would_help
from webhook.zones.report.measured_advice import about_counts
from webhook.zones.report.model import ClusterZones, Note, ServiceTraffic
from webhook.zones.report.steps import is_left_out
from webhook.zones.rules.layout import NO_ZONE
from webhook.zones.rules.settings import GUARDED, OUR_TOPOLOGY_MODE, TOPOLOGY_MODE, LeftAlone, uses_auto
from webhook.zones.rules.shortage import cure_for_shortage, shares_to_plan_for, short_zones, usual_shares

NO_ZONE_LABEL = (
    "Per-zone Services select on the pods' zone label, which podwright does not add: topology.labels is false."
)
_PER_ZONE_CURE = (
    f" Give it per-zone Services: name its clients and annotate it {PER_ZONE}=guarded, or see --emit-services."
)
_AUTO_IS_STUCK = (
    "nothing speaks against them now, but they return only when the Service or its endpoints next change. "
    "Set any annotation on the Service to bring that about"
)
_MOST_NAMES = 5


def advise(traffic: ServiceTraffic, cluster_zones: ClusterZones) -> list[Note]:
    notes = [*about_counts(traffic), *_about_endpoints(traffic)]
    if traffic.routed.ready:
        notes += _about_routing(traffic, cluster_zones)
    if _involves_per_zone_services(traffic) and cluster_zones.withholds_zone():
        notes.append(_always(NO_ZONE_LABEL))
    return notes


def some_of(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMES
    return f"{', '.join(names[:_MOST_NAMES])} and {more} more" if more > 1 else ", ".join(names)


def _always(text: str) -> Note:
    return Note(text, text)


def _involves_per_zone_services(traffic: ServiceTraffic) -> bool:
    return (
        bool(traffic.per_zone)
        or PER_ZONE in annotations_of(traffic.service)
        or (ZONE in (dig(traffic.service, "spec", "selector") or ()) and not traffic.routed.servers)
        or _should_be_split(traffic)
    )


def _should_be_split(traffic: ServiceTraffic) -> bool:
    routed = traffic.routed
    can_stay = any(client == server for client, server in traffic.today.flows)
    return bool(routed.settings.is_headless and traffic.today.cross_zone and can_stay and not traffic.has_no_selector)


def _about_endpoints(traffic: ServiceTraffic) -> Iterator[Note]:
    routed = traffic.routed
    if routed.left_alone is LeftAlone.EXTERNAL_NAME:
        target = dig(traffic.service, "spec", "externalName")
        yield Note(f"It is an ExternalName for {target}: DNS only, with no endpoints or zones.")
        return
    if traffic.has_no_selector:
        text = "It has no selector, so its endpoints, zones and hints are whatever its slices' author writes."
        yield Note(text, "Left alone: it has no selector.")
    if not routed.servers:
        cure = "" if traffic.has_no_selector else " Check its selector and its Events."
        yield _always(f"It has no endpoints.{cure}")
    elif not routed.ready:
        yield _always("No endpoint is ready.")
    if unknown := routed.ready_by_zone[NO_ZONE]:
        cure = f"Their nodes need the label {ZONE}."
        brief = "" if traffic.has_no_selector else f"Some endpoints have no zone. {cure}"
        yield Note(f"Endpoints with no zone: {unknown}, so it is not known what crosses. {cure}", brief)
    missing = sorted({each.zone for each in routed.servers} - traffic.per_zone.keys() - {NO_ZONE})
    if traffic.per_zone and missing:
        cure = "See its Events" if PER_ZONE in annotations_of(traffic.service) else "Run --emit-services again"
        yield _always(f"Its per-zone Services miss {', '.join(missing)}, where it has pods. {cure}.")


def _about_routing(traffic: ServiceTraffic, cluster_zones: ClusterZones) -> Iterator[Note]:
    service, routed = traffic.service, traffic.routed
    if ZONE in (dig(service, "spec", "selector") or ()):
        fallback = "" if controller_of(service) else " and has no fallback"
        basis = "" if traffic.today.is_of_bytes else " The share assumes that clients in any zone may call it."
        yield Note(f"It is pinned to one zone{fallback}.{basis}")
        return
    if ZONE_OF in labels_of(service):
        yield Note("It serves all zones for now. Its parent's Events say why.")
        return
    if traffic.late_nodes:
        yield Note(
            f"The slices still have the old zone of {some_of(traffic.late_nodes)}. They follow when the Service's "
            "pods next change."
        )
    yield from about_clients(traffic, cluster_zones)
    yield from _about_idle_servers(traffic)
    if empty := sorted({client for client, _ in traffic.unrouted.flows} - routed.ready_by_zone.keys() - {NO_ZONE}):
        whose = "Clients" if routed.clients.are_known else "Any clients"
        text = f"{whose} in {', '.join(empty)} have no ready endpoint in their zone. Add or spread replicas."
        yield Note(text, "" if traffic.left_alone else "A zone has no server, so all calls from there cross.")
    if traffic.per_zone:
        yield from _about_per_zone_services(traffic)
    elif routed.settings.is_headless:
        cure = _PER_ZONE_CURE if _should_be_split(traffic) else ""
        brief = "Headless, so hints do nothing." + (cure and " Per-zone Services would help.")
        yield Note(f"It is headless: clients choose from DNS, so hints do nothing.{cure}", brief)
    elif routed.left_alone is LeftAlone.INTERNAL_LOCAL:
        yield Note(
            "internalTrafficPolicy is Local: traffic stays on its node, and is dropped where there is no endpoint."
        )
    else:
        yield from _about_hints(traffic, cluster_zones)
        yield from _about_guarding(traffic, cluster_zones)


def _about_idle_servers(traffic: ServiceTraffic) -> Iterator[Note]:
    if traffic.today.idle:
        idle, verb = traffic.today.idle, "These ready servers get"
    elif traffic.guarded.idle and not traffic.opted_out:
        idle, verb = traffic.guarded.idle, "When guarded, these ready servers would get"
    else:
        return
    whose = f" from the {traffic.clients} clients" if traffic.routed.clients.are_known else ""
    yield _always(f"{verb} no traffic{whose}: {some_of(sorted(each.pod or each.address for each in idle))}.")


def _about_per_zone_services(traffic: ServiceTraffic) -> Iterator[Note]:
    clients = traffic.routed.clients
    if traffic.today.is_of_bytes:
        yield Note("It has per-zone Services, whose traffic is counted with its own.")
    else:
        yield Note("It has per-zone Services. The figures for today assume that each client calls its own zone's.")
    if annotations_of(traffic.service).get(PER_ZONE) == GUARDED and not clients.pods and not clients.are_hidden:
        why = (
            "until the clients are named, even with the meter on"
            if clients.rates is not None
            else "while the clients are unknown"
        )
        yield _always(f"Guarded per-zone Services serve all zones {why}.")
    served = {zone for zone, each in traffic.per_zone.items() if each.ready}
    if unserved := sorted({client for client, _ in traffic.unrouted.flows} - served - {NO_ZONE}):
        effect = "" if traffic.today.is_of_bytes else ", so the figures leave them out"
        yield _always(f"No per-zone Service answers clients in {', '.join(unserved)}{effect}.")
    if traffic.would_gain and not traffic.left_alone:
        yield Note("The guarded figures hold for clients that call it by its own name instead.")


def _about_hints(traffic: ServiceTraffic, cluster_zones: ClusterZones) -> Iterator[Note]:
    service, ready = traffic.service, traffic.routed.ready
    hinted = [each for each in ready if each.hint]
    is_wanted = traffic.next_steps or (traffic.routing == GUARDED and not traffic.unread)
    if is_wanted and cluster_zones.survey.proxies.needs_topology_mode(service):
        yield _always(f"This cluster's proxy ignores hints without the annotation {TOPOLOGY_MODE}={OUR_TOPOLOGY_MODE}.")
    if hinted:
        if len(hinted) < len(ready):
            yield _always("Some ready endpoints have no hint, so kube-proxy ignores all the hints.")
        return
    distribution = dig(service, "spec", "trafficDistribution")
    if uses_auto(service):
        has_nodes = bool(cluster_zones.survey.nodes)
        cause = why_no_hints(cluster_zones.workers, ready) if has_nodes else "the nodes could not be read to see why"
        overridden = " The annotation wins over trafficDistribution." if distribution else ""
        text = f"No hints under topology-mode Auto: {cause or _AUTO_IS_STUCK}.{overridden}"
        yield Note(text, "Kubernetes gives it no hints under topology-mode Auto.")
    elif distribution and traffic.routing != GUARDED:
        cause = "the controller has not caught up" if any(each.zone for each in ready) else "no endpoint has a zone"
        yield _always(f"No hints although trafficDistribution is set: {cause}.")


def _about_guarding(traffic: ServiceTraffic, cluster_zones: ClusterZones) -> Iterator[Note]:
    routed = traffic.routed
    if traffic.unread:
        yield _always(f"Hints may not move its traffic, because {traffic.unread.cause}. {traffic.unread.cure}.")
        return
    if traffic.left_alone and not traffic.has_no_selector:
        brief = "" if traffic.guarded.flows else f"Left alone: {traffic.left_alone}."
        yield Note(f"Guarded routing leaves it alone: {traffic.left_alone}.", brief)
    if traffic.opted_out:
        yield _always("It has opted out of guarded routing with its label.")
    if not traffic.guarded.flows or traffic.opted_out:
        return
    if routed.settings.max_load_problem:
        yield _always(f"{routed.settings.max_load_problem}, so the cluster's limit applies.")
    elif routed.settings.max_load:
        yield _always(f"Its limit is {routed.limit.max_load:g}x, from its annotation {MAX_LOAD}.")
    if is_left_out(traffic, cluster_zones):
        yield _always(
            "It gets no hints, because zones.maxSlices is used up. Raise config.zones.maxSlices, "
            "or take the label off Services that matter less."
        )
    if routed.is_routed or traffic.routing == "none":
        yield from _about_no_gain(traffic)
    if traffic.would_cross_more and not routed.clients.are_known:
        yield _about_the_price(traffic, cluster_zones)
    native_load = traffic.preferring_zone.load or 0
    if traffic.would_gain and traffic.routing == "none" and not routed.limit.allows(native_load):
        yield Note(f"trafficDistribution: PreferClose alone could give one server {native_load:.1f}x an even share.")
    if routed.clients.are_known and not traffic.left_alone:
        yield from _about_shortage(traffic)


def _about_no_gain(traffic: ServiceTraffic) -> Iterator[Note]:
    routed = traffic.routed
    if (
        len(routed.ready_by_zone) > 1
        and NO_ZONE not in routed.ready_by_zone
        and not (routed.hints or routed.left_alone)
    ):
        yield _always("Guarding gives it no hints: it has too few servers, or too low a limit, for any gain.")


def _about_the_price(traffic: ServiceTraffic, cluster_zones: ClusterZones) -> Note:
    is_external = traffic.routed.settings.is_external
    cure = "Guard it only if the load matters more." if is_external else "Name its clients first."
    if meter_would_help(cluster_zones):
        cure = "Measure its clients first." if is_external else "Measure or name its clients first."
    return Note(
        f"Guarding would cut its worst load from {traffic.today.load:.1f}x to {traffic.guarded.load:.1f}x, but raise "
        f"its crossing from {traffic.today.cross_zone:.0%} to {traffic.guarded.cross_zone:.0%}. {cure}",
        f"Guarding would limit the load, but more traffic would cross zones. {cure}",
    )


def _about_shortage(traffic: ServiceTraffic) -> Iterator[Note]:
    """A zone with no server, and a server with no zone, have their own advice."""
    servers, clients, limit = traffic.routed.ready_by_zone, traffic.routed.clients, traffic.routed.limit
    shares = planned = clients.ceilings
    if clients.are_measured:
        shares, planned = usual_shares(clients), shares_to_plan_for(clients, limit)
    short = [zone for zone in short_zones(servers, shares, limit) if servers[zone]]
    if short and not servers[NO_ZONE]:
        yield Note(
            f"Too few servers are ready in {', '.join(sorted(short))} to keep all traffic there. "
            f"To gain more, {cure_for_shortage(servers, planned, limit)}.",
            "A zone has too few servers to keep all its traffic.",
        )
