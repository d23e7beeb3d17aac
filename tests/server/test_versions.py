"""The whole job, on each way in which API servers treat a Binding."""

import json
import subprocess

import pytest

from tests.objects import PLAIN, exec_probe, first_container, make_binding, make_pod, make_workload, zone_of
from tests.support import Space, is_labelled, relabel_node, unique
from webhook import names
from webhook.core.rules.pod import visible_env
from webhook.demo.binaries import control_plane_binaries
from webhook.demo.control_plane import ControlPlane
from webhook.demo.install import LocalInstall
from webhook.demo.process import wait_for
from webhook.demo.story import add_nodes
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.errors import ApiError
from webhook.kube.objects import ANNOTATION_LIMIT, annotations_fit, annotations_of, controller_of, labels_of
from webhook.names import ROLE, ZONE

GATE = "--feature-gates=PodTopologyLabelsAdmission=true"
IN_B = {"nodeSelector": {"kubernetes.io/hostname": "worker-b"}}
UNSCHEDULED = {"schedulerName": "nobody"}


@pytest.fixture(scope="module", params=[("1.30", []), ("1.34", []), ("1.34", [GATE])], ids=["1.30", "1.34", "gate"])
def install(request):
    version, flags = request.param
    with ControlPlane(control_plane_binaries(version), flags) as plane:
        add_nodes(plane)
        older = Space(plane)
        older.create(make_pod(spec=IN_B))
        older.wait_for_pod(lambda pod: pod["spec"].get("nodeName"))
        install = LocalInstall(plane).start()
        install.older, install.gate = older, bool(flags)
        yield install


def controller_has_passed(install):
    """Pods are handled in order, so once a later one is labelled, earlier ones have had their turn."""
    later = Space(install.plane, {})
    later.create(make_pod(spec={"nodeName": "worker-a"}))
    later.label({names.ENABLED: "true"})
    later.labelled()


def test_annotations_come_with_the_bind_and_labels_follow(install, space):
    bound = space.as_bound(space.create(make_pod(spec=IN_B)))
    want = {"K8S_NODE_ZONE": "eu-west-1b", "K8S_NODE_REGION": "eu-west-1", "K8S_NODE_ROLE": "worker"}
    assert visible_env(bound, first_container(bound)) == want
    assert (ROLE in labels_of(bound)) == install.gate
    assert labels_of(space.labelled()).items() >= {ZONE: "eu-west-1b", ROLE: "worker"}.items()


def test_a_pod_with_a_node_name_has_everything_at_once(space):
    pod = space.create(make_pod(spec={"nodeName": "control-plane"}))
    assert labels_of(pod)[ROLE] == annotations_of(pod)[ROLE] == "control-plane"
    assert zone_of(pod) == "eu-west-1a"


def test_a_hand_made_binding(space):
    created = space.create(make_pod(spec=UNSCHEDULED))
    space.kubectl("create", "-f", "-", stdin=json.dumps(make_binding("worker-c")))
    assert annotations_of(space.as_bound(created))[ZONE] == "eu-west-1c"
    assert zone_of(space.labelled()) == "eu-west-1c"


def test_a_node_created_just_before_the_bind(space):
    created, node = space.create(make_pod(spec=UNSCHEDULED)), unique("node")
    space.cluster.send("POST", "/api/v1/nodes", body={"metadata": {"name": node, "labels": {ZONE: "new"}}})
    space.create(make_binding(node))
    assert annotations_of(space.as_bound(created))[ZONE] == "new"


def test_labels_follow_a_node_that_is_labelled_late(space):
    space.plane.add_node(node := unique("node"), {})
    space.create(make_pod(spec={"nodeSelector": {"kubernetes.io/hostname": node}}))
    pod = space.labelled()
    assert ZONE not in labels_of(pod) and ZONE not in annotations_of(pod)
    for zone in "late", "changed", None:
        relabel_node(space.plane, node, {ZONE: zone})
        pod = space.wait_for_pod(lambda pod, zone=zone: zone_of(pod) == zone)
        assert annotations_of(pod).get(ZONE) == zone


def test_a_pod_older_than_the_install(install):
    pod = install.older.labelled()
    assert zone_of(pod) == annotations_of(pod)[ZONE] == "eu-west-1b"
    assert "env" not in first_container(pod)


def test_the_authors_label_stays_and_the_annotation_tells_the_truth(install, space):
    space.create(make_pod(labels={ROLE: "mine", ZONE: "mine"}, spec=IN_B))
    pod = space.labelled()
    assert (labels_of(pod)[ROLE], annotations_of(pod)[ROLE]) == ("mine", "worker")
    assert zone_of(pod) == ("eu-west-1b" if install.gate else "mine")


def test_opt_outs_hold_at_binding(install, space):
    space.create(make_pod(annotations={names.TOPOLOGY: "skip", names.PROBES: "keep"}, spec=IN_B))
    space.wait_for_pod(lambda pod: pod["spec"].get("nodeName"))
    controller_has_passed(install)
    pod = space.pod()
    assert ROLE not in labels_of(pod) and ROLE not in annotations_of(pod)
    assert "env" not in first_container(pod) and "exec" in first_container(pod)["readinessProbe"]


