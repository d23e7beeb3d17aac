"""Where real connections go, from three zones through real kube-proxy, under each way to route them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from benchmarks import routing_first_server, zone_network
from benchmarks.routing_rows import KNOWN_CLIENTS, NAMED_CLIENTS, UNKNOWN_CLIENTS, Outcome, Row, sampling_bound
from benchmarks.routing_waits import wait_for_endpoints, wait_for_proxies
from benchmarks.zone_network import ADDRESSES, MODES, OUTSIDE, PORT, ZONES
from tests.support import Space
from tests.support.routing import GUARDED, add_pods, add_service, install_routing
from webhook.demo.binaries import DEFAULT_VERSION, control_plane_binaries
from webhook.demo.control_plane import ControlPlane
from webhook.demo.story import add_nodes
from webhook.kube.objects import Object
from webhook.zones.rules.settings import TOPOLOGY_MODE

CONNECTIONS = 15_000
WAYS: Mapping[str, Object] = {
    "no routing": {},
    "PreferClose": {"trafficDistribution": "PreferClose"},
    "Auto": {"annotations": {TOPOLOGY_MODE: "Auto"}},
    "podwright": {"labels": GUARDED},
}


def run() -> Iterator[str]:
    yield from zone_network.run_in_private_network(__name__)


def compare(binaries: Path) -> Iterator[str]:
    zone_network.build()
    with zone_network.control_plane(binaries) as plane:
        add_nodes(plane)
        install_routing(plane)
        zone_network.start_proxies(plane)
        yield f"cross-zone share and busiest server's load, of {CONNECTIONS:,} connections each:"
        yield from zone_network.judged(_results(plane))


def _results(plane: ControlPlane) -> Iterator[tuple[str, bool]]:
    for rows, ways in (KNOWN_CLIENTS, list(WAYS)), (UNKNOWN_CLIENTS, ["no routing", "podwright"]):
        for row in rows:
            with row.nodes(plane):
                yield from _measure_row(Space(plane), row, ways)
    for is_named in False, True:
        yield from routing_first_server.measure(Space(plane), is_named=is_named)


def _measure_row(space: Space, row: Row, ways: Sequence[str]) -> Iterator[tuple[str, bool]]:
    services, bound = _deploy(space, row, ways), sampling_bound(row, CONNECTIONS)
    zone_of = {pod["status"]["podIP"]: pod["spec"]["nodeName"][-1] for pod in space.pods("app=app")}
    for mode in MODES:
        outcomes = {way: _send(each, mode, row, zone_of) for way, each in services.items()}
        cells = "; ".join(f"{way} {each}" for way, each in outcomes.items())
        is_met = all(measured <= most for measured, most in zip(outcomes["podwright"], bound, strict=True))
        yield f"{row.title}, {mode}: {cells}; goal {row.goal}; sampling bound {bound}", is_met
    space.cluster.send("DELETE", space.url("services"))  # fewer rules are quicker to read


def _deploy(space: Space, row: Row, ways: Sequence[str]) -> dict[str, Object]:
    add_pods(space, row.servers)
    add_pods(space, row.clients, "client")
    common = {"annotations": NAMED_CLIENTS if row.is_named else {}}
    common |= {"type": "NodePort"} if row.is_node_port else {}
    services = {way: add_service(space, f"way-{at}", **common | WAYS[way]) for at, way in enumerate(ways)}
    for way, each in services.items():
        wait_for_endpoints(space, each["metadata"]["name"], sum(row.servers), hinted=way == "podwright")
    wait_for_proxies(space)
    return services


def _send(service: Object, mode: str, row: Row, zone_of: Mapping[str, str]) -> Outcome:
    if row.is_node_port:
        port = service["spec"]["ports"][0]["nodePort"]
        answers = zone_network.connect([OUTSIDE], ADDRESSES[f"{mode}-a"], port, CONNECTIONS)
        crossing = sum(zone_of[each.server] != "a" for each in answers)
    else:
        clients = [f"{mode}-{zone}" for zone, pods in zip(ZONES, row.clients, strict=True) for _ in range(pods)]
        answers = zone_network.connect(clients, service["spec"]["clusterIP"], PORT, CONNECTIONS)
        crossing = sum(zone_of[each.server] != each.client[-1] for each in answers)
    busiest = max(Counter(each.server for each in answers).values())
    return Outcome(crossing / CONNECTIONS, busiest / CONNECTIONS * len(zone_of))


if __name__ == "__main__":
    for line in compare(control_plane_binaries(DEFAULT_VERSION)):
        print(line)
