"""A client calls a guarded Service through real kube-proxy, while its servers and podwright come and go."""

from collections import Counter

import pytest

from tests.e2e.release import python_pod
from tests.objects import make_pod, make_service, make_workload
from tests.support.routing import GUARDED
from webhook import names
from webhook.demo.process import wait_for
from webhook.kube.client.paths import path
from webhook.kube.objects import is_ready

FAR_NODE, FAR_SERVERS = "far", {"far-0", "far-1"}
SAMPLE = 60  # so many calls miss one of four servers once in ten million times

SERVER = """
import os, signal, socket
signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
listener = socket.create_server(("", 50051))
while True:
    with listener.accept()[0] as connection:
        connection.send(socket.gethostname().encode())
"""
# A connection for each call, and no second try.
CLIENT = """
import socket, sys, time
for _ in range(60_000):
    try:
        with socket.create_connection((sys.argv[1], 50051), timeout=5) as connection:
            print(connection.recv(100).decode() or "lost: no answer", flush=True)
    except OSError as error:
        print("lost:", error, flush=True)
    time.sleep(0.01)
"""


def server_pod(name):
    ready = {"tcpSocket": {"port": 50051}, "periodSeconds": 1}
    drain = {"preStop": {"sleep": {"seconds": 4}}}  # any Service needs this, until kube-proxy has heard
    return python_pod(name, SERVER, readinessProbe=ready, lifecycle=drain)


class Traffic:
    """The client and a Deployment of near servers share the lab's zone. Two more servers are in another."""

    def __init__(self, space):
        self._space = space
        for name in FAR_SERVERS:
            space.create(server_pod(name))
        space.apply(make_workload(pod=server_pod("app")))
        service = make_service()
        service["metadata"]["annotations"] = {names.CLIENTS: "role=client"}
        address = space.create(service)["spec"]["clusterIP"]
        for name in FAR_SERVERS:
            self._place_far_away(name)
        space.wait_for_pods(3, is_ready, "app=app")
        client = python_pod("client", CLIENT, address)
        client["metadata"]["labels"] = {"role": "client"}
        space.create(client)
        space.wait_for_pod(is_ready, "client")
        self._first_call = 0
        self._wait_to_reach(1, 2)
        self._first_call = len(self.calls())  # kube-proxy may not have known the Service before

    def _place_far_away(self, name):
        """The far node has no kubelet, so its pod gets the address of a server that runs on the lab's node."""
        address = self._space.wait_for_pod(is_ready, name)["status"]["podIP"]
        twin = make_pod(f"twin-{name}", command=None, labels={"app": "app"}, spec={"nodeName": FAR_NODE})
        self._space.plane.mark_running(self._space.create(twin), address)

    def calls(self):
        return self._space.kubectl("logs", "client").stdout.splitlines()[self._first_call :]

    def scale(self, replicas):
        self._space.kubectl("scale", "deployment/app", f"--replicas={replicas}")

    def _wait_to_reach(self, near, far):
        before = len(self.calls())

        def is_reached():
            sample = self.calls()[before:][-SAMPLE:]
            here = {pod["metadata"]["name"] for pod in self._space.pods("pod-template-hash")}
            print(Counter(sample))  # shown if the test fails
            reached_far = set(sample) & FAR_SERVERS
            return (len(sample), len(here), len(reached_far)) == (SAMPLE, near, far) and set(
                sample
            ) == here | reached_far

        wait_for(f"calls to reach {near} near and {far} far servers", is_reached, 60)

    def reaches(self, *, near, far):
        self._wait_to_reach(near, far)
        assert [call for call in self.calls() if call.startswith("lost")] == []


@pytest.fixture
def space(release, new_space):
    release.plane.add_node(FAR_NODE, {names.ZONE: "eu-west-1b"}, [{"key": "paper", "effect": "NoSchedule"}])
    space = new_space(GUARDED)
    yield space
    space.label({names.ZONE_ROUTING: None})  # doctor warns of it while routing is off
    release.cluster.send("DELETE", path("nodes", name=FAR_NODE))
    release.install()


def test_a_guarded_service_loses_no_call(release, space, capsys):
    """Only podwright's hints give `far=1`: PreferClose would use no far server, and no routing uses both."""
    traffic = Traffic(space)
    release.install("--set=config.zones.routing=true")
    traffic.reaches(near=1, far=1)

    space.kubectl("rollout", "restart", "deployment/app")
    space.kubectl("rollout", "status", "deployment/app")
    traffic.reaches(near=1, far=1)

    traffic.scale(0)
    traffic.reaches(near=0, far=2)
    wait_for("the zone's last server to end", lambda: "app-" not in space.kubectl("get", "pods").stdout)
    traffic.scale(1)
    traffic.reaches(near=1, far=1)

    release.kill(release.leader())
    traffic.scale(2)
    traffic.reaches(near=2, far=1)
    release.settle()

    release.kubectl("scale", "deployment/podwright", "--replicas=0")
    wait_for("podwright to end", lambda: not release.pods())
    traffic.scale(1)
    traffic.reaches(near=1, far=2)
    release.revive()
    traffic.reaches(near=1, far=1)

    release.helm("uninstall", "podwright", "--wait")
    traffic.scale(2)
    traffic.reaches(near=2, far=2)
    with capsys.disabled():
        print(f"\n{len(traffic.calls())} calls to a guarded Service, none lost")
