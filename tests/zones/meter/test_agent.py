"""`podwright meter`, against the real kernel."""

import signal
import subprocess
from socket import SOCK_DGRAM

import pytest

from scripts.render_manifests import helm
from tests.support import Space, podwright
from tests.support.meters import ONLY_NET_ADMIN, OWN, counts_of, install_meter, meter_token
from tests.support.networks import PORT, SERVER, SERVICE, Node, in_own_network
from tests.support.routing import add_service
from webhook import names
from webhook.demo.binaries import control_plane_binaries
from webhook.demo.control_plane import ControlPlane
from webhook.demo.process import podwright_command, wait_for
from webhook.zones.meter import counters
from webhook.zones.meter.agent import Meter
from webhook.zones.meter.protocol import Report, Request

TRACKING = "table inet firewall { chain output { type filter hook output priority 0; ct state new accept; }; }"


def reporter(node, version=4):
    """Gives a function that runs one round. The datagram stands for the meter's connection to the leader."""
    node.new_socket(node.host, kind=SOCK_DGRAM).sendto(b"?", (SERVER[4], PORT))
    meter, request = Meter(None, OWN, None), Request(probe=(SERVICE[version], 443))
    return lambda: meter._report(request)


@in_own_network
def test_a_node_without_connection_tracking_gets_no_table():
    node = Node()
    assert reporter(node)() == Report(is_bypassed=True)
    assert not node.has_table()


@in_own_network
def test_a_node_is_bypassed_for_as_long_as_netfilter_translates_no_service():
    node = Node()
    node.nftables.change(TRACKING)
    report = reporter(node)
    assert report().is_bypassed and report().is_bypassed and node.has_table()
    node.add_service(SERVICE[4], SERVER[4])
    assert not report().is_bypassed


@pytest.mark.parametrize("version", [4, 6])
@in_own_network
def test_a_healthy_node_is_never_bypassed_even_as_the_probe_expires(version):
    counters.IDLE_SECONDS = 1
    node, reports = Node(), []
    for each in 4, 6:
        node.add_service(SERVICE[each], SERVER[each])
    report = reporter(node, version)  # nothing listens at the probe's port, which must not matter

    def has_probed_again():
        reports.append(report())
        return (
            sum(opened for each in reports for answers in each.service.values() for _, opened in answers.values()) > 1
        )

    wait_for("a second probe", has_probed_again)
    assert not any(each.is_bypassed for each in reports)


@in_own_network
def test_a_listing_that_skips_the_probe_does_not_make_the_node_bypassed():
    node = Node()
    node.add_service(SERVICE[4], SERVER[4])
    counters.Counters.take = lambda *_: {}
    assert not reporter(node)().is_bypassed


def test_without_a_token_it_names_the_chart_value(tmp_path):
    result = podwright("meter", f"--token-file={tmp_path}/token")
    assert result.returncode == 2 and "there is no token" in result.stderr and "meter.enabled" in result.stderr


@pytest.fixture
def programs():
    """Fetched now, since the test's network has no way out."""
    helm(), control_plane_binaries()


@pytest.mark.cluster
@pytest.mark.usefixtures("programs")
@in_own_network
def test_the_command_reports_with_only_net_admin_and_leaves_no_table():
    node = Node()
    node.add_service(SERVICE[4], SERVER[4])  # default/kubernetes
    with ControlPlane(control_plane_binaries()) as plane:
        plane.add_node("worker-a", {names.ZONE: "zone-a"})
        install_meter(plane)
        space, token = Space(plane), plane.directory / "token"
        address = add_service(space)["spec"]["clusterIP"], 50051
        node.add_service(address[0], SERVER[4])
        token.write_text(meter_token(plane.cluster, "worker-a"))
        kubeconfig = plane.kubeconfig_for(OWN, names.METER)
        command = [*podwright_command(), "meter", f"--token-file={token}", f"--kubeconfig={kubeconfig}"]

        def refusal(*rights):
            result = subprocess.run([*rights, *command], capture_output=True, text=True, timeout=90)
            assert result.returncode == 2 and "Traceback" not in result.stderr
            return result.stderr

        def connections():
            counts = counts_of(space)
            return counts and counts.seconds and [each.connections for each in counts.flows]

        assert "needs NET_ADMIN" in refusal("setpriv", "--bounding-set=-all") and not node.has_table()
        meter = plane.run("meter", [*ONLY_NET_ADMIN, *command])
        wait_for("a round without traffic", lambda: connections() == [])
        node.new_socket(node.client).connect_ex(address)
        assert wait_for("the connection", connections) == [1]
        assert "no other meter" in refusal(*ONLY_NET_ADMIN) and node.has_table()

        for ending, status in (signal.SIGKILL, -signal.SIGKILL), (signal.SIGTERM, 0):
            if meter.child.poll() is not None:
                meter = plane.run("next meter", [*ONLY_NET_ADMIN, *command])
            wait_for("the table", node.has_table)
            meter.child.send_signal(ending)
            assert meter.child.wait() == status and not node.has_table()
