"""`zones` as a table or as JSON."""

from itertools import groupby

from webhook.cluster.provenance import Provenance
from webhook.columns import columns
from webhook.documents.dump import to_json
from webhook.errors import printable
from webhook.kube.objects import Object
from webhook.zones.endpoints import Endpoint
from webhook.zones.estimate import Estimate
from webhook.zones.traffic import ServiceTraffic

_SHOWN_ADDRESSES = 4


def render(reading: list[ServiceTraffic], provenance: Provenance, output: str, *, one_line: bool) -> str:
    if output == "json":
        services = [_service_data(traffic) for traffic in reading]
        return to_json({"version": 1, **provenance.as_data(), "services": services}, one_line=one_line)
    return f"{provenance.heading}\n\n{as_table(reading, wide=output == 'wide')}"


def _service_data(traffic: ServiceTraffic) -> Object:
    zones: dict[str, dict[str, list[str]]] = {}
    for endpoint in traffic.endpoints:
        zone = zones.setdefault(endpoint.zone, {"ready": [], "notReady": []})
        zone["ready" if endpoint.ready else "notReady"].append(endpoint.address)
    return {
        "namespace": traffic.service["metadata"]["namespace"],
        "name": traffic.service["metadata"]["name"],
        **_estimate_data(traffic.today),
        "withTrafficDistribution": _estimate_data(traffic.preferring_zone),
        "zones": zones,
        "endpoints": [
            {
                "addresses": [each.address, *each.other_addresses],
                "zone": each.zone,
                "ready": each.ready,
                "pod": each.pod,
                "node": each.node,
                "hints": each.zone_hints,
            }
            for each in traffic.endpoints
        ],
        "advice": traffic.advice,
    }


def _estimate_data(estimate: Estimate) -> Object:
    return {"crossZoneShare": estimate.cross_zone, "busiestEndpointShare": estimate.busiest}


def as_table(reading: list[ServiceTraffic], *, wide: bool) -> str:
    return "\n".join(_service_table(traffic, wide) for traffic in reading)


def _service_table(traffic: ServiceTraffic, wide: bool) -> str:
    table = ""
    if traffic.endpoints and wide:
        table = columns(("ZONE", "ADDRESS", "READY", "POD", "NODE", "HINTS"), map(_endpoint_row, traffic.endpoints))
    elif traffic.endpoints:
        zones = groupby(traffic.endpoints, lambda endpoint: endpoint.zone)
        table = columns(
            ("ZONE", "READY", "HINTS", "ADDRESSES"), (_zone_row(zone, list(group)) for zone, group in zones)
        )
    lines = [
        f"Estimate {when}: {estimate.cross_zone:.0%} of connections cross zones; "
        f"the busiest endpoint takes {estimate.busiest:.1%} "
        f"({estimate.busiest * len(traffic.ready):.1f} x an even share)."
        for when, estimate in (("today", traffic.today), ("with trafficDistribution", traffic.preferring_zone))
        if estimate.cross_zone is not None and estimate.busiest is not None
    ]
    return f"Service {traffic.title}\n{table}" + "".join(f"{printable(line)}\n" for line in [*lines, *traffic.advice])


def _endpoint_row(each: Endpoint) -> tuple[str, ...]:
    addresses, hints = ",".join([each.address, *each.other_addresses]), ",".join(each.zone_hints + each.node_hints)
    return each.zone or "<none>", addresses, "yes" if each.ready else "no", each.pod, each.node, hints


def _zone_row(zone: str, endpoints: list[Endpoint]) -> tuple[str, ...]:
    shown = [each.address + ("" if each.ready else " (not ready)") for each in endpoints[:_SHOWN_ADDRESSES]]
    if more := len(endpoints) - len(shown):
        shown.append(f"and {more} more (-o wide)")
    hints = ",".join(sorted({hint for each in endpoints for hint in each.zone_hints}))
    ready = [each for each in endpoints if each.ready]
    return zone or "<none>", f"{len(ready)}/{len(endpoints)}", hints, ", ".join(shown)
