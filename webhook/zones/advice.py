"""What there is to say about one Service, in sentences."""

from collections.abc import Iterator

from webhook.kube.objects import annotations_of, controller_of, dig, labels_of
from webhook.policy.names import PER_ZONE, ZONE, ZONE_OF
from webhook.policy.routing.settings import GUARDED, OUR_TOPOLOGY_MODE, TOPOLOGY_MODE
from webhook.policy.routing.shortage import cure_for_shortage, short_zones
from webhook.zones.auto_hints import why_no_hints
from webhook.zones.endpoints import uses_auto
from webhook.zones.estimate import FOLLOWS_ALL_HINTS_FROM_MINOR, hints_are_followed, is_headless, is_node_local
from webhook.zones.model import ClusterZones, ServiceTraffic

NO_ZONE_LABEL = (
    "Per-zone Services select on the pods' zone label, which podwright does not add: topology.labels is false."
)
_PER_ZONE_CURE = f" Give it per-zone Services: annotate it {PER_ZONE}=guarded, or see --emit-services."
_AUTO_IS_STUCK = (
    "nothing speaks against them now, but they return only when the Service or its endpoints next change. "
    "Set any annotation on the Service to bring that about"
)


def advise(traffic: ServiceTraffic, cluster_zones: ClusterZones) -> list[str]:
    advice = list(_about_endpoints(traffic, set(traffic.per_zone)))
    if traffic.ready:
        advice += _about_routing(traffic, cluster_zones)
    if _involves_per_zone_services(traffic, advice) and cluster_zones.withholds_zone():
        advice.append(NO_ZONE_LABEL)
    return advice


def _involves_per_zone_services(traffic: ServiceTraffic, advice: list[str]) -> bool:
    return (
        bool(traffic.per_zone)
        or PER_ZONE in annotations_of(traffic.service)
        or (ZONE in (dig(traffic.service, "spec", "selector") or ()) and not traffic.endpoints)
        or any("--emit-services" in line for line in advice)
    )


def _about_endpoints(traffic: ServiceTraffic, emitted_zones: set[str]) -> Iterator[str]:
    spec = traffic.service["spec"]
    if spec.get("type") == "ExternalName":
        yield f"It is an ExternalName for {spec.get('externalName')}: DNS only, with no endpoints or zones."
        return
    if not spec.get("selector"):
        yield "It has no selector, so its endpoints, zones and hints are whatever its slices' author writes."
    if not traffic.endpoints:
        yield "It has no endpoints" + (". Check its selector and its Events." if spec.get("selector") else ".")
    elif not traffic.ready:
        yield "No endpoint is ready, so there is no traffic to estimate."
    if unknown := traffic.servers[""]:
        yield f"Endpoints with no zone: {unknown}. The share leaves them out. Their nodes need the label {ZONE}."
    missing = sorted({endpoint.zone for endpoint in traffic.endpoints} - emitted_zones - {""})
    if emitted_zones and missing:
        cure = "See its Events" if PER_ZONE in annotations_of(traffic.service) else "Run --emit-services again"
        yield f"Its per-zone Services miss {', '.join(missing)}, where it has pods. {cure}."


def _about_routing(traffic: ServiceTraffic, cluster_zones: ClusterZones) -> Iterator[str]:
    service, ready = traffic.service, traffic.ready
    if ZONE in (dig(service, "spec", "selector") or ()):
        fallback = "" if controller_of(service) else " and has no fallback"
        yield f"It is pinned to one zone{fallback}. The share assumes that clients in every zone call it."
        return
    if ZONE_OF in labels_of(service):
        yield "It serves all zones for now, since its own has too few ready endpoints."
        return
    if moved := sorted(
        {each.node for each in ready if cluster_zones.node_zones.get(each.node, each.zone) != each.zone}
    ):
        yield (
            f"The slices still have the old zone of {', '.join(moved)}. They follow when the Service's pods "
            "next change."
        )
    if traffic.clients_note:
        yield traffic.clients_note
    client_zones = traffic.clients.by_zone.keys() - {""}
    if not client_zones:
        yield "No client's zone is known, so there is no estimate."
    elif empty := sorted(client_zones - traffic.servers.keys()):
        yield f"Clients in {', '.join(empty)} have no ready endpoint in their zone. Add or spread replicas."
    if traffic.per_zone:
        yield from _about_per_zone_services(traffic, client_zones)
    elif is_node_local(service):
        yield "internalTrafficPolicy is Local: traffic stays on its node, and is dropped where there is no endpoint."
    elif is_headless(service):
        gains = traffic.today.cross_zone and client_zones & traffic.servers.keys()
        cure = _PER_ZONE_CURE if gains and not traffic.has_no_selector else ""
        yield f"It is headless: clients choose from DNS, so hints do nothing.{cure}"
    else:
        yield from _about_hints(traffic, cluster_zones)
        yield from _about_guarding(traffic, cluster_zones)


