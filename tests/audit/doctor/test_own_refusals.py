"""Under `require`, doctor and the audit tell podwright's own refusals from a policy's."""

import pytest

from tests.objects import make_pod, make_workload
from tests.support import Space, relabel_node
from tests.support.diagnosing import doctor, findings
from webhook import names
from webhook.demo.install import LocalInstall
from webhook.demo.process import wait_for

RACK = "example.com/rack"


@pytest.fixture(scope="module")
def install(plane):
    for node in "worker-a", "worker-b", "control-plane":
        relabel_node(plane, node, {RACK: "r1"})
    return LocalInstall(plane, f"facts: {{{RACK}: {{required: true}}}}\ntopology: {{labels: false}}").start()


@pytest.fixture
def space(install):
    return Space(install.plane, {names.ENABLED: "true", names.TOPOLOGY: "require"})


def test_a_healthy_namespace_is_rehearsed_whole(space):
    space.create(make_workload())
    space.create(make_workload("idle", replicas=0))
    space.wait_for_pods(1, lambda pod: pod["spec"].get("nodeName"))
    _, [line] = doctor(space, "rehearsal")
    assert line.startswith("ok") and "may not" not in line


def test_a_node_that_lacks_a_fact_is_named_and_labelling_it_cures(space):
    space.plane.add_node("bare", {names.ZONE: "a"})
    space.create(make_workload("bound", make_pod(spec={"nodeSelector": {"kubernetes.io/hostname": "bare"}})))
    space.create(make_workload("placed", make_pod(spec={"nodeName": "bare"})))
    space.wait_for_pods(1, lambda pod: "lacks the label" in str(pod["status"]))
    code, lines = doctor(space, "rehearsal")
    assert code == 1 and len(lines) == 2
    for line in lines:
        assert f"bare lacks the label {RACK}" in line and line.endswith("fix: label that node")
    assert [each["reason"] for each in findings(space, "refused-pods")] == ["topology-required"]
    relabel_node(space.plane, "bare", {RACK: "r2"})
    space.wait_for_pods(2, lambda pod: pod["spec"].get("nodeName"))
    assert [line.split()[0] for line in doctor(space, "rehearsal")[1]] == ["ok"]


def test_podwright_being_down_is_named(install, space):
    lenient = Space(install.plane)
    space.create(make_workload(replicas=0))
    space.create(make_pod("gated", spec={"schedulingGates": [{"name": "example.com/wait"}]}))
    install.process.kill()
    _, [line] = doctor(space, "workloads")
    assert line.startswith("fail") and f"no pod can be created in {space.name}: podwright does not answer" in line
    assert doctor(lenient, "workloads")[1][0].startswith("ok")

    space.cluster.merge(space.url("pods", "gated"), {"spec": {"schedulingGates": None}})
    space.wait_for_pod(lambda pod: "required-bindings" in str(pod["status"]), "gated")
    space.kubectl("scale", "deployment/app", "--replicas=1")
    assert wait_for("the Event", lambda: findings(space, "refused-pods"))[0]["reason"] == "podwright-down"
    _, lines = doctor(space, "rehearsal")
    assert any("stay Pending" in line for line in lines)
    assert all(line.startswith("fail") and "podwright does not answer" in line for line in lines)
