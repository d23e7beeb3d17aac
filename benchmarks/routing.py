"""Where real connections go, from three zones through real kube-proxy, under each way to route them."""

import math
import os
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import zone_network
from benchmarks.zone_network import ZONES
from scripts.render_manifests import helm
from tests.support import Space, metric
from tests.support.routing import GUARDED, add_pods, add_service, install_routing
from tests.support.services import endpoints
from webhook.kube.objects import Object
from webhook.policy import names
from webhook.policy.routing.layout import Outcome
from webhook.policy.routing.settings import TOPOLOGY_MODE
from webhook.sandbox.binaries import DEFAULT_VERSION, control_plane_binaries
from webhook.sandbox.demo import add_nodes
from webhook.sandbox.install import LocalInstall
from webhook.sandbox.process import wait_for

CONNECTIONS = 15_000
STANDARD_ERRORS = 4  # the busiest of thirty servers is often two above its mean
EVEN = 1, 1, 1


class Row(NamedTuple):
    servers: tuple[int, int, int]
    clients: tuple[int, int, int]
    goal: Outcome


ROWS = (
    Row((3, 3, 2), EVEN, Outcome(0, 4 / 3)),
    Row((1, 4, 4), EVEN, Outcome(1 / 6, 3 / 2)),
    Row((5, 12, 13), EVEN, Outcome(2 / 21, 10 / 7)),
    Row((4, 4, 4), (8, 1, 1), Outcome(12 / 35, 48 / 35)),
    Row((0, 3, 3), EVEN, Outcome(1 / 3, 1)),
)
WAYS: Mapping[str, Object] = {
    "no routing": {},
    "PreferClose": {"trafficDistribution": "PreferClose"},
    "Auto": {"annotations": {TOPOLOGY_MODE: "Auto"}},
    "podwright": {"labels": GUARDED},
}


def run() -> Iterator[str]:
    if os.geteuid() or not all(map(shutil.which, ("unshare", "ip", "iptables"))):
        raise SystemExit("the part routing runs kube-proxy, which needs root, unshare, ip and iptables")
    helm(), control_plane_binaries(DEFAULT_VERSION)  # fetched now, since the namespaces have no way out
    yield from zone_network.run_in_private_network(__name__)


def compare(binaries: Path) -> Iterator[str]:
    zone_network.build()
    with zone_network.control_plane(binaries) as plane:
        add_nodes(plane)
        install = install_routing(plane)
        zone_network.start_proxies(plane)
        yield f"cross-zone share and busiest server's load, of {CONNECTIONS:,} connections each:"
        missed = False
        for row in ROWS:
            outcomes = _measure_row(install, row)
            is_met = _meets_goal(outcomes["podwright"], row)
            missed |= not is_met
            cells = "; ".join(f"{way} {_cell(each)}" for way, each in outcomes.items())
            title = f"servers {'/'.join(map(str, row.servers))}, clients {'/'.join(map(str, row.clients))}"
            yield f"  {title}: {cells}; goal {_cell(row.goal)}: {'met' if is_met else 'MISSED'}"
        if missed:
            raise SystemExit("podwright missed a goal by more than the sampling error")


def _cell(outcome: Outcome) -> str:
    return f"{outcome.cross_zone:.1%}, {outcome.busiest:.2f} x"


def _measure_row(install: LocalInstall, row: Row) -> dict[str, Outcome]:
    space, planned = Space(install.plane), _planned_services(install)
    add_pods(space, row.servers)
    named = {}
    if row.clients != EVEN:
        add_pods(space, row.clients, "client")
        named = {"annotations": {names.CLIENTS: "app=client"}}
    services = {way: add_service(space, f"way-{at}", **named | WAYS[way]) for at, way in enumerate(WAYS)}
    for each in services.values():
        wait_for("its endpoints", partial(_has_endpoints, space, each, sum(row.servers)))
    wait_for("podwright's hints", lambda: _planned_services(install) > planned)
    _wait_for_proxies(space)
    zones = {pod["status"]["podIP"]: pod["spec"]["nodeName"][-1] for pod in space.pods("app=app")}
    return {way: _send(each["spec"]["clusterIP"], zones, row) for way, each in services.items()}


def _planned_services(install: LocalInstall) -> float:
    return sum(metric(install, "podwright_routed_services", state=state) for state in ("hinted", "no-hints"))


def _has_endpoints(space: Space, service: Object, count: int) -> bool:
    return len(endpoints(space, service["metadata"]["name"])) == count


def _wait_for_proxies(space: Space) -> None:
    """A kube-proxy that knows the newest Service knows all that came before it."""
    address = add_service(space, "newest")["spec"]["clusterIP"]
    for zone in ZONES:
        wait_for(f"kube-proxy in zone {zone}", partial(zone_network.connect, zone, address, 1))


def _send(address: str, zone_of: Mapping[str, str], row: Row) -> Outcome:
    load, crossing = Counter[str](), 0
    for zone, clients in zip(ZONES, row.clients, strict=True):
        answers = zone_network.connect(zone, address, CONNECTIONS * clients // sum(row.clients))
        crossing += sum(count for server, count in answers.items() if zone_of[server] != zone)
        load += answers
    if load.total() != CONNECTIONS:
        raise SystemExit(f"only {load.total():,} of {CONNECTIONS:,} connections to {address} were answered")
    return Outcome(crossing / CONNECTIONS, max(load.values()) * len(zone_of) / CONNECTIONS)


def _meets_goal(measured: Outcome, row: Row) -> bool:
    def at_most(share: float, goal: float) -> bool:
        return share <= goal + STANDARD_ERRORS * math.sqrt(goal * (1 - goal) / CONNECTIONS)

    servers = sum(row.servers)
    return at_most(measured.cross_zone, row.goal.cross_zone) and at_most(
        measured.busiest / servers, row.goal.busiest / servers
    )


if __name__ == "__main__":
    for line in compare(control_plane_binaries(DEFAULT_VERSION)):
        print(line)
