"""Under `require`, the real scheduler keeps away from an empty node that lacks a fact."""

import json
import time

import pytest

from tests.objects import make_pod, make_workload
from tests.support import Space, relabel_node, unique
from tests.support.affinity import DISK, GATED, NEEDS_RACK, OLD_RACK, OLD_ZONE, RACK, SSD, affinity
from tests.support.two_replicas import TwoReplicas
from webhook import names
from webhook.demo.process import wait_for
from webhook.kube.client.paths import path
from webhook.kube.objects import annotations_of, dig
from webhook.names import ZONE

WORKERS = {"worker-a", "worker-b", "worker-c"}
HOST = "kubernetes.io/hostname"


@pytest.fixture(scope="module")
def install(plane):
    """Three busy workers, and two empty nodes without a zone."""
    plane.add_node("zoneless", {DISK: "ssd", RACK: "1"})
    plane.add_node("blank", {RACK: "1"})
    others, half = Space(plane, {}), {"resources": {"requests": {"cpu": "32", "memory": "128Gi"}}}
    for node in WORKERS:
        relabel_node(plane, node, {RACK: "1"})
        others.create(make_pod(node, container=half, spec={"nodeName": node}))
    pair = TwoReplicas(plane, json.dumps({"facts": NEEDS_RACK})).start()
    yield pair
    pair.close()


@pytest.fixture
def space(install):
    return Space(install.plane, {names.ENABLED: "true", names.TOPOLOGY: "require"})


@pytest.fixture
def add_node(plane):
    added = []

    def add(labels):
        plane.add_node(name := unique("node"), labels)
        added.append(name)
        return name

    yield add
    for name in added:
        plane.cluster.send("DELETE", path("nodes", name=name))


def node_of(pod):
    return pod["spec"].get("nodeName")


def is_unschedulable(pod):
    return any(each.get("reason") == "Unschedulable" for each in pod["status"].get("conditions", ()))


def on(*nodes):
    return {"matchExpressions": [{"key": HOST, "operator": "In", "values": list(nodes)}]}


def test_seven_pods_bind_within_seconds(space):
    began = time.monotonic()
    space.create(make_workload(replicas=7))
    pods = space.wait_for_pods(7, node_of, seconds=20)
    print(f"seven pods bound in {time.monotonic() - began:.1f} s")
    assert set(map(node_of, pods)) <= WORKERS and all(annotations_of(pod)[ZONE] for pod in pods)
    assert "lacks the label" not in space.kubectl("get", "events").stdout


def test_a_volume_that_waits_for_its_consumer_is_bound_on_a_node_that_has_a_zone(space):
    storage = {"storageClassName": space.name, "accessModes": ["ReadWriteOnce"]}
    waits = {"provisioner": "kubernetes.io/no-provisioner", "volumeBindingMode": "WaitForFirstConsumer"}
    space.apply({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": space.name}, **waits})
    for node in "zoneless", "worker-a":
        local = {"local": {"path": "/data"}, "nodeAffinity": {"required": {"nodeSelectorTerms": [on(node)]}}}
        volume = {"metadata": {"name": node}, "spec": {**storage, **local, "capacity": {"storage": "1Gi"}}}
        space.cluster.send("POST", path("persistentvolumes"), body=volume)
    claim = {**storage, "resources": {"requests": {"storage": "1Gi"}}}
    space.create({"kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": claim})
    wait_for("the volumes", lambda: space.kubectl("get", "pv").stdout.count("Available") == 2)
    began = time.monotonic()
    space.create(make_pod(spec={"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}))
    assert node_of(space.wait_for_pod(node_of, seconds=30)) == "worker-a"
    print(f"the pod with a volume bound in {time.monotonic() - began:.1f} s")


@pytest.mark.parametrize("label", [ZONE, OLD_ZONE])
def test_a_pod_that_fits_nowhere_is_unschedulable_until_the_label_comes(space, add_node, label):
    late = add_node({RACK: "1"})
    add_node({label: "elsewhere", RACK: "1"})
    wait_for("the label to be named", lambda: label in str(space.create(make_pod(), dryRun="All")["spec"]["affinity"]))
    space.create(make_pod(spec=affinity([on(late), {}, SSD])))
    space.wait_for_pod(is_unschedulable, seconds=20)
    began = time.monotonic()
    relabel_node(space.plane, late, {label: "at-last"})
    assert annotations_of(space.wait_for_pod(node_of, seconds=20))[ZONE] == "at-last"
    print(f"bound {time.monotonic() - began:.1f} s after the label")


def test_a_daemon_set_keeps_one_pod_for_each_node(space):
    space.create(make_workload(kind="DaemonSet"))
    pods = space.wait_for_pods(5, lambda pod: node_of(pod) or is_unschedulable(pod))
    assert set(map(node_of, pods)) == {*WORKERS, None}
    status = space.url("daemonsets", "app")
    wait_for("its count", lambda: dig(space.cluster.get(status), "status", "currentNumberScheduled") == 5)
    assert [pod["metadata"]["uid"] for pod in space.pods()] == [pod["metadata"]["uid"] for pod in pods]


def test_a_custom_fact_is_preferred_and_so_is_the_authors_choice(space, add_node):
    rackless = add_node({ZONE: "a"})
    space.create(make_pod("plain"))
    space.create(make_pod("choosy", spec=affinity(preferred=[{"weight": 10, "preference": on(rackless, "worker-b")}])))
    assert node_of(space.wait_for_pod(node_of, "plain", 20)) in WORKERS
    assert node_of(space.wait_for_pod(node_of, "choosy", 20)) == "worker-b"
    space.create(make_pod(spec=affinity([on(rackless)])))
    space.wait_for_pod(lambda pod: f"lacks the label {RACK}" in str(pod["status"]))
    relabel_node(space.plane, rackless, {OLD_RACK: "2"})
    assert annotations_of(space.wait_for_pod(node_of))[RACK] == "2"


def test_whoever_holds_a_gate_can_still_place_the_pod(space):
    space.create(make_pod(spec=GATED))
    space.cluster.merge(space.url("pods", "app"), {"spec": {"schedulingGates": None, **affinity([on("worker-c")])}})
    assert node_of(space.wait_for_pod(node_of)) == "worker-c"


@pytest.mark.parametrize("flags", [[], ["--server-side"]])
@pytest.mark.parametrize(
    "spec",
    [
        {},
        {"affinity": None},
        {"affinity": {}},
        {"affinity": {"nodeAffinity": None}},
        affinity([on("worker-a"), SSD]),
        affinity(preferred=[{"weight": 10, "preference": SSD}]),
        affinity([on("worker-a")], [{"weight": 10, "preference": SSD}]),
    ],
)
def test_a_bare_pod_can_be_applied_again_but_its_affinity_not_edited(space, spec, flags):
    pod = make_pod(command=None, spec=spec)
    space.apply(pod, *flags)
    first = space.wait_for_pod(node_of)
    space.apply(pod, *flags)
    space.label({names.TOPOLOGY: None})
    space.apply(pod, *flags)
    assert space.pod()["spec"] == first["spec"]
    edited = space.apply(make_pod(command=None, spec=spec | affinity([on("other")])), *flags, check=False)
    assert edited.returncode == 1


def test_preview_shows_the_affinity(space):
    shown = space.podwright("preview", "-f", "-", "--node=worker-a", stdin=json.dumps(make_workload())).stdout
    assert "its node affinity requires" in shown and "its node affinity prefers" in shown
