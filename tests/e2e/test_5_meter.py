"""The meter from the chart, on the real kubelet and behind real kube-proxy. It leaves podwright uninstalled."""

import re

import pytest

from scripts.render_manifests import MANIFESTS
from tests.e2e.node import shell
from tests.e2e.release import OWN, python_pod
from tests.objects import make_service
from tests.support.meters import counts_of
from webhook import names
from webhook.demo.process import wait_for
from webhook.kube.client.paths import path
from webhook.kube.objects import is_ready
from webhook.zones.rules.measured import Route

NET_ADMIN = f"{1 << 12:016x}"
UP, DOWN = 4_000_000, 6_000_000

SERVER = f"""
import socket
listener = socket.create_server(("", 50051))
while True:
    with listener.accept()[0] as connection:
        connection.makefile("rb").read({UP})
        connection.sendall(bytes({DOWN}))
"""
CLIENT = f"""
import socket, sys
with socket.create_connection((sys.argv[1], 50051), timeout=20) as connection:
    connection.sendall(bytes({UP}))
    assert len(connection.makefile("rb").read()) == {DOWN}
"""


def table():
    """Its handle, which no later table gets, or None."""
    found = re.search(r"table inet podwright \{ # handle (\d+)", shell("nft", "--handle", "list", "ruleset", "inet"))
    return found and found[1]


def test_the_meter_counts_with_one_capability_and_leaves_nothing(release, space):
    release.kubectl("label", "namespace", OWN, "pod-security.kubernetes.io/enforce=privileged", "--overwrite")
    server = python_pod("app", SERVER)
    server["metadata"]["labels"] = {"app": "app"}
    space.create(server)
    space.create(python_pod("client", "import signal; signal.pause()"))
    address = space.create(make_service())["spec"]["clusterIP"]
    values = "--set=meter.enabled=true,meter.windowSeconds=24,replicas=1,drainSeconds=0"  # the last three save time
    release.helm("upgrade", "podwright", MANIFESTS / "chart", "--reuse-values", values)
    release.settle(replicas=1)

    [meter] = release.pods(names.METER)
    status = release.kubectl("exec", meter["metadata"]["name"], "--", "cat", "/proc/1/status").stdout
    granted = dict(line.split(":\t", 1) for line in status.splitlines())
    assert [granted[each] for each in ("CapEff", "CapBnd", "NoNewPrivs", "Seccomp")] == [NET_ADMIN, NET_ADMIN, "1", "2"]

    space.wait_for_pods(2, is_ready)
    wait_for("a whole round", lambda: (counts := counts_of(space)) and counts.seconds)
    space.kubectl("exec", "client", "--", "python3", "-c", CLIENT, address)

    def counted():
        flows = counts_of(space).flows
        return sum(each.bytes for each in flows) >= UP + DOWN and flows

    flows = wait_for("the traffic in the record", counted, 30)
    assert sum(each.bytes for each in flows) == pytest.approx(UP + DOWN, rel=0.03)
    assert (sum(each.connections for each in flows), {each.route for each in flows}) == (1, {Route.SERVICE})

    diagnosis = space.podwright("doctor").stdout
    assert re.search(r"(?m)^ok +meter", diagnosis) and "every replica has the stored config" in diagnosis, diagnosis

    # The kubelet soon starts another meter, which would have found a table that outlived this one.
    killed_table, [container] = table(), meter["status"]["containerStatuses"]
    assert killed_table and container["restartCount"] == 0
    shell("ctr", "-n", "k8s.io", "task", "kill", "--signal=KILL", container["containerID"].rpartition("/")[2])
    wait_for("the table to go", lambda: table() != killed_table, 10)
    wait_for("the next meter's table", table)

    release.helm("uninstall", "podwright", "--wait")
    wait_for("the meter to end", lambda: not list(release.cluster.list(path("pods", OWN))), 20)
    assert table() is None
    assert names.TRAFFIC_RECORDS not in release.kubectl("get", "crd").stdout
