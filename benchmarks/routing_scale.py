"""What zone routing costs podwright and the control plane, and how quickly it follows a change."""

import copy
import http.client
import math
import random
import signal
import ssl
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import orjson

from benchmarks import fixtures
from benchmarks.measure import ROUNDS, cpu_seconds, interleave, peak_mib, ratio, wait_until_idle
from benchmarks.routing_rows import EVEN, NAMED_CLIENTS
from benchmarks.slice_delay import flip, seconds_until_written
from tests.objects import make_service
from tests.support import Space, metric
from tests.support.routing import add_pods, add_service, guarded_space, install_routing, layout_of
from tests.support.services import endpoints, set_ready, slices
from webhook import names
from webhook.config import Config
from webhook.demo.binaries import DEFAULT_VERSION, control_plane_binaries
from webhook.demo.control_plane import ControlPlane
from webhook.demo.install import LocalInstall
from webhook.demo.process import wait_for
from webhook.demo.story import ZONES, add_nodes
from webhook.kube.client.paths import path
from webhook.kube.objects import Object
from webhook.zones.rules.ceilings import UNKNOWN, Ceilings, write_record
from webhook.zones.rules.layout import Counts, Limit, Routes, counts_of, without_hints
from webhook.zones.rules.lending import lend
from webhook.zones.rules.settings import FEWEST_SERVERS

SHORT_IN_C = (3, 3, 2)  # so that the hints must change when the first zone loses its clients
SMALL, LARGE = (1, 4, 4), (16, 42, 42)
REVIEWS, SHARING, BURST, REST_SECONDS = 200, 20, 50, 30
NODES, SERVICES, MEMORY_LIMIT = 5000, 1000, 150


def run() -> Iterator[str]:
    yield from _in_small_cluster()
    yield from _in_large_cluster()


@contextmanager
def _cluster() -> Iterator[ControlPlane]:
    with ControlPlane(control_plane_binaries(DEFAULT_VERSION), [fixtures.UNTAINTED], unthrottled=True) as plane:
        plane.processes.pop("kube-scheduler").kill()
        add_nodes(plane)
        yield plane


def _in_small_cluster() -> Iterator[str]:
    with _cluster() as plane:
        install = install_routing(plane)
        yield _review_cpu(install)
        wait_for("its Service to be counted", lambda: _hinted_services(install))
        for servers in SMALL, LARGE:
            yield _api_server_cpu(install, servers)
        yield _hung_webhook(install)


def _in_large_cluster() -> Iterator[str]:
    """The worst case for memory: podwright starts, lists everything, and must write every slice."""
    with _cluster() as plane:
        _grow(plane)
        install = install_routing(plane, zones={"routing": True, "maxSlices": 2 * SERVICES})
        wait_for("the hints", lambda: time.sleep(1) or _hinted_services(install) == SERVICES, 600)
        wait_until_idle(plane.processes["kube-controller-manager"])
        yield _at_rest(install)
        yield from _reactions(plane)
        peak = peak_mib(install.process.child.pid)
        yield f"serve's peak memory with {NODES:,} nodes and {SERVICES:,} guarded Services: {peak:.0f} MiB"
        if peak > MEMORY_LIMIT:
            raise SystemExit(f"that is over {MEMORY_LIMIT} MiB")


def _deploy(space: Space, servers: tuple[int, ...], **service: Object) -> Space:
    add_pods(space, servers)
    add_service(space, **service)
    wait_for("the endpoints", lambda: len(endpoints(space)) == sum(servers))
    return space