def _about_per_zone_services(traffic: ServiceTraffic, client_zones: set[str]) -> Iterator[str]:
    yield "It has per-zone Services. The figures for today assume that each client calls its own zone's."
    served = {zone for zone, endpoints in traffic.per_zone.items() if any(each.ready for each in endpoints)}
    if unserved := sorted(client_zones - served):
        yield f"No per-zone Service answers clients in {', '.join(unserved)}, so the figures leave them out."
    if traffic.would_gain and not traffic.left_alone:
        yield "The guarded figures hold for clients that call it by its own name instead."


def _about_hints(traffic: ServiceTraffic, cluster_zones: ClusterZones) -> Iterator[str]:
    service, hinted = traffic.service, [each for each in traffic.ready if each.zone_hints]
    if not hints_are_followed(service, cluster_zones.minor_version) and (hinted or traffic.next_steps):
        yield (
            f"kube-proxy before 1.{FOLLOWS_ALL_HINTS_FROM_MINOR} ignores hints unless the Service has the annotation "
            f"{TOPOLOGY_MODE}: {OUR_TOPOLOGY_MODE}."
        )
    if hinted:
        if len(hinted) < len(traffic.ready):
            yield "Some ready endpoints have no hint, so kube-proxy ignores all the hints."
        return
    distribution = dig(service, "spec", "trafficDistribution")
    if uses_auto(service):
        workers = cluster_zones.workers
        cause = why_no_hints(workers, traffic.endpoints) if workers else "the nodes could not be read to see why"
        overridden = " The annotation wins over trafficDistribution." if distribution else ""
        yield f"No hints under topology-mode Auto: {cause or _AUTO_IS_STUCK}.{overridden}"
    elif distribution and traffic.routing != GUARDED:
        has_zones = any(each.zone for each in traffic.ready)
        cause = "the controller has not caught up" if has_zones else "no endpoint has a zone"
        yield f"No hints although trafficDistribution is set: {cause}."


def _about_guarding(traffic: ServiceTraffic, cluster_zones: ClusterZones) -> Iterator[str]:
    if traffic.left_alone and not traffic.has_no_selector:
        yield f"Guarded routing leaves it alone: {traffic.left_alone}."
    if traffic.opted_out:
        yield "It has opted out of guarded routing with its label."
    native_load = traffic.preferring_zone.load or 0
    if traffic.would_gain and traffic.routing == "none" and cluster_zones.overloads(native_load):
        yield f"trafficDistribution: PreferClose alone would give one server {native_load:.1f}x an even share."
    if not traffic.left_alone and not traffic.opted_out:
        yield from _about_shortage(traffic, cluster_zones.max_load)


def _about_shortage(traffic: ServiceTraffic, max_load: float) -> Iterator[str]:
    """A zone with no server, and a server with no zone, have their own advice."""
    servers, clients = traffic.servers, traffic.clients.by_zone
    short = [zone for zone in short_zones(servers, clients, max_load) if servers[zone]]
    if short and not servers[""]:
        yield (
            f"Too few servers are ready in {', '.join(sorted(short))} to keep all traffic there. "
            f"To gain more, {cure_for_shortage(servers, clients, max_load)}."
        )
