"""What many meters cost `serve`: CPU, memory, and the delay of reviews. Only the meters are simulated."""

import json
import multiprocessing
import os
import random
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from benchmarks import fixtures, simulated_meters
from benchmarks.measure import cpu_seconds, peak_mib, wait_until_idle
from tests.objects import make_service
from tests.support import metric
from tests.support.meters import OWN, install_meter, meter_token
from tests.support.reviews import connect, review
from webhook import names
from webhook.demo.binaries import DEFAULT_VERSION, control_plane_binaries
from webhook.demo.control_plane import ControlPlane
from webhook.demo.install import LocalInstall
from webhook.demo.process import wait_for
from webhook.kube.client.paths import path
from webhook.kube.objects import SERVICE_NAME, Object
from webhook.zones.meter.protocol import LONGEST_ROUND, Report, dialled_key

NAMESPACES, SERVICES, SERVERS = 50, 1000, 10
DIALLED_SERVICES, SERVERS_OF_EACH, DIRECT_DIALS = 90, 5, 50  # which makes 500 pairs on each node
PORT, TCP = 50051, 6
REVIEWS_A_SECOND, SECONDS = 100, 6 * LONGEST_ROUND


class Cost(NamedTuple):
    core: float  # the share of one
    p99: float  # of a review, in milliseconds
    mib: float


GOAL = Cost(0.15, 10, 200)  # for 1,000 nodes: more than without the meter, except for the memory


def run() -> Iterator[str]:
    is_met = True
    for nodes in map(int, os.environ.get("NODES", "1000 5000").split()):
        without, with_meters, login_seconds = _measure(nodes)
        more = Cost(with_meters.core - without.core, with_meters.p99 - without.p99, with_meters.mib)
        yield (
            f"{nodes:,} nodes of 500 pairs: {more.core:.1%} of a core more ({without.core:.1%} without); "
            f"reviews' p99 {with_meters.p99:.1f} ms against {without.p99:.1f} ms; "
            f"peak {with_meters.mib:.0f} MiB against {without.mib:.0f} MiB; all logged in after {login_seconds:.0f} s"
        )
        is_met &= nodes != 1000 or all(measured < most for measured, most in zip(more, GOAL, strict=True))
    if not is_met:
        raise SystemExit(f"with 1,000 nodes, the goals are {GOAL.core:.0%}, {GOAL.p99} ms and {GOAL.mib} MiB")


def _measure(nodes: int) -> tuple[Cost, Cost, float]:
    with ControlPlane(control_plane_binaries(DEFAULT_VERSION), [fixtures.UNTAINTED], unthrottled=True) as plane:
        install = install_meter(plane, window=3600)
        for at in range(NAMESPACES):
            plane.add_namespace(f"team-{at}", {})
        for name in "kube-controller-manager", "kube-scheduler":  # they would only take CPU from what is measured
            plane.processes.pop(name).kill()
        install.process.kill()
        fixtures.add_nodes(plane, nodes)
        with ThreadPoolExecutor(8) as pool:
            services = list(pool.map(partial(_add_service, plane, nodes), range(SERVICES)))
            tokens = list(pool.map(partial(meter_token, plane.cluster), map(fixtures.node_name, range(nodes))))
        reports = {token: _report(services, random.Random(at)).line() for at, token in enumerate(tokens)}

        _restart(install, is_metering=False)
        without = _cost(install)
        _restart(install, is_metering=True)
        began = time.monotonic()
        with _meters(plane, reports):
            accepted = partial(metric, install, "podwright_meter_logins_total", result="accepted")
            wait_for("all meters to log in", lambda: time.sleep(1) or accepted() >= nodes, 300)
            login_seconds, seen = (
                time.monotonic() - began,
                partial(metric, install, "podwright_meter_nodes", state="seen"),
            )
            wait_for("all nodes to be seen", lambda: time.sleep(1) or seen() == nodes)
            time.sleep(2 * LONGEST_ROUND)
            counted = partial(metric, install, "podwright_zone_connections_total")
            before, with_meters = counted(), _cost(install)
            if seen() < nodes or counted() - before < 0.75 * nodes * 500 * SECONDS / LONGEST_ROUND:
                raise SystemExit("the leader did not keep up with the meters")
        return without, with_meters, login_seconds


