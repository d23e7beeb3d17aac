"""A cluster of 5,000 nodes: the race with OPA, memory, and the audit."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from benchmarks import fixtures, peer
from benchmarks.measure import cpu_seconds, growth, interleave, peak_mib, run_podwright
from webhook import names
from webhook.demo.binaries import DEFAULT_VERSION, control_plane_binaries
from webhook.demo.control_plane import ControlPlane
from webhook.demo.install import LocalInstall
from webhook.demo.process import wait_for
from webhook.kube.client.paths import path
from webhook.kube.objects import Object

NODES = 5000


@contextmanager
def large_cluster(*namespaces: str) -> Iterator[LocalInstall]:
    with ControlPlane(control_plane_binaries(DEFAULT_VERSION), [fixtures.UNTAINTED], unthrottled=True) as plane:
        install = LocalInstall(plane).start()
        for name in namespaces:
            plane.add_namespace(name, fixtures.OPTED_IN)
        for name in "kube-controller-manager", "kube-scheduler":  # they would only take CPU from what is measured
            plane.processes.pop(name).kill()
        fixtures.add_nodes(plane, NODES)
        yield install


def against_peer() -> Iterator[str]:
    with large_cluster(peer.NAMESPACE) as install:
        yield from peer.Race(install, NODES).run()


def run() -> Iterator[str]:
    with large_cluster("small", "large") as install:
        small, large = _backfill(install, "small", range(2000)), _backfill(install, "large", range(2000, 20000))
        yield (
            f"serve's peak memory: {small:.0f} MiB with 2,000 bound pods, {large:.0f} MiB with 20,000 "
            f"({large / small - 1:+.1%})"
        )
        install.stop()
        audit = partial(run_podwright, "audit", "--kubeconfig", install.plane.kubeconfig, "-o", "json")
        runs = interleave({"small": partial(audit, "-n", "small"), "large": partial(audit, "-A")})
        yield growth("audit of 20,000 pods against 2,000", runs)


def _bound_pod(index: int) -> Object:
    pod, owner = fixtures.pod(index, nodeName=fixtures.node_name(index % NODES)), f"set-{index // 10}"
    pod["metadata"]["ownerReferences"] = [
        {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": owner, "uid": owner, "controller": True}
    ]
    return pod


def _backfill(install: LocalInstall, namespace: str, indexes: range) -> float:
    """The worst case for memory: start, sync, label every new pod, and load gRPC for the verifier."""
    plane, pods = install.plane, path("pods", namespace)
    install.process.kill()
    fixtures.create_all(plane, pods, map(_bound_pod, indexes))
    plane.mark_running(plane.cluster.get(f"{pods}/{_bound_pod(indexes[0])['metadata']['name']}"), "127.0.0.1")
    install.process.start()
    pid = install.process.child.pid

    def done() -> bool:
        before = cpu_seconds(pid)
        time.sleep(3)
        unlabelled = plane.cluster.list(pods, {"labelSelector": f"!{names.LABELLED}"}, metadata=True)
        return cpu_seconds(pid) - before < 0.15 and next(unlabelled, None) is None

    wait_for("the backfill", done, 900)
    return peak_mib(pid)