def test_a_namespace_is_untouched_until_it_opts_in(install):
    space = Space(install.plane, {})
    space.create(make_pod(spec=IN_B))
    space.wait_for_pod(lambda pod: pod["spec"].get("nodeName"))
    controller_has_passed(install)
    pod = space.pod()
    assert ROLE not in labels_of(pod) and not annotations_of(pod) and "env" not in first_container(pod)
    space.label({names.ENABLED: "true"})
    assert labels_of(space.labelled())[ROLE] == "worker"


def copy_of_a_bound_pod(space):
    space.create(make_pod("original", spec=IN_B))
    original = space.labelled("original")
    metadata = {field: original["metadata"][field] for field in ("labels", "annotations")}
    spec = {"containers": [first_container(original) | {"volumeMounts": []}]}
    return make_pod(spec=spec | {"nodeSelector": {"kubernetes.io/hostname": "worker-c"}}, **metadata)


def test_a_copied_bare_pod_loses_its_old_zone(space):
    created = space.create(copy_of_a_bound_pod(space))
    assert ZONE not in labels_of(created) and ZONE not in annotations_of(created)
    assert zone_of(space.labelled()) == "eu-west-1c"


def test_a_replica_set_copied_from_a_pod_keeps_its_count(install, space):
    workload = make_workload(pod=copy_of_a_bound_pod(space), kind="ReplicaSet", replicas=2)
    if install.gate:  # Kubernetes itself would overwrite the zone and orphan the pods
        workload["spec"]["selector"]["matchLabels"] = {
            k: v for k, v in labels_of(workload["spec"]["template"]).items() if k != ZONE
        }
    space.create(workload)
    space.wait_for_pods(2, lambda pod: annotations_of(pod).get(ZONE) == "eu-west-1c", "app=app")
    space.wait_for_pods(2, is_labelled, "app=app")
    # Once the controller counts a pod that came after those labels, it has seen them too.
    url = space.url("replicasets", "app")
    space.cluster.merge(url, {"spec": {"replicas": 3}})
    wait_for("the controller's count", lambda: space.cluster.get(url)["status"]["replicas"] == 3)
    space.wait_for_pods(3, is_labelled, "app=app")
    assert len(space.pods("app=app")) == 3
    assert all(map(is_labelled, space.pods()))


@pytest.mark.parametrize("room", [20, 200, 500])
def test_a_pod_with_nearly_256_kib_of_annotations(install, space, room):
    space.create(make_pod(command=None, annotations={"big": "x" * (ANNOTATION_LIMIT - room)}, spec=IN_B))
    space.wait_for_pod(lambda pod: pod["spec"].get("nodeName"))
    controller_has_passed(install)
    edited = space.cluster.merge(space.url("pods", "app"), {"metadata": {"labels": {"edited": "yes"}}})
    assert annotations_fit(annotations_of(edited), {})
    assert (ZONE in annotations_of(edited)) == (room > 20)


@pytest.mark.parametrize("flags", [[], ["--server-side"]])
@pytest.mark.parametrize("labels", [{}, {"pod-template-hash": "copied"}])
def test_applying_a_bare_pod_twice(space, labels, flags):
    probe = exec_probe([*PLAIN, "-rpc-timeout=5s"], timeoutSeconds=1)
    pod = make_pod(container={"readinessProbe": probe, "env": [{"name": "A", "value": "b"}]}, labels=labels)
    space.apply(pod, *flags)
    first = space.labelled()
    pod["metadata"]["labels"] = labels | {"second": "yes"}
    space.apply(pod, *flags)
    assert labels_of(space.pod())["second"] == "yes"
    assert space.pod()["spec"] == first["spec"]


def test_a_server_side_dry_run_shows_the_rewrite_and_the_warnings(space):
    pod = make_pod(container={"livenessProbe": exec_probe([*PLAIN, "-tls"])})
    result = space.apply(pod, "--dry-run=server", "-o", "json")
    assert first_container(json.loads(result.stdout))["readinessProbe"]["grpc"]["port"] == 50051
    assert "Warning: app: livenessProbe kept (transport-security)" in result.stderr
    assert space.pods() == []


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob"])
def test_workloads_get_warnings_and_no_patch(space, kind):
    workload = make_workload(pod=make_pod(command=[*PLAIN, "-gzip"], annotations={names.TOPOLOGY: "no"}), kind=kind)
    if kind.endswith("Job"):
        job = {"template": workload["spec"]["template"]}
        job["template"]["spec"]["restartPolicy"] = "Never"
        spec = job if kind == "Job" else {"schedule": "@daily", "jobTemplate": {"spec": job}}
        workload |= {"apiVersion": "batch/v1", "spec": spec}
    workload["metadata"]["annotations"] = {names.PROBES: "keep"}
    result = space.apply(workload, "--dry-run=server", "-o", "json")
    assert "put it on the pod template" in result.stderr
    assert "kept (request-options)" in result.stderr and "treated as skip" in result.stderr
    assert "K8S_NODE_ZONE" not in result.stdout


