"""Noisy tenants: `serve`'s peak memory, each time from a fresh process, and how long the others wait."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

from benchmarks import fixtures, noise
from benchmarks.fixtures import create_all
from benchmarks.measure import cpu_seconds, peak_mib, wait_until_idle
from webhook import names
from webhook.demo.binaries import DEFAULT_VERSION, control_plane_binaries
from webhook.demo.control_plane import ControlPlane
from webhook.demo.install import LocalInstall
from webhook.demo.process import wait_for
from webhook.kube.client.errors import NotFound
from webhook.kube.client.paths import path

MOST_MIB = 256
MOST_GROWTH_MIB = 32  # from 200 to 800 pending pods, which is 143 MiB more of annotations
LONGEST_WAIT = 10
NODE, ZONE = "worker", "first"


class Figure(NamedTuple):
    text: str
    within_limit: bool


def run() -> Iterator[str]:
    missed = 0
    for scenario in (
        refused_updates,
        partial(pending_pods, opted_in=False),
        partial(pending_pods, opted_in=True),
        large_pods,
        large_bodies,
    ):
        with small_cluster() as install:
            for figure in scenario(install):
                if figure.within_limit:
                    yield figure.text
                else:
                    missed += 1
                    yield f"{figure.text}: PAST THE LIMIT"
    if missed:
        raise SystemExit(f"{missed} figures are past their limit")


@contextmanager
def small_cluster() -> Iterator[LocalInstall]:
    with ControlPlane(control_plane_binaries(DEFAULT_VERSION), unthrottled=True) as plane:
        plane.processes.pop("kube-scheduler").kill()  # it would only take CPU from what is measured
        plane.add_node(NODE, {names.ZONE: ZONE})
        yield LocalInstall(plane).start()


def refused_updates(install: LocalInstall, count: int = 100) -> Iterator[Figure]:
    plane = install.plane
    noise.add_old_pods(plane, "frozen", count, NODE)
    noise.add_old_pods(plane, "second", 5, NODE)
    noise.refuse_updates(plane, "frozen")
    before = noise.refused_patches(plane)
    noise.opt_in(plane, "frozen")
    wait_for("the first refusal", lambda: noise.refused_patches(plane) > before)
    began = time.monotonic()
    noise.opt_in(plane, "second")
    wait_for("the second namespace", lambda: noise.all_in_zone(plane, "second", ZONE), 600)
    waited = time.monotonic() - began
    yield Figure(f"a namespace that opts in behind {count} refused pods: {waited:.1f} s", waited < LONGEST_WAIT)


def pending_pods(
    install: LocalInstall, *, opted_in: bool, counts: tuple[int, ...] = (200, 400, 800)
) -> Iterator[Figure]:
    plane, url = install.plane, path("pods", "pending")
    plane.add_namespace("pending", noise.OPTED_IN if opted_in else {})
    watched, listed = {}, {}
    for earlier, count in zip((0, *counts), counts, strict=False):
        pods = [noise.annotated_pod(f"pending-{each}") for each in range(earlier, count)]
        for pod in pods:
            pod["metadata"]["labels"] = {"batch": str(count)}
        create_all(plane, url, pods)
        watched[count] = _settled_peak(install)
    for count in reversed(counts):
        _restart(install)
        listed[count] = _settled_peak(install)
        fixtures.delete_pods(plane, "pending", f"batch={count}")
    title = f"pending pods with a 250 kB annotation, {'opted in' if opted_in else 'never opted in'}"
    for how, peaks in ("by watch", watched), ("listed at a restart", listed):
        sizes = ", ".join(f"{peaks[count]:.0f} MiB with {count}" for count in counts)
        growth = peaks[counts[-1]] - peaks[counts[0]]
        yield Figure(
            f"{title}, {how}: {sizes} ({growth:+.0f} MiB)", max(peaks.values()) < MOST_MIB and growth < MOST_GROWTH_MIB
        )


def large_pods(install: LocalInstall, count: int = 100) -> Iterator[Figure]:
    plane = install.plane

    def create() -> None:
        create_all(plane, path("pods", "large"), (noise.large_pod(f"large-{each}", NODE) for each in range(count)))

    def once_labelled(how: str, zone: str) -> Figure:
        wait_for("the large pods' labels", lambda: noise.all_in_zone(plane, "large", zone), 600)
        peak = _settled_peak(install)
        return Figure(f"{count} bound pods with 1.2 MB specs, {how}: {peak:.0f} MiB", peak < MOST_MIB)

    plane.add_namespace("large", {})
    create()
    noise.opt_in(plane, "large")
    yield once_labelled("opting in", ZONE)

    install.process.kill()
    noise.move_node(plane, NODE, "second")  # so that every pod needs a patch again
    _start(install)
    yield once_labelled("listed at a restart", "second")

    fixtures.delete_pods(plane, "large")
    _restart(install)
    create()
    yield once_labelled("by watch", "second")


def large_bodies(install: LocalInstall, count: int = 45) -> Iterator[Figure]:
    install.plane.add_namespace("shop", noise.OPTED_IN)
    padded = {padding: noise.padded_review("shop", padding) for padding in noise.PADDINGS}
    yield _under_load(install, f"{count} unfinished 8 MB bodies", count, [])
    for padding, body in padded.items():
        yield _under_load(install, f"an 8 MiB review padded with {padding}", 0, [body])
    yield _under_load(install, "the unfinished bodies and all padded reviews at once", count, list(padded.values()))


def _under_load(install: LocalInstall, title: str, unfinished: int, reviews: list[bytes]) -> Figure:
    def answer(body: bytes) -> str:
        try:
            return str(noise.post(install, body)[0])
        except OSError:
            return "hung up"

    _restart(install)
    pid = install.process.child.pid
    before = cpu_seconds(pid)
    with noise.ordinary_pods(install.plane, "shop") as patched, noise.unfinished_bodies(install, unfinished):
        with ThreadPoolExecutor(len(noise.PADDINGS)) as pool:
            answers = list(pool.map(answer, reviews))
        time.sleep(1)  # for ordinary pods to meet the full load
    peak = _settled_peak(install)
    text = f"{title}: {peak:.0f} MiB, {cpu_seconds(pid) - before:.1f} s of CPU"
    if answers:
        text += f" (answers: {', '.join(answers)})"
    return Figure(f"{text}; {sum(patched)} of {len(patched)} ordinary pods patched", peak < MOST_MIB and all(patched))


def _restart(install: LocalInstall) -> None:
    install.process.kill()
    _start(install)


def _start(install: LocalInstall) -> None:
    with suppress(NotFound):  # the new process leads at once, rather than when the Lease expires
        install.plane.cluster.send("DELETE", path("leases", names.INSTALL_NAMESPACE, names.INSTALL_NAME))
    install.process.start()
    install.wait_until_working()


def _settled_peak(install: LocalInstall) -> float:
    wait_until_idle(install.process)
    return peak_mib(install.process.child.pid)
