"""audit, doctor and remove-binary agree on which workloads there are."""

import json

import pytest

from tests.objects import make_pod, make_workload
from tests.support import Space
from tests.support.diagnosing import findings, operator_reference
from webhook.audit.doctor.specimens import specimens_in
from webhook.files.removal.uses import Usage

NATIVE = {"readinessProbe": {"grpc": {"port": 50051}}}


def idle(kind, name="idle", pod=None):
    workload = make_workload(name, pod, kind=kind, replicas=0)
    template = workload["spec"]["template"]
    if kind == "DaemonSet":
        del workload["spec"]["replicas"]
        template["spec"]["nodeSelector"] = {"pool": "none"}
    elif kind == "ReplicationController":
        workload["apiVersion"], workload["spec"]["selector"] = "v1", {"app": name}
    elif kind in ("Job", "CronJob"):
        template["spec"]["restartPolicy"] = "Never"
        job = {"template": template}
        spec = job if kind == "Job" else {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": job}}
        workload |= {"apiVersion": "batch/v1", "spec": {**spec, "suspend": True}}
    return workload


def native(name="busy", **spec):
    return make_workload(name, make_pod(container=NATIVE), **spec)


def create_under(space, references, obj, **metadata):
    return space.create(obj | {"metadata": {**obj["metadata"], "ownerReferences": references, **metadata}})


def exec_probes(space):
    found = findings(space, "grpc-probe")
    return [(each["kind"], each["name"], each["count"]) for each in found if each["reason"] == "migratable"]


def uses(space):
    usage = Usage()
    usage.add_cluster(space.cluster, space.name)
    return sorted({use.object.removeprefix(f"{space.name}/") for use in usage.uses})


def rehearsed(space):
    return sorted(each.title for each in specimens_in(space.cluster, space.name))


@pytest.mark.parametrize(
    "kind", ["Deployment", "StatefulSet", "DaemonSet", "CronJob", "Job", "ReplicaSet", "ReplicationController"]
)
def test_an_operators_idle_workload_keeps_the_image_blocked(plane, kind):
    space = Space(plane, {})
    for obj in idle(kind), native(), idle("StatefulSet", "other", make_pod(container=NATIVE)):
        create_under(space, operator_reference(space), obj)
    space.wait_for_pods(1)
    audit = space.podwright("audit")
    assert audit.returncode == 1 and "Cluster/db" in audit.stdout
    assert "blocked" in audit.stdout and "free" not in audit.stdout
    assert uses(space) == [f"{kind}/idle"]
    assert rehearsed(space) == sorted([f"{kind}/idle", "Deployment/busy", "StatefulSet/other"])


def test_a_workload_that_a_built_in_one_owns_has_its_own_template(plane):
    space = Space(plane, {})
    uid = space.create(native())["metadata"]["uid"]
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "busy", "uid": uid, "controller": True}
    create_under(space, [owner], idle("StatefulSet"))
    space.wait_for_pods(1)
    assert exec_probes(space) == [("Deployment", "busy", 0)]
    assert (uses(space), rehearsed(space)) == (["StatefulSet/idle"], ["Deployment/busy", "StatefulSet/idle"])


def test_only_an_operators_latest_revision_counts(plane):
    space = Space(plane, {})
    for name, revision, pod in ("a", 9, make_pod()), ("b", 10, make_pod(container=NATIVE)), ("c", 2, make_pod()):
        annotations = {"rollout.argoproj.io/revision": str(revision)}
        create_under(space, operator_reference(space), idle("ReplicaSet", name, pod), annotations=annotations)
    assert (exec_probes(space), uses(space), rehearsed(space)) == ([], [], ["ReplicaSet/b"])

    space.kubectl("annotate", "replicaset/c", "rollout.argoproj.io/revision=11", "--overwrite")
    assert (exec_probes(space), uses(space)) == ([("Cluster", "db", 0)], ["ReplicaSet/c"])

    space.kubectl("scale", "replicaset/b", "--replicas=1")
    assert (exec_probes(space), uses(space), rehearsed(space)) == ([], [], ["ReplicaSet/b"])


def test_a_paused_rollout_that_brings_an_exec_probe_keeps_the_image_blocked(plane):
    space = Space(plane, {})
    space.create(native("app"))
    space.wait_for_pods(1)
    assert "free" in space.podwright("audit").stdout
    patch = {"spec": {"paused": True, "template": {"spec": make_pod()["spec"]}}}
    space.kubectl("patch", "deployment/app", "--type=merge", "-p", json.dumps(patch))
    assert (exec_probes(space), uses(space)) == ([("Deployment", "app", 0)], ["Deployment/app"])


def test_a_deployments_old_revision_does_not_count(plane):
    space = Space(plane, {})
    space.create(make_workload(strategy={"rollingUpdate": {"maxUnavailable": 1}}))
    space.wait_for_pods(1)
    assert (exec_probes(space), uses(space)) == ([("Deployment", "app", 1)], ["Deployment/app"])
    patch = {"spec": {"template": {"spec": make_pod(container=NATIVE)["spec"]}}}
    space.kubectl("patch", "deployment/app", "--type=merge", "-p", json.dumps(patch))
    space.wait_for_pods(1, lambda pod: "grpc" in pod["spec"]["containers"][0]["readinessProbe"])
    assert (exec_probes(space), rehearsed(space)) == ([], ["Deployment/app"])
    assert uses(space) == ["Deployment/app"]  # no kubelet ends the old pod
    space.kubectl("delete", "pods", "--all", "--force")
    assert uses(space) == []
