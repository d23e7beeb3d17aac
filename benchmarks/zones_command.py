"""How the CPU time of `zones -A` grows with the number of nodes."""

import subprocess
from collections.abc import Iterator
from functools import partial
from statistics import median

from benchmarks import fixtures
from benchmarks.measure import ROUNDS, command_cpu_seconds, ratio
from tests.objects import make_service
from tests.support import Space
from webhook.demo.process import podwright_command
from webhook.kube.client.paths import path
from webhook.kube.objects import SERVICE_NAME, Object, labels_of
from webhook.names import ZONE

FEW_NODES, SERVICES, ENDPOINTS = 100, 1000, 6


def as_nodes_are_added(space: Space, nodes: int) -> Iterator[str]:
    """The nodes stay, and the Services go. One cluster cannot have both sizes, so the sizes do not take turns."""
    plane = space.plane
    fixtures.add_nodes(plane, FEW_NODES)
    services = (make_service(f"app-{index}", selector=None) for index in range(SERVICES))
    fixtures.create_all(plane, space.url("services"), services)
    fixtures.create_all(plane, space.url("endpointslices"), map(_slice, range(SERVICES)))
    small = _rounds(space)
    fixtures.create_all(plane, path("nodes"), map(fixtures.node, range(FEW_NODES, nodes)))
    large = _rounds(space)
    yield (
        f"zones -A with {SERVICES:,} Services, {nodes:,} nodes against {FEW_NODES}: "
        f"{ratio(large, small)}; {median(large):.1f} s of CPU against {median(small):.1f} s"
    )
    for resource in "endpointslices", "services":
        plane.cluster.send("DELETE", space.url(resource), timeout=120)


def _slice(index: int) -> Object:
    hosts = [fixtures.node((index + each) % FEW_NODES) for each in range(ENDPOINTS)]
    endpoints = [
        {
            "addresses": [f"10.{each}.{index // 250}.{index % 250 + 1}"],
            "conditions": {"ready": True},
            "nodeName": host["metadata"]["name"],
            "zone": labels_of(host)[ZONE],
        }
        for each, host in enumerate(hosts)
    ]
    metadata = {"name": f"app-{index}", "labels": {SERVICE_NAME: f"app-{index}"}}
    return {"metadata": metadata, "addressType": "IPv4", "endpoints": endpoints}


def _rounds(space: Space) -> list[float]:
    command = [*podwright_command(), "zones", "-A", "--kubeconfig", str(space.plane.kubeconfig)]
    run = partial(subprocess.run, command, stdout=subprocess.DEVNULL, check=True)
    return [command_cpu_seconds(run) for _ in range(ROUNDS)]
