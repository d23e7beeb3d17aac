"""One Service by zone, with estimates and advice."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from webhook.kube.objects import annotations_of, controller_of, dig, labels_of
from webhook.kube.slices import SERVICE_NAME
from webhook.kube.types import EndpointSlice, Service
from webhook.policy.names import PER_ZONE, ZONE, ZONE_OF
from webhook.zones.auto_hints import Workers, why_no_hints
from webhook.zones.endpoints import Endpoint, merge_slices, uses_auto
from webhook.zones.estimate import Clients, Estimate, estimate, is_headless, is_node_local, with_own_zone_hints

NOTABLE_OVERLOAD = 1.5
NO_ZONE_LABEL = (
    "Per-zone Services select on the pods' zone label, which podwright does not add: topology.labels is false."
)
_AUTO_IS_STUCK = (
    "nothing speaks against them now, but they return only when the Service or its endpoints next change. "
    "Set any annotation on the Service to bring that about"
)


@dataclass
class ClusterZones:
    """The cluster around the Services."""

    minor_version: int
    node_zones: dict[str, str]
    clients: Clients
    workers: Callable[[], Workers | None]  # whole nodes are heavy, and only Auto needs them
    withholds_zone: Callable[[], bool] = lambda: False  # podwright has labels off; asked only where that matters


@dataclass
class ServiceTraffic:
    service: Service
    endpoints: list[Endpoint]
    today: Estimate
    preferring_zone: Estimate
    advice: list[str]

    @property
    def title(self) -> str:
        return f"{self.service['metadata']['namespace']}/{self.service['metadata']['name']}"

    @property
    def ready(self) -> list[Endpoint]:
        return [endpoint for endpoint in self.endpoints if endpoint.ready]


def traffic_of(
    services: list[Service],
    slices: Iterable[EndpointSlice],
    cluster_zones: ClusterZones,
    only: str | None,
    *,
    worst_first: bool = False,
) -> list[ServiceTraffic]:
    slices_of, emitted = defaultdict(list), defaultdict(set)
    for each in slices:
        slices_of[each["metadata"]["namespace"], labels_of(each).get(SERVICE_NAME)].append(each)
    for service in services:
        emitted[service["metadata"]["namespace"], labels_of(service).get(ZONE_OF)].add(labels_of(service).get(ZONE, ""))
    found = []
    for service in sorted(services, key=lambda each: (each["metadata"]["namespace"], each["metadata"]["name"])):
        name = service["metadata"]["name"]
        key = service["metadata"]["namespace"], name
        if only in (None, name):
            endpoints = merge_slices(service, slices_of[key])
            today = estimate(service, endpoints, cluster_zones.clients)
            traffic = ServiceTraffic(
                service, endpoints, today, estimate(service, with_own_zone_hints(endpoints), cluster_zones.clients), []
            )
            traffic.advice = [
                *_about_endpoints(traffic, emitted[key]),
                *(_about_routing(traffic, cluster_zones, emitted[key]) if traffic.ready else ()),
            ]
            if _involves_per_zone_services(traffic, emitted[key]) and cluster_zones.withholds_zone():
                traffic.advice.append(NO_ZONE_LABEL)
            found.append(traffic)
    return sorted(found, key=_urgency) if worst_first else found


def _involves_per_zone_services(traffic: ServiceTraffic, emitted_zones: set[str]) -> bool:
    return (
        bool(emitted_zones)
        or PER_ZONE in annotations_of(traffic.service)
        or (ZONE in (dig(traffic.service, "spec", "selector") or ()) and not traffic.endpoints)
        or any("--emit-services" in line for line in traffic.advice)
    )


def _urgency(traffic: ServiceTraffic) -> tuple[bool, float, int]:
    """Services that cannot answer, then by the share that crosses zones. Per-zone Services only seem to cross."""
    is_down = not traffic.ready and bool(dig(traffic.service, "spec", "selector"))
    crossing = 0 if ZONE in (dig(traffic.service, "spec", "selector") or ()) else traffic.today.cross_zone or 0
    return not is_down, -crossing, -len(traffic.ready)


def _about_endpoints(traffic: ServiceTraffic, emitted_zones: set[str]) -> Iterator[str]:
    spec = traffic.service["spec"]
    if spec.get("type") == "ExternalName":
        yield f"It is an ExternalName for {spec.get('externalName')}: DNS only, with no endpoints or zones."
        return
    if not spec.get("selector"):
        yield "It has no selector, so its endpoints, zones and hints are whatever its slices' author writes."
    if not traffic.endpoints:
        yield "It has no endpoints" + (": no pod with an IP matches its selector." if spec.get("selector") else ".")
    elif not traffic.ready:
        yield "No endpoint is ready, so there is no traffic to estimate."
    if unknown := sum(1 for endpoint in traffic.endpoints if not endpoint.zone):
        yield f"Endpoints with no zone: {unknown}. The share leaves them out. Their nodes need the label {ZONE}."
    missing = sorted({endpoint.zone for endpoint in traffic.endpoints} - emitted_zones - {""})
    if emitted_zones and missing:
        cure = "See its Events" if PER_ZONE in annotations_of(traffic.service) else "Run --emit-services again"
        yield f"Its per-zone Services miss {', '.join(missing)}, where it has pods. {cure}."


def _about_routing(traffic: ServiceTraffic, cluster_zones: ClusterZones, emitted_zones: set[str]) -> Iterator[str]:
    service, ready = traffic.service, traffic.ready
    if ZONE in (dig(service, "spec", "selector") or ()):
        fallback = "" if controller_of(service) else " and has no fallback"
        yield f"It is pinned to one zone{fallback}. The share assumes that clients in every zone call it."
        return
    if ZONE_OF in labels_of(service):
        yield "It serves all zones for now, since its own has no ready endpoint."
        return
    if moved := sorted(
        {each.node for each in ready if cluster_zones.node_zones.get(each.node, each.zone) != each.zone}
    ):
        yield (
            f"The slices still have the old zone of {', '.join(moved)}. They follow when the Service's pods "
            "next change."
        )
    client_zones = cluster_zones.clients.by_zone.keys() - {""}
    if not client_zones:
        yield "No client's zone is known, so there is no estimate."
    elif empty := sorted(client_zones - {endpoint.zone for endpoint in ready}):
        yield f"Clients in {', '.join(empty)} have no ready endpoint in their zone. Add or spread replicas."
    if is_node_local(service):
        yield "internalTrafficPolicy is Local: traffic stays on its node, and is dropped where there is no endpoint."
    elif emitted_zones:
        yield "It has per-zone Services. The share holds only for clients that still call it by its own name."
    elif is_headless(service):
        yield "It is headless: clients choose from DNS, so hints do nothing. Per-zone Services fit: --emit-services."
    elif not all(endpoint.zone_hints for endpoint in ready):
        yield _why_hints_are_absent(traffic, cluster_zones)
        if dig(service, "spec", "selector") and traffic.today.cross_zone:
            yield _what_fits(traffic, cluster_zones.minor_version)


def _why_hints_are_absent(traffic: ServiceTraffic, cluster_zones: ClusterZones) -> str:
    if any(endpoint.zone_hints for endpoint in traffic.ready):
        return "Some ready endpoints have no hint, so kube-proxy ignores all the hints."
    distribution = dig(traffic.service, "spec", "trafficDistribution")
    if uses_auto(traffic.service):
        workers = cluster_zones.workers()
        if workers is None:
            cause = "the nodes could not be read to see why"
        else:
            cause = why_no_hints(workers, traffic.endpoints)
        overridden = " The annotation wins over trafficDistribution." if distribution else ""
        return f"No hints under topology-mode Auto: {cause or _AUTO_IS_STUCK}.{overridden}"
    if distribution:
        cause = (
            "the controller has not caught up" if any(each.zone for each in traffic.ready) else "no endpoint has a zone"
        )
        return f"No hints although trafficDistribution is set: {cause}."
    return "No hints: the Service has neither trafficDistribution nor topology-mode Auto."


def _what_fits(traffic: ServiceTraffic, minor: int) -> str:
    if minor < 31:
        return (
            f"Kubernetes 1.{minor} has trafficDistribution off by default, so per-zone Services fit: --emit-services."
        )
    overload = (traffic.preferring_zone.busiest or 0) * len(traffic.ready)
    advice = f"Native routing fits Kubernetes 1.{minor}: set trafficDistribution: "
    advice += "PreferSameZone" if minor >= 35 else "PreferClose"
    if uses_auto(traffic.service):
        advice += " and remove the annotation"
    if overload >= NOTABLE_OVERLOAD:
        advice += f". It has no overload guard, and one endpoint would get {overload:.1f} times its share"
    return f"{advice}. For strict pinning, use --emit-services."
