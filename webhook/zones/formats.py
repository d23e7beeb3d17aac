"""`zones` as a table or as JSON."""

from collections import Counter
from collections.abc import Iterable
from itertools import groupby

from webhook.cluster.provenance import Provenance
from webhook.columns import columns
from webhook.documents.dump import to_json
from webhook.kube.objects import Object
from webhook.terminal import stdout_width
from webhook.wrapping import wrap, wrap_command
from webhook.zones.endpoints import Endpoint
from webhook.zones.estimate import Estimate
from webhook.zones.model import Reading, ServiceTraffic
from webhook.zones.summary import figures, guarded_figures, next_steps, verdict

_SHOWN_ADDRESSES = 4


def render(reading: Reading, provenance: Provenance, output: str, *, one_line: bool) -> str:
    if output == "html":
        from webhook.zones.page import render_page

        return render_page(reading, provenance)
    if output == "json":
        services = [_service_data(traffic) for traffic in reading.services]
        data = {"version": 1, **provenance.as_data(), "maxLoad": reading.max_load, "services": services}
        return to_json(data, one_line=one_line)
    return f"{_prose([provenance.heading])}\n{_as_text(reading, wide=output == 'wide')}"


def _service_data(traffic: ServiceTraffic) -> Object:
    zones: dict[str, dict[str, list[str]]] = {}
    for endpoint in traffic.endpoints:
        zone = zones.setdefault(endpoint.zone, {"ready": [], "notReady": []})
        zone["ready" if endpoint.ready else "notReady"].append(endpoint.address)
    return {
        "namespace": traffic.service["metadata"]["namespace"],
        "name": traffic.service["metadata"]["name"],
        "routing": traffic.routing,
        "parent": traffic.parent,
        **_estimate_data(traffic.today),
        "whenGuarded": _estimate_data(traffic.guarded),
        "leftAlone": traffic.left_alone,
        "nextSteps": [step.command for step in traffic.next_steps],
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
    return {
        "crossZoneShare": estimate.cross_zone,
        "busiestEndpointShare": estimate.busiest,
        "busiestLoad": estimate.load,
    }


def _as_text(reading: Reading, *, wide: bool) -> str:
    if not reading.services:
        return ""
    header = "SERVICE", "SERVERS", "ROUTING", "CROSS-ZONE", "BUSIEST", "GUARDED: CROSS-ZONE", "BUSIEST"
    rows = [
        (each.title, reading.servers_by_zone(each), each.routing, *figures(each.today), *guarded_figures(each))
        for each in reading.parents
    ]
    lines = [
        f"SERVERS: ready servers in {', '.join(reading.zones) or 'each zone'}.",
        f"BUSIEST: the busiest server's load over an even share. Guarding keeps it within {reading.max_load:g}x.",
        "Clients are taken to be spread like the nodes, unless --clients or a Service's annotation names them.",
    ]
    if guessed := [each.title for each in reading.parents if each.clients_not_found]:
        lines.append(f"Warning: the annotated clients of {', '.join(guessed)} were not found. See below.")
    lines += ["", verdict(reading)]
    commands = "".join(wrap_command(command, stdout_width(), "  ") for command in next_steps(reading))
    details = (_service_table(traffic, wide) for traffic in reading.parents)
    return "\n".join([columns(header, rows), _prose(lines) + commands, *details])


def _prose(lines: Iterable[str]) -> str:
    return "".join(wrap(line, stdout_width(), hang=2) for line in lines)


def _service_table(traffic: ServiceTraffic, wide: bool) -> str:
    table = ""
    if traffic.endpoints and wide:
        table = columns(("ZONE", "ADDRESS", "READY", "POD", "NODE", "HINTS"), map(_endpoint_row, traffic.endpoints))
    elif traffic.endpoints:
        zones = groupby(traffic.endpoints, lambda endpoint: endpoint.zone)
        table = columns(
            ("ZONE", "READY", "HINTS", "ADDRESSES"), (_zone_row(zone, list(group)) for zone, group in zones)
        )
    return _prose([f"Service {traffic.title}"]) + table + _prose(traffic.advice)


def _endpoint_row(each: Endpoint) -> tuple[str, ...]:
    addresses, hints = ",".join([each.address, *each.other_addresses]), ",".join(each.zone_hints + each.node_hints)
    return each.zone or "<none>", addresses, "yes" if each.ready else "no", each.pod, each.node, hints


def _zone_row(zone: str, endpoints: list[Endpoint]) -> tuple[str, ...]:
    shown = [each.address + ("" if each.ready else " (not ready)") for each in endpoints[:_SHOWN_ADDRESSES]]
    if more := len(endpoints) - len(shown):
        shown.append(f"and {more} more (-o wide)")
    ready = [each for each in endpoints if each.ready]
    return zone or "<none>", f"{len(ready)}/{len(endpoints)}", _zone_hints(ready or endpoints), ", ".join(shown)


def _zone_hints(endpoints: list[Endpoint]) -> str:
    """A zone that only some of the endpoints serve is shown with their number."""
    serving = Counter(hint for each in endpoints for hint in each.zone_hints)
    return ", ".join(
        zone if count == len(endpoints) else f"{zone} ({count})" for zone, count in sorted(serving.items())
    )
