"""What is kept up front, on an IPv6-primary control plane."""

import json

import pytest

from tests.objects import first_container, make_pod, make_workload
from tests.support import Space, metric
from webhook import names
from webhook.demo.binaries import control_plane_binaries
from webhook.demo.control_plane import ControlPlane
from webhook.demo.install import LocalInstall, status_page
from webhook.demo.process import free_port, wait_for
from webhook.demo.story import add_nodes
from webhook.kube.client.paths import path

IPV4_ONLY = make_pod(container={"args": ["--listen=0.0.0.0:50051"]})


@pytest.fixture(scope="module")
def install():
    flags = ["--service-cluster-ip-range=fd00:96::/112", "--advertise-address=::1"]
    with ControlPlane(control_plane_binaries(), flags) as plane:
        add_nodes(plane)
        yield LocalInstall(plane).start()


@pytest.mark.parametrize(
    ("pod", "reason"),
    [
        (IPV4_ONLY, "ipv4-bind"),
        (make_pod(spec={"nodeSelector": {"type": "virtual-kubelet"}}), "virtual-node"),
        (make_pod(annotations={"openservicemesh.io/sidecar-injection": "enabled"}), "service-mesh"),
    ],
)
def test_admission_and_preview_agree(space, pod, reason):
    assert "exec" in first_container(space.create(pod, dryRun="All"))["readinessProbe"]
    assert f"kept ({reason})" in space.apply(make_workload(pod=pod), "--dry-run=server").stderr
    assert f"kept ({reason})" in space.podwright("preview", "-f", "-", "--node=worker-a", stdin=json.dumps(pod)).stdout


def test_preview_says_that_vouching_is_not_enough_under_istio(install):
    space = Space(install.plane, {names.ENABLED: "true", "istio-injection": "enabled"})
    vouched = json.dumps(make_pod(annotations={names.PROBES: "migrate"}))
    assert (
        "admission will not rewrite" in space.podwright("preview", "-f", "-", "--node=worker-a", stdin=vouched).stdout
    )


def test_an_ambient_namespace_is_not_dialled(install):
    space = Space(install.plane, {names.ENABLED: "true", "istio.io/dataplane-mode": "ambient"})
    command = ["grpc_health_probe", f"-addr=:{free_port()}"]
    for name, labels in ("ambient", {}), ("outside", {"istio.io/dataplane-mode": "none"}):
        pod = make_pod(name, command=command, container={"image": name}, labels=labels, spec={"nodeName": "worker-a"})
        install.plane.mark_running(space.create(pod), "127.0.0.1")  # pods are handled in order
    wait_for("a dial", lambda: metric(install, "podwright_verifications_total"))
    assert wait_for("its retry", lambda: metric(install, "podwright_queue_depth", queue="verify")) == 1


def test_a_replica_that_may_not_read_the_address_family_is_still_ready(install):
    role = path("clusterroles", name="podwright", version="rbac.authorization.k8s.io/v1")
    rules = [rule for rule in install.plane.cluster.get(role)["rules"] if rule["resources"] != ["services"]]
    install.plane.cluster.merge(role, {"rules": rules})
    install.plane.run("second", install.serve_command(free_port(), metrics_port := free_port()))
    wait_for("readiness", lambda: status_page(metrics_port, "/readyz")[0] == 200)
    assert "address family" in (install.plane.directory / "second.log").read_text()
