"""What podwright costs a real scheduler, and how soon labels arrive."""

import itertools
import queue
import statistics
import threading
import time
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from benchmarks import fixtures
from benchmarks.measure import cpu_seconds, interleave, ratio
from webhook.cluster.paths import path
from webhook.cluster.watch import Watch
from webhook.policy import names
from webhook.policy.objects import Object, annotations_of, labels_of
from webhook.sandbox.binaries import DEFAULT_VERSION, control_plane_binaries
from webhook.sandbox.control_plane import ControlPlane
from webhook.sandbox.install import LocalInstall
from webhook.sandbox.process import wait_for

PODS, NODES, STEADY_RATE = 1000, 100, 50
SERVERS = {"1.34": [], "1.34 with Binding labels": ["--feature-gates=PodTopologyLabelsAdmission=true"]}
_namespaces = (f"round-{index}" for index in itertools.count())


class Round(NamedTuple):
    seconds: float
    without_zone: int
    label_delays: list[float]
    cpu: dict[str, float]


def run() -> Iterator[str]:
    for title, flags in SERVERS.items():
        with ControlPlane(control_plane_binaries(DEFAULT_VERSION), [fixtures.UNTAINTED, *flags]) as plane:
            fixtures.add_nodes(plane, NODES)
            _round(plane, webhook=False)  # warms the control plane up
            rounds = interleave(
                {"with": partial(_round, plane, webhook=True), "without": partial(_round, plane, webhook=False)}
            )
            ours, bare = ([each.seconds for each in rounds[side]] for side in ("with", "without"))
            missing = sum(each.without_zone for each in rounds["with"])
            yield (
                f"Create and bind {PODS:,} pods on {title}: {ratio(ours, bare)} no webhook; {missing} bound "
                "without their zone"
            )
            for side, results in rounds.items():
                cpu = ", ".join(
                    f"{name} {statistics.median(each.cpu[name] for each in results):.1f}" for name in results[0].cpu
                )
                yield f"  {side}: {statistics.median(each.seconds for each in results):.1f} s; CPU seconds: {cpu}"
            if not flags:
                delays = _round(plane, webhook=True, rate=STEADY_RATE).label_delays
                p99 = statistics.quantiles(delays, n=100)[98]
                yield (
                    f"Bind to label at {STEADY_RATE} pods a second: p99 {p99:.3f} s, median "
                    f"{statistics.median(delays):.3f} s"
                )


def _round(plane: ControlPlane, *, webhook: bool, rate: int = 0) -> Round:
    cluster, namespace = plane.cluster, next(_namespaces)
    url, lease = path("pods", namespace), path("leases", names.INSTALL_NAMESPACE, names.INSTALL_NAME)
    plane.add_namespace(namespace, {names.ENABLED: "true"})
    install = LocalInstall(plane) if webhook else None
    if install:
        wait_for("a leader", lambda: cluster.find(lease))
    events: queue.Queue[tuple[float, Object]] = queue.Queue()
    version, stop = cluster.get(url)["metadata"]["resourceVersion"], threading.Event()
    Watch(
        cluster,
        url,
        {"fieldSelector": "spec.nodeName!="},
        lambda: version,
        lambda _, pod: events.put((time.monotonic(), pod)),
        metadata=True,
    ).start(stop)
    time.sleep(2)

    pids = {
        name.partition("-")[0] if name.startswith("serve") else name: process.child.pid
        for name, process in plane.processes.items()
    }
    cpu, began = {name: cpu_seconds(pid) for name, pid in pids.items()}, time.monotonic()
    if rate:
        for index in range(PODS):
            time.sleep(max(0, began + index / rate - time.monotonic()))
            cluster.send("POST", url, body=fixtures.pod(index))
    else:
        fixtures.create_all(plane, url, map(fixtures.pod, range(PODS)))
    bound: dict[str, float] = {}
    labelled: dict[str, float] = {}
    without_zone = 0
    while len(labelled if webhook else bound) < PODS:
        when, pod = events.get(timeout=60)
        if (name := pod["metadata"]["name"]) not in bound:
            bound[name] = when
            without_zone += names.ZONE not in annotations_of(pod)
        if names.LABELLED in labels_of(pod):
            labelled.setdefault(name, when)
    cpu = {name: cpu_seconds(pid) - cpu[name] for name, pid in pids.items()}

    stop.set()
    if install:
        install.stop()
        cluster.send("DELETE", lease)
        plane.kubectl("delete", "mutatingwebhookconfiguration,validatingadmissionpolicybinding", names.INSTALL_NAME)
    cluster.open("DELETE", url, {"gracePeriodSeconds": 0}, timeout=120).drain_conn()
    return Round(
        max(bound.values()) - began, without_zone, [when - bound[name] for name, when in labelled.items()], cpu
    )