def _wait_for_right_hints(space: Space, servers: tuple[int, ...], ceilings: Ceilings = UNKNOWN) -> None:
    """Any that are as good as the rule's own, since the choice among those depends on the hints before."""
    unhinted = without_hints(dict(zip("abc", servers, strict=True)))
    limit = Limit(Config().zones.max_load, FEWEST_SERVERS)
    least = Routes(lend(unhinted, ceilings, limit), ceilings).mean_crossing()

    def are_right() -> bool:
        layout = layout_of(space)
        if counts_of(layout) != counts_of(unhinted) or not all(map(all, layout.values())):
            return False
        routes = Routes(layout, ceilings)
        return routes.keep(limit) and math.isclose(routes.mean_crossing(), least, abs_tol=1e-6)

    wait_for("the hints", are_right)


def _deploy_with_clients(space: Space, servers: tuple[int, ...]) -> Space:
    add_pods(space, EVEN, "client")
    _deploy(space, servers, annotations=NAMED_CLIENTS)
    _wait_for_right_hints(space, servers, _shares(dict.fromkeys("abc", 1)))
    return space


def _shares(clients: Counts) -> Ceilings:
    return {zone: count / sum(clients.values()) for zone, count in clients.items()}


def _review_cpu(install: LocalInstall) -> str:
    space = _deploy_with_clients(guarded_space(install.plane), LARGE)
    stored, choose = (
        space.cluster.get(space.url("endpointslices", slices(space)[0]["metadata"]["name"])),
        random.Random(1),
    )
    context = ssl.create_default_context(cafile=install.directory / "ca.crt")
    connection = http.client.HTTPSConnection("127.0.0.1", install.port, context=context, timeout=10)

    def measure(clients: Callable[[], int]) -> float:
        bodies = [_review(stored, {zone: clients() for zone in ZONES}) for _ in range(REVIEWS)]
        before = cpu_seconds(install.process.child.pid)
        for body in bodies:
            connection.request("POST", "/mutate", body, {"Content-Type": "application/json"})
            if "patch" not in orjson.loads(connection.getresponse().read())["response"]:
                raise SystemExit("a review of a slice wrote no hints")
        return 1000 * (cpu_seconds(install.process.child.pid) - before) / REVIEWS

    sides = {"known": partial(measure, lambda: 1), "new": partial(measure, partial(choose.randint, 1, 1000))}
    known, new = map(statistics.median, interleave(sides).values())
    return f"serve's CPU for a slice of {sum(LARGE)} endpoints: {known:.1f} ms; {new:.1f} ms if the layout is new to it"


def _review(stored: Object, clients: Counts) -> bytes:
    """Kubernetes writes the slice without our hints, so every endpoint needs a patch."""
    written = copy.deepcopy(stored)
    written["metadata"]["annotations"][names.CLIENTS_RECORD] = write_record(_shares(clients))
    for each in written["endpoints"]:
        del each["hints"]
    request = {"uid": "1", "resource": {"resource": "endpointslices"}, "operation": "UPDATE"}
    request |= {"namespace": stored["metadata"]["namespace"], "object": written, "oldObject": stored}
    return orjson.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})


def _api_server_cpu(install: LocalInstall, servers: tuple[int, ...]) -> str:
    """Many Services share the pods, so that one pod's change is enough work to measure."""
    plane, hinted = install.plane, _hinted_services(install)
    guarded, plain = (_add_services(space, SHARING, servers) for space in (guarded_space(plane), Space(plane)))
    wait_for("their hints", lambda: _hinted_services(install) == hinted + SHARING)
    pid = plane.processes["kube-apiserver"].child.pid

    def measure(space: Space) -> float:
        before = cpu_seconds(pid)
        for ready in False, True:
            set_ready(space, "app-c0", ready)
            time.sleep(2)  # Kubernetes may write a guarded slice once more, a second later
        return 1000 * (cpu_seconds(pid) - before) / (2 * SHARING)

    wait_until_idle(plane.processes["kube-apiserver"], 0.1)
    ours, theirs = interleave({"guarded": partial(measure, guarded), "plain": partial(measure, plain)}).values()
    times = f"{statistics.median(ours):.1f} ms against {statistics.median(theirs):.1f} ms"
    return f"API server CPU to change one of {sum(servers)} endpoints: {ratio(ours, theirs)} unguarded; {times}"


