"""How much longer an unguarded Service waits for its endpoints, at Kubernetes' default request rate.

MAX_SLICES overrides `zones.maxSlices` for the restarts. It takes a list, as in 100,200.
"""

import json
import os
import random
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from statistics import median
from typing import NamedTuple

from benchmarks import fixtures
from benchmarks.measure import wait_until_idle
from benchmarks.slice_delay import flip, seconds_until_written
from tests.objects import make_service
from tests.support import Space, metric, sum_samples
from tests.support.routing import GUARDED, add_pods, install_routing
from webhook.config import Config
from webhook.demo.binaries import DEFAULT_VERSION, control_plane_binaries
from webhook.demo.control_plane import UNTHROTTLED, ControlPlane
from webhook.demo.install import LocalInstall
from webhook.demo.process import wait_for
from webhook.demo.story import add_nodes

SMALL, LARGE = (3, 3, 3), (134, 133, 133)
NAMESPACES, SERVICES, RESTARTS, MOST_AFTER_RESTART = 4, 2000, 3, 10
CHANGING_SERVICES, CHANGING_SECONDS, MOST_WHILE_CHANGING = 10, 40, 2
CONTROLLERS = "kube-controller-manager"


class Restart(NamedTuple):
    first_wait: float  # of a change that was made while the controller manager was down
    later_wait: float  # the longest of those that were made while it caught up
    writes: float  # of other slices


def run() -> Iterator[str]:
    missed = False
    for results in _after_restarts(), _while_changing():
        for line, longer, most in results:
            missed |= longer > most
            yield f"{line}; {longer:.1f} s longer, goal {most} s: {'MISSED' if longer > most else 'met'}"
    if missed:
        raise SystemExit("an unguarded Service waited too long")


@contextmanager
def _cluster() -> Iterator[ControlPlane]:
    with ControlPlane(control_plane_binaries(DEFAULT_VERSION)) as plane:
        plane.processes.pop("kube-scheduler").kill()
        add_nodes(plane)
        yield plane


def _deploy(space: Space, services: int, servers: Sequence[int]) -> None:
    """The Services share their pods."""
    add_pods(space, servers)
    made = (make_service(f"app-{at}", selector={"app": "app"}) for at in range(services))
    fixtures.create_all(space.plane, space.url("services"), made)

    def endpoints() -> int:
        time.sleep(1)
        return sum(len(each["endpoints"] or ()) for each in space.cluster.list(space.url("endpointslices")))

    wait_for("the endpoints", lambda: endpoints() == services * sum(servers), 300)


@contextmanager
def _unthrottled(plane: ControlPlane) -> Iterator[None]:
    """Only to fill the cluster, which would take minutes."""
    controllers = plane.processes[CONTROLLERS]
    default = controllers.command
    controllers.kill()
    controllers.command = [*default, *UNTHROTTLED]
    controllers.start()
    yield
    wait_until_idle(controllers)
    controllers.command = default  # from its next start


def _wait_for_states(install: LocalInstall, hinted: int, over_limit: int = 0) -> None:
    def states() -> list[float]:
        time.sleep(1)
        return [metric(install, "podwright_routed_services", state=each) for each in ("hinted", "over-limit")]

    wait_for(f"{hinted} hinted Services and {over_limit} left out", lambda: states() == [hinted, over_limit], 300)
    wait_until_idle(install.process, 0.2)
    wait_for("the writes to end", lambda: _is_quiet(install.plane), 300)


def _slice_writes(plane: ControlPlane) -> float:
    """Kubernetes' own. podwright only patches."""
    page = plane.cluster.open("GET", "/metrics", accept="text/plain").data.decode()
    requests = "\n".join(line for line in page.splitlines() if line.startswith("apiserver_request_total"))
    return sum_samples(requests, "apiserver_request_total", resource="endpointslices", verb="PUT")


def _is_quiet(plane: ControlPlane) -> bool:
    before = _slice_writes(plane)
    time.sleep(2)
    return _slice_writes(plane) == before


