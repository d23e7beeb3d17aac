"""What podwright costs a real scheduler, and how soon labels arrive."""

import itertools
import queue
import statistics
import time
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from benchmarks import fixtures
from benchmarks.measure import cpu_seconds, interleave, ratio
from webhook import names
from webhook.demo.control_plane import ControlPlane
from webhook.kube.client.paths import path
from webhook.kube.objects import Object, annotations_of, labels_of
from webhook.kube.supervisor import Supervisor
from webhook.kube.watch import Watch

PODS, STEADY_RATE = 1000, 50
_namespaces = (f"round-{index}" for index in itertools.count())


class Round(NamedTuple):
    seconds: float
    without_zone: int
    label_delays: list[float]
    serve_cpu: float


def run() -> Iterator[str]:
    with fixtures.scheduling_cluster() as plane:
        _round(plane)  # warms the control plane up
        yield from _compare("unthrottled", plane)
        steady = _round_with_podwright(plane, STEADY_RATE)
        p99, median = statistics.quantiles(steady.label_delays, n=100)[98], statistics.median(steady.label_delays)
        yield f"At {STEADY_RATE} pods a second, bind to label: p99 {p99:.3f} s, median {median:.3f} s"
        yield f"  serve's CPU for each pod: {1000 * steady.serve_cpu / PODS:.1f} ms"
        scheduler = plane.processes["kube-scheduler"]
        scheduler.kill()
        scheduler.command = [part for part in scheduler.command if not str(part).startswith("--kube-api-")]
        scheduler.start()
        yield from _compare("at the scheduler's default rate limit", plane)


def _compare(title: str, plane: ControlPlane) -> Iterator[str]:
    rounds = interleave({"with": partial(_round_with_podwright, plane), "without": partial(_round, plane)})
    ours, theirs = ([each.seconds for each in rounds[side]] for side in ("with", "without"))
    yield (
        f"Create and bind {PODS:,} pods, {title}: {ratio(ours, theirs)} no webhook; "
        f"{statistics.median(ours):.1f} s against {statistics.median(theirs):.1f} s; "
        f"{sum(each.without_zone for each in rounds['with'])} bound without their zone"
    )


def _round_with_podwright(plane: ControlPlane, rate: int = 0) -> Round:
    with fixtures.installed(plane) as install:
        return _round(plane, rate, install.process.child.pid)


def _round(plane: ControlPlane, rate: int = 0, serve: int | None = None) -> Round:
    cluster, namespace = plane.cluster, next(_namespaces)
    url = path("pods", namespace)
    plane.add_namespace(namespace, fixtures.OPTED_IN)
    events: queue.Queue[tuple[float, Object]] = queue.Queue()
    version = cluster.get(url)["metadata"]["resourceVersion"]
    watch = Watch(
        cluster,
        url,
        {"fieldSelector": "spec.nodeName!="},
        lambda: version,
        lambda _, pod: events.put((time.monotonic(), pod)),
        wants_metadata=lambda: True,
    )
    supervisor = Supervisor([watch])
    supervisor.start()
    time.sleep(1)

    cpu_before, began = cpu_seconds(serve) if serve else 0, time.monotonic()
    if rate:
        for index in range(PODS):
            time.sleep(max(0, began + index / rate - time.monotonic()))
            cluster.send("POST", url, body=fixtures.pod(index))
    else:
        fixtures.create_all(plane, url, map(fixtures.pod, range(PODS)))
    bound: dict[str, float] = {}
    labelled: dict[str, float] = {}
    without_zone = 0
    while len(labelled if serve else bound) < PODS:
        when, pod = events.get(timeout=60)
        if (name := pod["metadata"]["name"]) not in bound:
            bound[name] = when
            without_zone += names.ZONE not in annotations_of(pod)
        if names.LABELLED in labels_of(pod):
            labelled.setdefault(name, when)
    serve_cpu = cpu_seconds(serve) - cpu_before if serve else 0

    supervisor.stop()
    fixtures.delete_pods(plane, namespace)
    delays = [when - bound[name] for name, when in labelled.items()]
    return Round(max(bound.values()) - began, without_zone, delays, serve_cpu)