def _hinted_services(install: LocalInstall) -> float:
    return metric(install, "podwright_routed_services", state="hinted")


def _add_services(space: Space, count: int, servers: tuple[int, ...] = SMALL) -> Space:
    add_pods(space, servers)
    services = (make_service(f"app-{at}", selector={"app": "app"}) for at in range(count))
    fixtures.create_all(space.plane, space.url("services"), services)
    return space


def _hung_webhook(install: LocalInstall) -> str:
    hinted = _hinted_services(install)
    busy, bystander = _add_services(guarded_space(install.plane), BURST), _deploy(Space(install.plane), SMALL)
    wait_for("their hints", lambda: _hinted_services(install) == hinted + BURST)

    def delay() -> float:
        time.sleep(2)  # for the last round's writes
        flip(busy)
        return seconds_until_written(bystander)

    install.process.child.send_signal(signal.SIGSTOP)
    hung = statistics.median(delay() for _ in range(3))
    return f"with the webhook hung, another Service's endpoints wait {hung:.1f} s behind {BURST} guarded Services"


def _grow(plane: ControlPlane) -> None:
    url = _add_services(guarded_space(plane), SERVICES).url("endpointslices")
    wait_for(
        "their slices", lambda: time.sleep(1) or len(list(plane.cluster.list(url, metadata=True))) >= SERVICES, 300
    )
    controllers = plane.processes["kube-controller-manager"]
    controllers.kill()  # it would go through all the nodes for each new one
    fixtures.add_nodes(plane, NODES)
    controllers.start()


def _at_rest(install: LocalInstall) -> str:
    def versions() -> set[str]:
        found = install.plane.cluster.list(path("endpointslices"), metadata=True)
        return {each["metadata"]["resourceVersion"] for each in found}

    before, writes = versions(), metric(install, "podwright_routing_writes_total")
    time.sleep(REST_SECONDS)
    writes = metric(install, "podwright_routing_writes_total") - writes
    return f"in {REST_SECONDS} s at rest: {len(versions() - before)} slices changed, {writes:g} patches by podwright"


def _reactions(plane: ControlPlane) -> Iterator[str]:
    one_slice = _deploy(guarded_space(plane), (2, 4, 4))
    _wait_for_right_hints(one_slice, (2, 4, 4))
    yield _reaction("a server", partial(_change_server, one_slice, (2, 4, 4)))

    two_slices = _deploy(guarded_space(plane), (0, 50, 50))
    add_pods(two_slices, [10])  # these go into a second slice, and borrow from the first
    _wait_for_right_hints(two_slices, (10, 50, 50))
    yield _reaction("a server in another slice", partial(_change_server, two_slices, (10, 50, 50)))

    called = _deploy_with_clients(guarded_space(plane), SHORT_IN_C)
    yield _reaction("a client", partial(_change_client, called))


def _change_server(space: Space, servers: tuple[int, int, int], present: bool) -> None:
    set_ready(space, "app-a0", present)
    _wait_for_right_hints(space, (servers[0] - (not present), *servers[1:]))


def _change_client(space: Space, present: bool) -> None:
    space.cluster.merge(
        space.url("pods", "client-a0"), {"metadata": {"labels": {"app": "client" if present else None}}}
    )
    _wait_for_right_hints(space, SHORT_IN_C, _shares({"a": int(present), "b": 1, "c": 1}))


def _reaction(what: str, change_and_wait: Callable[[bool], None]) -> str:
    seconds = []
    for present in (False, True) * ROUNDS:
        time.sleep(0.5)
        began = time.monotonic()
        change_and_wait(present)
        seconds.append(time.monotonic() - began)
    return f"from a change of {what} to right hints: {statistics.median(seconds):.2f} s, at most {max(seconds):.2f} s"
