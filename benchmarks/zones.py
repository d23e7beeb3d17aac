"""Even scale-down over a seeded history, what nodes cost `zones`, and the memory that per-zone Services take."""

import json
import random
from collections.abc import Iterator

from benchmarks import fixtures, scale_down, zones_command
from benchmarks.measure import peak_mib
from scripts.render_manifests import template
from tests.objects import make_service
from tests.support import Space, metric
from webhook import names
from webhook.demo.binaries import DEFAULT_VERSION, control_plane_binaries
from webhook.demo.control_plane import ControlPlane
from webhook.demo.install import LocalInstall
from webhook.demo.process import wait_for
from webhook.kube.client.paths import path

STEPS, NODES, SERVICES, MEMORY_LIMIT = 24, 5000, 500, 150
CONFIG = json.dumps({"zones": {"services": True}})


def run() -> Iterator[str]:
    with ControlPlane(control_plane_binaries(DEFAULT_VERSION), [fixtures.UNTAINTED], unthrottled=True) as plane:
        install = LocalInstall(plane, CONFIG, template("--set-json", f"config={CONFIG}").stdout).start()
        scale_down.add_uneven_zones(plane)
        for balanced in False, True:
            yield _history(install, balanced)
        plane.kubectl("delete", "nodes", "--all")
        surveyed, split = Space(plane), Space(plane)
        plane.processes.pop("kube-scheduler").kill()
        install.process.kill()
        yield from zones_command.as_nodes_are_added(surveyed, NODES)
        yield _memory(install, split)


def _history(install: LocalInstall, balanced: bool) -> str:
    space, choose, replicas = Space(install.plane), random.Random(1), 12
    scale_down.deploy(space, replicas, balanced=balanced)
    skews, pods = [], set()
    counts = scale_down.settle(space, replicas)
    for step in range(STEPS):
        pods |= {pod["metadata"]["uid"] for pod in space.pods()}
        if step % 6 == 5:
            change = {"spec": {"template": {"metadata": {"annotations": {"step": str(step)}}}}}
            space.cluster.merge(space.url("deployments", "app"), change)
            counts = scale_down.settle(space, replicas)
        else:
            counts = scale_down.scale(space, replicas := choose.randint(3, 24))
        skews.append(max(counts) - min(counts))
    pods |= {pod["metadata"]["uid"] for pod in space.pods()}
    writes = metric(install, "podwright_deletion_cost_writes_total")
    space.kubectl("delete", "deployment", "app", "--cascade=foreground")
    return (
        f"{STEPS} scalings and rollouts {'with' if balanced else 'without'} the annotation: worst skew {max(skews)}, "
        f"above 1 after {sum(skew > 1 for skew in skews)} steps; {writes / len(pods):.2f} writes per pod"
    )


def _memory(install: LocalInstall, space: Space) -> str:
    plane = install.plane
    parents = [make_service(f"app-{index}") for index in range(SERVICES)]
    for each in parents:
        each["metadata"]["annotations"] = {names.PER_ZONE: "fallback"}
    fixtures.create_all(plane, space.url("services"), parents)
    install.process.start()
    install.wait_until_working()

    def count(resource: str) -> int:
        return sum(1 for _ in plane.cluster.list(path(resource, space.name), metadata=True))

    wait_for("the Services", lambda: count("services") == 4 * SERVICES, 600)
    wait_for("their slices", lambda: count("endpointslices") >= 4 * SERVICES, 300)
    peak = peak_mib(install.process.child.pid)
    if peak > MEMORY_LIMIT:
        raise SystemExit(f"serve took {peak:.0f} MiB")
    return f"serve's peak memory with {NODES:,} nodes and {SERVICES} Services that are split by zone: {peak:.0f} MiB"
