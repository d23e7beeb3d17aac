"""The leader with real tokens and a real API server. The meters are scripted, so that each test knows the traffic."""

import socket
from contextlib import ExitStack

import pytest

from tests.support import Space, metric
from tests.support.meters import OWN, ScriptedMeter, connect_to_leader, counts_of, dialled, install_meter, meter_token
from tests.support.routing import GUARDED, add_pods, add_service, hints_of, records, wait_for_hints, wait_until_quiet
from tests.support.services import slices
from webhook import names
from webhook.demo.install import status_page
from webhook.demo.process import wait_for
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.errors import Forbidden
from webhook.kube.client.paths import path
from webhook.zones.meter.listener import LONGEST_LOGIN, MOST_STRANGERS
from webhook.zones.meter.protocol import Login, Report, Request
from webhook.zones.rules.ceilings import UNKNOWN, read_record

LOCAL = {"a>a": 3, "b>b": 3, "c>c": 3}


@pytest.fixture(scope="module")
def install(plane):
    plane.kubectl("delete", "node", "control-plane")
    plane.add_node("broken", {names.ZONE: "eu-west-1a"})  # trouble that must make no zone unknown
    plane.cluster.merge(path("nodes", name="broken") + "/status", {"status": {"conditions": []}})
    return install_meter(plane, window=24, zones={"maxSlices": 1})


@pytest.fixture(scope="module")
def meters(install):
    with ExitStack() as stack:
        yield {zone: stack.enter_context(ScriptedMeter(install.plane.cluster, f"worker-{zone}")) for zone in "abc"}


def send(meters, *traffic, zones="abc"):
    """Each is a namespace, a Service, and the bytes to each of its pods in a round."""
    pairs = {key: to for space, each, size in traffic for key, to in dialled(each, space.pods(), size, 50).items()}
    for zone, meter in meters.items():
        meter.report = Report(service=pairs if zone in zones else {})


def deploy(install, labels=GUARDED):
    space = Space(install.plane, labels)
    add_pods(space, (3, 3, 3))
    return space, add_service(space)


def versions(space):
    return [each["metadata"]["resourceVersion"] for each in slices(space)]


def ceilings(space):
    return read_record(records(space)[0] or "")


def test_hints_follow_the_measured_traffic_through_a_change_of_leader_until_the_meters_die(install, meters):
    quiet, busy = deploy(install), deploy(install)
    space, _ = busy
    send(meters, (*quiet, 1_000), (*busy, 100_000))
    wait_for_hints(space, LOCAL)  # the one slice that may have hints
    wait_for_hints(quiet[0], {"a>": 3, "b>": 3, "c>": 3})
    wait_until_quiet(install)  # or Kubernetes writes the slice once more while the webhook is down
    before = wait_for(
        "totals with the hints", lambda: (counts := counts_of(space)) and counts.is_routed and counts.seconds
    )
    written = versions(space)

    install.process.kill()
    install.plane.kubectl("delete", "-n", OWN, "lease/podwright")
    install.process.start()
    meters["a"].wait_for_rounds(3)
    wait_for("the totals to go on", lambda: counts_of(space).seconds > before + 2)
    meters["c"].__exit__()  # it restarts, and misses a round or two
    meters["c"].__enter__().wait_for_rounds(2)
    assert versions(space) == written and hints_of(space) == LOCAL

    send(meters, (*busy, 100_000), zones="b")
    wait_for("the rise", lambda: ceilings(space)["eu-west-1b"] == 1)
    wait_for("hints for it", lambda: sum(count for hint, count in hints_of(space).items() if "b" in hint[2:]) == 6)
    page = status_page(install.metrics_port, "/metrics")[1]
    assert metric(install, "podwright_zone_bytes_total", client_zone="eu-west-1b", server_zone="eu-west-1c") > 0
    assert space.name not in page and "worker" not in page

    with ExitStack() as stack:
        for each in meters.values():
            each.__exit__()
            stack.callback(each.__enter__)
        wait_for("unknown clients", lambda: ceilings(space) == UNKNOWN, 30)
        assert metric(install, "podwright_meter_nodes", state="no-meter") == 3


def answer_to(install, line):
    with connect_to_leader(install.plane.cluster) as connection:
        connection.sendall(line)
        try:
            return connection.makefile("rb").readline()
        except OSError:
            return b""


def test_only_a_meters_own_token_is_accepted(install, meters):
    cluster, other = install.plane.cluster, Space(install.plane, {})
    other.kubectl("create", "serviceaccount", names.METER)
    unbound = install.plane.kubectl("create", "token", "-n", OWN, names.METER, f"--audience={names.METER_AUDIENCE}")
    tokens = {
        "": "has expired",
        "made-up": "has expired",
        meter_token(cluster, "worker-a", audience="https://kubernetes.default.svc"): "not for the audience",
        meter_token(cluster, "worker-a", account="default"): "not that of the ServiceAccount",
        meter_token(cluster, "worker-a", namespace=other.name): "not that of the ServiceAccount",
        unbound.stdout.strip(): "does not belong to a pod",
    }
    for token, cause in tokens.items():
        assert cause in Request.model_validate_json(answer_to(install, Login(token=token).line())).refusal
    for line in b"GET / HTTP/1.1\n", Report().line(), b"x" * (LONGEST_LOGIN + 1):
        assert answer_to(install, line) == b""


def test_a_flood_of_connections_keeps_no_meter_out(install, meters):
    leader = install.plane.cluster.get(path("configmaps", OWN, names.METER))["data"]
    token = meter_token(install.plane.cluster, "broken")
    with connect_to_leader(install.plane.cluster) as meter, ExitStack() as stack:
        address = leader["host"], int(leader["port"])
        flood = [
            stack.enter_context(socket.create_connection(address, 10, source_address=("127.0.0.2", 0)))
            for _ in range(2 * MOST_STRANGERS)
        ]
        assert flood[MOST_STRANGERS].recv(1) == b""
        meter.sendall(Login(token=token).line())
        assert not Request.model_validate_json(meter.makefile("rb").readline()).refusal


def test_a_meter_that_talks_nonsense_loses_only_its_own_connection(install, meters):
    with connect_to_leader(install.plane.cluster) as meter, meter.makefile("rb") as lines:
        meter.sendall(Login(token=meter_token(install.plane.cluster, "broken")).line())
        assert lines.readline()
        meter.sendall(b'{"service": {"10.96.0.1 6 443": {"10.0.0.1": [-5, 1]}}}\n')
        assert lines.readline() == b""
    meters["a"].wait_for_rounds(1)
    assert metric(install, "podwright_errors_total", stage="supervisor") == 0


def test_the_meters_account_may_read_one_configmap_and_nothing_else(install):
    cluster = Cluster(install.plane.kubeconfig_for(OWN, names.METER))
    assert "ca.crt" in wait_for("the leader", lambda: cluster.find(path("configmaps", OWN, names.METER)))["data"]
    others = path("endpointslices"), path("configmaps", OWN, "podwright"), "/apis/podwright.dev/v1/trafficrecords"
    for url in others:
        with pytest.raises(Forbidden):
            cluster.get(url)
