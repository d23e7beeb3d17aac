"""A client reaches a server through its zone's Service by real kube-proxy or real DNS, and through the fallback."""

import re
from collections import Counter

import pytest

from tests.e2e.node import NODE, SERVER_IMAGE, ZONE
from tests.e2e.release import server_pod
from tests.objects import make_pod, make_service, zone_of
from tests.support import ROOT
from tests.support.services import served
from webhook import names
from webhook.demo.binaries import fetch
from webhook.demo.process import wait_for
from webhook.kube.objects import is_ready

OTHER_ZONE = "eu-west-1b"
COREFILE = """
.:53 {
    bind %s
    kubernetes cluster.local {
        kubeconfig %s
    }
}
"""


@pytest.fixture(scope="module", autouse=True)
def per_zone_services(release):
    """All clients are in the lab's zone. With so high a limit, that alone causes no fallback."""
    release.install("--set=config.zones.services=true,config.zones.maxLoad=10")
    yield
    release.install()


@pytest.fixture
def space(new_space):
    space = new_space({names.ENABLED: "true", names.TOPOLOGY: "require"})
    yield space
    space.kubectl("delete", "services", f"--selector=!{names.ZONE_OF}", "--cascade=foreground")


@pytest.fixture
def dns(release):
    plane = release.plane
    corefile = plane.directory / "Corefile"
    corefile.write_text(COREFILE % (NODE, plane.kubeconfig))
    plane.run("coredns", [fetch("coredns") / "coredns", "-conf", corefile])
    yield NODE
    plane.processes.pop("coredns").kill()


def add_servers(space, pod):
    """The lab has one node, so the server in the other zone gets that zone as its author's label."""
    for name, labels in ("near", {}), ("far", {names.ZONE: OTHER_ZONE}):
        space.create(pod | {"metadata": {"name": name, "labels": {"app": "app", **labels}}})


def test_a_client_reaches_its_zone_and_then_the_fallback(space):
    add_servers(space, server_pod())
    address = [{"name": "ADDRESS", "value": "app-$(K8S_NODE_ZONE)"}]
    space.create(make_pod("client", command=None, container={"image": SERVER_IMAGE, "env": address}))
    space.wait_for_pods(3, lambda pod: is_ready(pod) and zone_of(pod))
    service = make_service()
    service["metadata"]["annotations"] = {names.PER_ZONE: "fallback"}
    space.create(service)
    name = space.kubectl("exec", "client", "--", "printenv", "ADDRESS").stdout.strip()
    assert name == f"app-{ZONE}"
    ip = wait_for("the Service", lambda: space.cluster.find(space.url("services", name)))["spec"][
        "clusterIP"
    ]  # no DNS here

    def answering():
        result = space.kubectl("exec", "client", "--", "/opt/server/bin/python", "-c", ASK, ip, check=False)
        return set(result.stdout.split())

    wait_for("only the near server", lambda: answering() == {"near"})
    space.kubectl("exec", "near", "--", "touch", "/tmp/sick")
    wait_for("the fallback", lambda: answering() == {"far"})
    space.kubectl("exec", "near", "--", "rm", "/tmp/sick")
    wait_for(
        "its end", lambda: "ZoneFallbackEnded" in space.kubectl("get", "events").stdout and answering() == {"near"}
    )


def test_a_guarded_grpc_client_outlives_the_only_pod_of_its_zone(space, dns):
    """The same client calls a Service with `fallback` too, to show that the deletion does cost calls."""
    add_servers(space, server_pod(RECIPE="1"))
    space.wait_for_pods(2, lambda pod: is_ready(pod) and zone_of(pod))
    for mode in "guarded", "fallback":
        service = make_service(mode, selector={"app": "app"}, clusterIP="None")
        service["metadata"]["annotations"] = {names.PER_ZONE: mode}
        space.create(service)
    wait_for("the Services", lambda: len(found := served(space)) == 2 and all(found.values()))
    [service_config] = re.findall(
        r'^{"loadBalancingConfig.*', (ROOT / "docs/reference/recipes.md").read_text(), re.MULTILINE
    )
    command = ["/opt/server/bin/python", "-c", CALL, service_config]
    command += ["guarded-$(K8S_NODE_ZONE)", "fallback-$(K8S_NODE_ZONE)"]
    resolver = {"nameservers": [dns], "searches": [f"{space.name}.svc.cluster.local"]}
    spec = {"dnsPolicy": "None", "dnsConfig": resolver}
    space.create(make_pod("client", command=None, container={"image": SERVER_IMAGE, "command": command}, spec=spec))
    space.wait_for_pod(is_ready, "client")

    def calls(mode):
        lines = space.kubectl("logs", "client").stdout.splitlines()
        return [line.partition(" ")[2] for line in lines if line.startswith(f"{mode}-{ZONE} ")]

    wait_for("the first calls", lambda: min(len(calls("guarded")), len(calls("fallback"))) > 20)
    assert set(calls("fallback")) == {"ok"}
    space.kubectl("delete", "pod", "near")
    before = len(calls("guarded"))
    wait_for("calls after the pod has gone", lambda: len(calls("guarded")) > before + 200)
    results = {mode: Counter(calls(mode)) for mode in ("guarded", "fallback")}
    print(results)
    assert results["guarded"].keys() == {"ok"} and results["fallback"]["UNAVAILABLE"]


# One channel for each name, and no second try.
CALL = """
import os, socket, sys, threading, time, grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

def call(name):
    while True:
        try:
            socket.gethostbyname(name)
            break
        except OSError:
            time.sleep(0.2)
    options = [("grpc.service_config", sys.argv[1]), ("grpc.use_local_subchannel_pool", 1)]
    stub = health_pb2_grpc.HealthStub(grpc.insecure_channel(f"dns:///{name}:50051", options))
    for _ in range(6000):
        try:
            stub.Check(health_pb2.HealthCheckRequest(), timeout=5)
            result = "ok"
        except grpc.RpcError as error:
            result = error.code().name
        os.write(1, f"{name} {result}\\n".encode())
        time.sleep(0.02)

for name in sys.argv[2:]:
    threading.Thread(target=call, args=[name]).start()
"""

# Each server also serves its own host name as a health service.
ASK = """
import sys, grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc
for _ in range(12):
    with grpc.insecure_channel(sys.argv[1] + ":50051", [("grpc.use_local_subchannel_pool", 1)]) as channel:
        for name in "near", "far":
            try:
                health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=name), timeout=1)
                print(name)
            except grpc.RpcError:
                pass
"""