def test_a_selector_that_excludes_our_label_gets_a_warning(space):
    workload = make_workload(pod=make_pod(command=None))
    workload["spec"]["selector"]["matchExpressions"] = [{"key": ZONE, "operator": "DoesNotExist"}]
    assert "pods will not get the label" in space.apply(workload, "--dry-run=server").stderr


def test_a_dry_run_bind_changes_nothing(install, space):
    created = space.create(make_pod(spec=UNSCHEDULED))
    space.cluster.send("POST", space.url("pods", "app") + "/binding", {"dryRun": "All"}, make_binding("worker-a"))
    controller_has_passed(install)
    assert space.pod() == created


@pytest.mark.parametrize("spec", [IN_B, {"nodeName": "worker-b"}], ids=["scheduled", "placed"])
def test_no_pod_is_labelled_out_of_its_selector(space, spec):
    workload = make_workload(pod=make_pod(spec=spec), kind="ReplicaSet", replicas=2)
    workload["spec"]["selector"]["matchExpressions"] = [
        {"key": ROLE, "operator": "NotIn", "values": ["worker"]},
        {"key": names.REWRITTEN, "operator": "DoesNotExist"},
        {"key": ZONE, "operator": "NotIn", "values": ["elsewhere"]},
    ]
    assert "without end" not in space.apply(workload | {"kind": "Deployment"}).stderr
    space.wait_for_pods(2, is_labelled)
    controller_has_passed(space)
    pods = space.pods()
    assert [(zone_of(pod), annotations_of(pod)[ROLE]) for pod in pods] == [("eu-west-1b", "worker")] * 2
    assert (
        not {ROLE, names.REWRITTEN} & labels_of(pods[0]).keys() and "grpc" in first_container(pods[0])["readinessProbe"]
    )


def test_labels_follow_the_node_whoever_wrote_them_first(space):
    space.plane.add_node(node := unique("node"), {ZONE: "first"})
    pod = make_pod(command=None, spec={"nodeName": node})
    stateful = make_workload("set", pod, kind="StatefulSet", serviceName="set")
    space.create(pod)
    space.create(stateful)
    space.wait_for_pods(2, is_labelled)
    debug = "debug", "app", "--copy-to=copy", "--keep-labels", "--same-node", "--set-image=app=app:2"
    recent_kubectl = control_plane_binaries() / "kubectl"  # 1.30's has no --keep-labels
    subprocess.run([recent_kubectl, "--kubeconfig", space.plane.kubeconfig, "-n", space.name, *debug], check=True)
    space.kubectl("delete", "statefulset", "set", "--cascade=orphan")
    uid = space.create(stateful)["metadata"]["uid"]
    space.wait_for_pod(lambda pod: controller_of(pod).get("uid") == uid, "set-0")
    relabel_node(space.plane, node, {ZONE: "second"})
    space.wait_for_pods(3, lambda pod: zone_of(pod) == "second", seconds=30)
    assert "pod-topology" not in space.podwright("audit").stdout


@pytest.mark.parametrize("flags", [[], ["--server-side"]])
@pytest.mark.parametrize("env", [None, []])
def test_applying_a_bare_pod_with_an_empty_env_twice(space, env, flags):
    pod = make_pod(command=None, container={"env": env}, spec=UNSCHEDULED)
    space.apply(pod, *flags)
    first = space.pod()
    space.apply(pod, *flags)
    space.apply(pod, *flags)
    assert space.pod()["spec"] == first["spec"] and first_container(first)["env"]


def test_the_service_account_may_change_only_its_own_keys(install, space):
    space.create(make_pod(spec=UNSCHEDULED, labels={"app": "a"}, annotations={"note": "a"}))
    space.create(make_pod("bare", command=None, spec=UNSCHEDULED))
    ours = Cluster(install.kubeconfig)

    def allowed(name, metadata, **rest):
        try:
            return bool(ours.merge(space.url("pods", name), {"metadata": metadata, **rest}, query={"dryRun": "All"}))
        except ApiError as error:
            assert "podwright may" in str(error)
            return False

    zone = {ZONE: "a", names.LABELLED: "true"}
    owners = [{"apiVersion": "v1", "kind": "Node", "name": "gone", "uid": "gone"}]
    for name in "app", "bare":
        assert allowed(name, {"labels": zone}) and allowed(name, {"labels": zone, "annotations": {ZONE: "a"}})
        for more in (
            {"labels": zone | {"new": ""}},
            {"labels": zone | {names.TOPOLOGY: "skip"}},
            {"labels": zone, "annotations": {"note": "b"}},
            {"labels": zone, "finalizers": ["example.com/hold"]},
            {"labels": zone, "ownerReferences": owners},
        ):
            assert not allowed(name, more), more
        assert not allowed(name, {"labels": zone}, spec={"activeDeadlineSeconds": 1})
    for gone_or_changed in {"labels": {"app": "b"}}, {"labels": {"app": None}}, {"labels": None}, {"annotations": None}:
        assert not allowed("app", gone_or_changed), gone_or_changed