def _address(service: int, server: int) -> str:
    return f"10.{100 + server}.{service // 250}.{service % 250 + 1}"


def _add_service(plane: ControlPlane, nodes: int, at: int) -> Object:
    namespace, name = f"team-{at % NAMESPACES}", f"app-{at}"
    labels = {SERVICE_NAME: name, "endpointslice.kubernetes.io/managed-by": "endpointslice-controller.k8s.io"}
    endpoints = [
        {"addresses": [_address(at, server)], "nodeName": fixtures.node_name((at * SERVERS + server) % nodes)}
        for server in range(SERVERS)
    ]
    endpoint_slice = {"metadata": {"name": name, "labels": labels}, "addressType": "IPv4", "endpoints": endpoints}
    plane.cluster.send("POST", path("endpointslices", namespace), body=endpoint_slice | {"ports": [{"port": PORT}]})
    return plane.cluster.send("POST", path("services", namespace), body=make_service(name))


def _report(services: list[Object], rng: random.Random) -> Report:
    service, direct = defaultdict(dict), defaultdict(dict)
    chosen = rng.sample(range(SERVICES), DIALLED_SERVICES + DIRECT_DIALS)
    for at in chosen[:DIALLED_SERVICES]:
        for server in rng.sample(range(SERVERS), SERVERS_OF_EACH):
            dialled = dialled_key(services[at]["spec"]["clusterIP"], TCP, PORT)
            service[dialled][_address(at, server)] = rng.randrange(10**6), 1
    for at in chosen[DIALLED_SERVICES:]:
        address = _address(at, rng.randrange(SERVERS))
        direct[dialled_key(address, TCP, PORT)][address] = rng.randrange(10**6), 1
    return Report(service=service, direct=direct)


def _restart(install: LocalInstall, *, is_metering: bool) -> None:
    install.process.kill()
    install.plane.kubectl("delete", "-n", OWN, "--ignore-not-found", "lease/podwright", f"configmap/{names.METER}")
    config = json.loads(install.config_file.read_text())
    config["meter"]["enabled"] = is_metering
    install.config_file.write_text(json.dumps(config))
    install.process.start()
    install.wait_until_working()
    wait_for("the leader", lambda: metric(install, "podwright_leader"))
    wait_until_idle(install.process)


@contextmanager
def _meters(plane: ControlPlane, reports: dict[str, bytes]) -> Iterator[None]:
    leader = plane.cluster.get(path("configmaps", OWN, names.METER))["data"]
    meters = multiprocessing.Process(target=simulated_meters.run, args=(leader, reports), daemon=True)
    meters.start()
    try:
        yield
    finally:
        meters.kill()


def _cost(install: LocalInstall) -> Cost:
    """Each review is timed from when it was due, so a stall counts for all those that it holds up."""
    pid, connection, delays = install.process.child.pid, connect(install), []
    body = review(fixtures.pod(0), dryRun=True)
    began, cpu_before = time.monotonic(), cpu_seconds(pid)
    for at in range(REVIEWS_A_SECOND * SECONDS):
        due = began + at / REVIEWS_A_SECOND
        time.sleep(max(0, due - time.monotonic()))
        connection.request("POST", "/mutate?timeout=3s", body)
        if b'"patch"' not in connection.getresponse().read():
            raise SystemExit("a review gave no patch")
        delays.append(time.monotonic() - due)
    core = (cpu_seconds(pid) - cpu_before) / (time.monotonic() - began)
    return Cost(core, statistics.quantiles(delays, n=100)[-1] * 1000, peak_mib(pid))