def _after_restarts() -> Iterator[tuple[str, float, float]]:
    with _cluster() as plane:
        # A new controller manager goes through the Services by name, so the last namespace waits longest.
        *spaces, bystander = sorted((Space(plane) for _ in range(NAMESPACES + 1)), key=lambda each: each.name)
        with _unthrottled(plane):
            _deploy(bystander, 1, SMALL)
            for space in spaces:
                _deploy(space, SERVICES // NAMESPACES, SMALL)
        install = install_routing(plane)
        without = [_restart(bystander) for _ in range(RESTARTS)]
        for max_slices in map(int, os.environ.get("MAX_SLICES", str(Config().zones.max_slices)).split(",")):
            install.process.kill()
            install.config_file.write_text(json.dumps({"zones": {"routing": True, "maxSlices": max_slices}}))
            for space in spaces:
                space.label(GUARDED)
            install.process.start()
            install.wait_until_working()
            _wait_for_states(install, min(max_slices, SERVICES), max(0, SERVICES - max_slices))
            routed = [_restart(bystander) for _ in range(RESTARTS)]
            yield from _compare_restarts(f"{SERVICES:,} labelled Services, maxSlices {max_slices}", routed, without)


def _restart(bystander: Space) -> Restart:
    plane = bystander.plane
    controllers, before = plane.processes[CONTROLLERS], _slice_writes(plane)
    controllers.kill()
    first, later = seconds_until_written(bystander, controllers.start), []
    while len(later) < 8 or max(later[-8:]) > 0.5:  # it has caught up once changes are quick again
        later.append(seconds_until_written(bystander))
        time.sleep(0.25)
        if len(later) > 200:
            raise SystemExit("the controller manager did not catch up after its restart")
    wait_for("the writes to end", lambda: _is_quiet(plane), 300)
    return Restart(first, max(later), _slice_writes(plane) - before - 1 - len(later))


def _compare_restarts(title: str, routed: list[Restart], without: list[Restart]) -> Iterator[tuple[str, float, float]]:
    (*waits, writes), (*plain_waits, plain_writes) = zip(*routed, strict=True), zip(*without, strict=True)
    title += f", {median(writes):g} slice writes after a restart against {median(plain_writes):g}"
    for when, ours, theirs in zip(("before", "just after"), waits, plain_waits, strict=True):
        line = f"{title}: a change {when} it waits {_spread(ours)} against {_spread(theirs)} without routing"
        yield line, median(ours) - median(theirs), MOST_AFTER_RESTART


def _spread(seconds: Sequence[float]) -> str:
    return f"{median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})"


def _while_changing() -> Iterator[tuple[str, float, float]]:
    with _cluster() as plane:
        busy, bystander = Space(plane), Space(plane)
        _deploy(bystander, 1, SMALL)
        _deploy(busy, CHANGING_SERVICES, LARGE)
        install = install_routing(plane)
        without, plain_rate = _waits_beside(busy, bystander)
        busy.label(GUARDED)
        _wait_for_states(install, CHANGING_SERVICES)
        routed, rate = _waits_beside(busy, bystander)
        line = (
            f"{CHANGING_SERVICES} Services of {sum(LARGE)} endpoints change every second, "
            f"{rate:.1f} slice writes a second against {plain_rate:.1f}: "
            f"{len(routed)} changes of another wait {_spread(routed)} against {_spread(without)} without routing"
        )
        yield f"{line}; at the longest", max(routed) - max(without), MOST_WHILE_CHANGING


def _waits_beside(busy: Space, bystander: Space) -> tuple[list[float], float]:
    """With the slices that Kubernetes wrote in a second. At 20, its request rate is what makes others wait."""
    before = _slice_writes(busy.plane)
    began, choose, waits = time.monotonic(), random.Random(1), []

    def keep_changing() -> None:
        for second in range(CHANGING_SECONDS):
            time.sleep(max(0, began + second - time.monotonic()))
            flip(busy, f"app-{'abc'[second // 2 % 3]}{second // 2}")  # each goes, and comes back

    with ThreadPoolExecutor() as pool:
        changing = pool.submit(keep_changing)
        while not changing.done():
            time.sleep(choose.random())  # so that it meets every moment of their second
            waits.append(seconds_until_written(bystander))
        changing.result()
    return waits, (_slice_writes(busy.plane) - before) / (time.monotonic() - began)
