"""`zones` as a table or as JSON."""

from collections import Counter
from itertools import groupby

from webhook.documents.dump import to_json
from webhook.kube.objects import Object
from webhook.kube.provenance import Provenance
from webhook.reports.layout import columns, stdout_width, wrap_command
from webhook.zones.report.bill import Bill
from webhook.zones.report.bill_data import bill_data, measured_data
from webhook.zones.report.bill_table import bill_sections, prose, service_columns
from webhook.zones.report.estimate import Estimate
from webhook.zones.report.model import Endpoint, Reading, ServiceTraffic
from webhook.zones.report.steps import is_left_out
from webhook.zones.report.summary import (
    crossing_cell,
    figures,
    grouped_notes,
    measured_legend,
    next_steps,
    verdict,
    why_no_figures,
)
from webhook.zones.rules.layout import NO_ZONE
from webhook.zones.rules.slices import Server

_SHOWN_ADDRESSES = 4
_HEADER = "SERVICE", "SERVERS", "CLIENTS", "ROUTING", "TODAY", "GUARDED"


def render(reading: Reading, provenance: Provenance, output: str, *, one_line: bool) -> str:
    if output == "html":
        from webhook.zones.report.page import render_page

        return render_page(reading, provenance)
    if output == "json":
        services = [_service_data(traffic, reading) for traffic in reading.services]
        data = {"version": 1, **provenance.as_data(), "maxLoad": reading.max_load, "services": services}
        return to_json(data | {"bill": bill_data(Bill(reading))}, one_line=one_line)
    return f"{prose([provenance.heading])}\n{_as_text(reading, wide=output == 'wide')}"


def _service_data(traffic: ServiceTraffic, reading: Reading) -> Object:
    zones: dict[str, dict[str, list[str]]] = {}
    for server, _ in traffic.endpoints:
        zone = zones.setdefault(server.zone, {"ready": [], "notReady": []})
        zone["ready" if server.ready else "notReady"].append(server.address)
    return {
        "namespace": traffic.namespace,
        "name": traffic.name,
        "routing": traffic.routing,
        "clients": traffic.clients,
        "maxLoad": traffic.routed.limit.max_load,
        "parent": traffic.parent,
        **_estimate_data(traffic.today),
        "whenGuarded": _estimate_data(traffic.guarded),
        "leftAlone": traffic.left_alone,
        "hintsUnread": traffic.unread.cause if traffic.unread else "",
        "overMaxSlices": is_left_out(traffic, reading.cluster_zones),
        "nextSteps": list(map(str, traffic.next_steps)),
        "withTrafficDistribution": _estimate_data(traffic.preferring_zone),
        "zones": zones,
        "endpoints": [
            {
                "addresses": addresses,
                "zone": server.zone,
                "ready": server.ready,
                "pod": server.pod,
                "node": server.node,
                "hints": server.hint,
            }
            for server, addresses in traffic.endpoints
        ],
        "advice": traffic.advice,
        "measured": measured_data(traffic, reading.cluster_zones.question.price),
    }


def _estimate_data(estimate: Estimate) -> Object:
    return {
        "crossZoneShare": estimate.cross_zone,
        "busiestEndpointShare": estimate.busiest,
        "busiestLoad": estimate.load,
        "idleEndpoints": [each.address for each in estimate.idle],
    }


def _as_text(reading: Reading, *, wide: bool) -> str:
    if not reading.services:
        return ""
    parts = [*bill_sections(Bill(reading)), _overview(reading), prose(_legend(reading))]
    if wide or reading.cluster_zones.question.service:
        parts += [_service_table(traffic, wide) for traffic in reading.parents]
    elif notes := grouped_notes(reading):
        parts.append(prose([*notes, "For addresses and advice, give a Service's name, or -o wide."]))
    commands = "".join(wrap_command(command, stdout_width(), "  ") for command in next_steps(reading))
    return "\n".join([*parts, prose([verdict(reading)]) + commands])


def _overview(reading: Reading) -> str:
    names = [reading.name_of(each) for each in reading.parents]
    rows = [
        (
            reading.servers_by_zone(each),
            each.clients,
            each.routing,
            _cell(each.today, reading),
            why_no_figures(each) or _cell(each.guarded, reading),
        )
        for each in reading.parents
    ]
    return service_columns(_HEADER, names, rows)


def _cell(estimate: Estimate, reading: Reading) -> str:
    crossing, load = crossing_cell(estimate, reading), figures(estimate)[1]
    return f"{crossing:4} {load}".strip() if load or estimate.is_of_bytes else ""


def _legend(reading: Reading) -> list[str]:
    has_zoneless = any(each.routed.ready_by_zone[NO_ZONE] for each in reading.parents)
    what = "bytes" if reading.is_measured else "connections"
    lines = [
        f"SERVERS: ready servers in {', '.join(reading.zones) or 'each zone'}"
        + (", and after a + those in no zone." if has_zoneless else "."),
        f"TODAY, GUARDED: the share of {what} that cross zones, and the busiest server's load over an even share. "
        f"Guarding keeps that within {reading.max_load:g}x.",
    ]
    if reading.is_measured:
        lines += measured_legend(reading)
    elif not all(each.routed.clients.are_known for each in reading.parents):
        lines.append("CLIENTS: where they are unknown, each figure is the worst case.")
    return lines


def _service_table(traffic: ServiceTraffic, wide: bool) -> str:
    table = ""
    if traffic.endpoints and wide:
        table = columns(("ZONE", "ADDRESS", "READY", "POD", "NODE", "HINTS"), map(_endpoint_row, traffic.endpoints))
    elif traffic.endpoints:
        zones = groupby((each.server for each in traffic.endpoints), lambda server: server.zone)
        table = columns(
            ("ZONE", "READY", "HINTS", "ADDRESSES"), (_zone_row(zone, list(group)) for zone, group in zones)
        )
    return prose([f"Service {traffic.title}"]) + table + prose(traffic.advice)


def _endpoint_row(endpoint: Endpoint) -> tuple[str, ...]:
    each, addresses = endpoint.server, ",".join(endpoint.addresses)
    hints = ",".join(each.hint + each.node_hint)
    return each.zone or "<none>", addresses, "yes" if each.ready else "no", each.pod, each.node, hints


def _zone_row(zone: str, servers: list[Server]) -> tuple[str, ...]:
    shown = [each.address + ("" if each.ready else " (not ready)") for each in servers[:_SHOWN_ADDRESSES]]
    if more := len(servers) - len(shown):
        shown.append(f"and {more} more (-o wide)")
    ready = [each for each in servers if each.ready]
    return zone or "<none>", f"{len(ready)}/{len(servers)}", _zone_hints(ready or servers), ", ".join(shown)


def _zone_hints(servers: list[Server]) -> str:
    """A zone that only some of the servers serve is shown with their number."""
    serving = Counter(hint for each in servers for hint in each.hint)
    return ", ".join(zone if count == len(servers) else f"{zone} ({count})" for zone, count in sorted(serving.items()))
