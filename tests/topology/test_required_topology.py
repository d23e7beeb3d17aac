"""The namespace label podwright.dev/topology, with the real scheduler."""

import json

import pytest

from tests.objects import first_container, make_binding, make_pod, make_workload, zone_of
from tests.support import Space, relabel_node
from webhook import names
from webhook.demo.install import LocalInstall
from webhook.demo.process import wait_for
from webhook.kube.client.errors import ApiError
from webhook.kube.objects import annotations_of
from webhook.names import ZONE

REQUIRE = {names.ENABLED: "true", names.TOPOLOGY: "require"}
ON_LATE = {"nodeSelector": {"kubernetes.io/hostname": "late"}}


@pytest.fixture(scope="module")
def install(plane):
    return LocalInstall(plane).start()


def test_a_pod_waits_for_its_nodes_late_label(install):
    install.plane.add_node("late", {})
    strict, lenient = Space(install.plane, REQUIRE), Space(install.plane)
    strict.create(make_pod("skips", annotations={names.TOPOLOGY: "skip"}, spec=ON_LATE))
    created = strict.create(make_pod(spec=ON_LATE))
    lenient.create(make_pod(spec=ON_LATE))
    strict.wait_for_pod(lambda pod: "Unschedulable" in str(pod["status"]))
    with pytest.raises(ApiError, match=f"the node late lacks the label {ZONE}"):
        strict.create(make_binding("late"))
    with pytest.raises(ApiError, match="the node late lacks"):
        strict.create(make_pod("placed", spec={"nodeName": "late"}))
    strict.create(make_pod("placed", annotations={names.TOPOLOGY: "skip"}, spec={"nodeName": "late"}))
    strict.wait_for_pod(lambda pod: pod["spec"].get("nodeName"), "skips")
    assert zone_of(lenient.labelled()) is None and "nodeName" not in strict.pod()["spec"]
    doctor = strict.podwright("doctor")
    assert doctor.returncode == 1 and f"lack a label: late ({ZONE})" in doctor.stdout
    assert (
        "would not start" in strict.podwright("preview", "-f", "-", "--node=late", stdin=json.dumps(make_pod())).stdout
    )

    relabel_node(install.plane, "late", {ZONE: "at-last"})
    assert annotations_of(strict.wait_for_pod(lambda pod: pod["spec"].get("nodeName")))[ZONE] == "at-last"
    assert first_container(created)["env"]


def test_skip_leaves_the_probes_and_takes_the_labels_back(space):
    space.create(make_pod("older"))
    space.labelled("older")
    space.label({names.TOPOLOGY: "skip"})
    space.wait_for_pod(lambda pod: not zone_of(pod) and ZONE not in annotations_of(pod), "older")
    space.create(make_pod())
    pod = space.wait_for_pod(lambda pod: pod["spec"].get("nodeName"))
    assert ZONE not in annotations_of(pod) and "env" not in first_container(pod)
    assert "grpc" in first_container(pod)["readinessProbe"] and "pod-topology" not in space.podwright("audit").stdout
    space.label({names.TOPOLOGY: None})
    space.labelled()


def test_only_these_namespaces_fail_closed(install):
    strict, lenient = Space(install.plane, REQUIRE), Space(install.plane)
    strict.create(make_pod("gated", spec={"schedulingGates": [{"name": "example.com/wait"}]}))
    install.process.kill()
    strict.cluster.merge(strict.url("pods", "gated"), {"spec": {"schedulingGates": None}})
    strict.create(make_workload())
    lenient.create(make_workload())
    lenient.wait_for_pods(1, lambda pod: pod["spec"].get("nodeName"))
    wait_for("the refusal", lambda: "required-pods.podwright.dev" in strict.kubectl("get", "events").stdout)
    strict.wait_for_pod(lambda pod: "required-bindings.podwright.dev" in str(pod["status"]), "gated")
    assert len(strict.pods()) == 1
    install.process.start()
    strict.wait_for_pods(2, lambda pod: ZONE in annotations_of(pod) and first_container(pod)["env"])
