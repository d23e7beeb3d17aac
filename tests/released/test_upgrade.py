"""From each release's own chart and code to today's, with real Helm and no other step."""

import json

import pytest

from scripts.version import read_version
from tests.objects import PLAIN, exec_probe, first_container, make_pod, make_service, make_workload, zone_of
from tests.released import live
from tests.released.helm_install import HelmInstall
from tests.released.history import COMMITS
from tests.support import ROOT, Space, relabel_node
from tests.support.diagnosing import enforce
from webhook import names
from webhook.demo.binaries import control_plane_binaries
from webhook.demo.control_plane import ControlPlane
from webhook.demo.process import wait_for
from webhook.demo.story import add_nodes
from webhook.kube.client.paths import path
from webhook.kube.objects import annotations_of, labels_of

RACK = "example.com/rack"
FACTS = {"facts": {RACK: {"env": "RACK", "default": "none"}}}
# The major version of Helm, and the values of the first install.
INSTALLS = {
    "b479d8d": (3, {"config": FACTS, "global": {"imagePullSecrets": "mirror"}}),
    "3e74e15": (4, {"config": FACTS | {"zones": {"services": True}}, "global": {"imagePullSecrets": ["mirror"]}}),
    "6d391ec": (
        4,
        {"config": FACTS | {"zones": {"services": True, "routing": True}}, "global": {"imagePullSecrets": ["mirror"]}},
    ),
}
ON_A, ON_B = {"nodeName": "worker-a"}, {"nodeSelector": {"kubernetes.io/hostname": "worker-b"}}
CONTROLLER_LABELS = "pod-template-hash", "controller-revision-hash", "batch.kubernetes.io/controller-uid"


@pytest.fixture
def plane():
    with ControlPlane(control_plane_binaries()) as plane:
        add_nodes(plane)
        yield plane


def apply_bare_pods(space, round_):
    """Each has a label that a controller would give, and a probe whose handler and timeout get rewritten."""
    container = {"readinessProbe": exec_probe([*PLAIN, "-rpc-timeout=5s"], timeoutSeconds=1)}
    for index, label in enumerate(CONTROLLER_LABELS):
        pod = make_pod(f"bare-{index}", container=container, labels={label: "copied", "round": round_}, spec=ON_A)
        space.apply(pod, *(["--server-side"] if index else []))
    pods = space.pods(f"round={round_}")
    assert ["grpc" in first_container(pod)["readinessProbe"] for pod in pods] == [True] * len(CONTROLLER_LABELS)


def snapshot(space):
    """All that podwright may have written, which an upgrade must leave as it is. Only an empty fact may change."""
    return {
        each["metadata"]["uid"]: (
            each["spec"],
            {key: value for key, value in labels_of(each).items() if key != "round"},
            {key: value for key, value in annotations_of(each).items() if not key.startswith("kubectl.")},
        )
        for each in (*space.pods(), *space.cluster.list(space.url("services")))
        if each["metadata"]["name"] != "no-rack"
    }


def clients_record(plane):
    routed = live.routed_slice(plane.cluster)
    return json.loads(annotations_of(routed)[names.CLIENTS_RECORD]) if routed else {}


def wait_for_leader(plane):
    lease = path("leases", names.INSTALL_NAMESPACE, names.INSTALL_NAME)
    wait_for("a leader", lambda: (found := plane.cluster.find(lease)) and found["spec"].get("holderIdentity"))


def doctor_passes(space):
    result = space.podwright("doctor")
    grades = {line.split()[1]: line.split()[0] for line in result.stdout.splitlines()}
    assert result.returncode == 0 and set(grades.values()) <= {"ok", "skip"}, result.stdout + result.stderr
    assert grades["permissions"] == grades["dry"] == grades["rehearsal"] == "ok"


def doctor_names_the_versions(plane, released):
    """Where pods must have their facts, and a policy forbids the node affinity that only a later release adds."""
    strict = Space(plane)
    strict.create(make_workload(replicas=0))
    if released == "0.1.0":
        enforce(strict, "!has(object.spec.affinity)", "no affinity")
    strict.label({names.TOPOLOGY: "require"})
    result = strict.podwright("doctor", "-o", "json")
    strict.label({names.TOPOLOGY: None})
    assert result.returncode == 0, result.stdout + result.stderr
    first, *others = json.loads(result.stdout)["checks"]
    assert (first["check"], first["grade"]) == ("version", "warn") and "upgrade" in first["fix"]
    assert released in first["message"] and read_version(ROOT) in first["message"]
    left_out = "webhook", "config", "permissions", "nodes", "startup", "routing"
    assert first["message"].endswith(", ".join(left_out)) and not any(each["check"] in left_out for each in others)
    warned = [each["check"] for each in others if each["grade"] == "warn"]
    assert warned == (["rehearsal"] if released == "0.1.0" else []), others
    assert {"dry run", "leader", "workloads"} <= {each["check"] for each in others if each["grade"] == "ok"}


@pytest.mark.parametrize("commit", COMMITS)
def test_an_upgrade_needs_no_manual_step(plane, checkout, commit):
    major, values = INSTALLS[commit]
    install, space = HelmInstall(plane, major), Space(plane)
    install.helm(
        "install",
        checkout(commit),
        "--create-namespace",
        *(f"--set-json={key}={json.dumps(value)}" for key, value in values.items()),
    )
    install.serve(checkout(commit))

    apply_bare_pods(space, "before")
    has_zones = "zones" in values["config"]
    pod = make_pod(annotations={names.SCALE_DOWN: "balanced"} if has_zones else {}, spec=ON_B)
    space.create(make_workload(pod=pod, replicas=2))
    space.wait_for_pods(5, zone_of)
    if has_zones:
        service = make_service()
        service["metadata"]["annotations"] = {names.PER_ZONE: "fallback"}
        space.create(service)
        wait_for("per-zone Services", lambda: len(list(space.cluster.list(space.url("services")))) == 4)
        wait_for("a deletion cost", lambda: any(names.OUR_COST in annotations_of(pod) for pod in space.pods()))
    relabel_node(plane, "worker-c", {RACK: ""})
    space.create(make_pod("no-rack", spec={"nodeSelector": {"kubernetes.io/hostname": "worker-c"}}))
    rack = labels_of(space.labelled("no-rack"))[RACK]
    assert rack == ("" if commit == "b479d8d" else "none")
    if has_routing := "routing" in values["config"].get("zones", {}):
        live.populate_routing(plane)
        live.populate_steering(plane)
        steered = live.steered_pod(plane.cluster)
        assert "version" not in clients_record(plane)
    wait_for_leader(plane)
    doctor_names_the_versions(plane, COMMITS[commit])
    before = snapshot(space)

    install.helm("upgrade", ROOT, "--reuse-values")
    deployment = plane.cluster.get(path("deployments", names.INSTALL_NAMESPACE, names.INSTALL_NAME))
    spec = deployment["spec"]["template"]["spec"]
    assert spec["imagePullSecrets"] == [{"name": "mirror"}]
    assert spec["containers"][0]["image"].endswith(f":{read_version(ROOT)}")
    apply_bare_pods(space, "old-replica")
    install.shut_down()
    install.serve(ROOT)
    apply_bare_pods(space, "new-replica")
    wait_for_leader(plane)
    doctor_passes(space)
    assert snapshot(space) == before
    space.wait_for_pod(lambda pod: labels_of(pod)[RACK] == annotations_of(pod)[RACK] == "none", "no-rack")
    if has_routing:
        wait_for("the hints, with today's record", lambda: clients_record(plane).get("version") == 2)
        live.apply_steered_pod(plane)
        assert live.steered_pod(plane.cluster)["spec"] == steered["spec"]

    relabel_node(plane, "worker-b", {RACK: "7"})
    space.kubectl("scale", "deployment/app", "--replicas=3")
    space.wait_for_pods(3, lambda pod: labels_of(pod).get(RACK) == "7", "app=app")

    if has_routing:  # the latest release, to which the changelog says how to go back
        wait_for(
            "the new pod's cost", lambda: "-2" in (annotations_of(pod).get(names.OUR_COST) for pod in space.pods())
        )
        before = snapshot(space)
        install.roll_back()
        install.shut_down()
        install.serve(checkout(commit))
        wait_for("the hints, with the older record", lambda: (each := clients_record(plane)) and "version" not in each)
        apply_bare_pods(space, "rolled-back")
        assert snapshot(space) == before

    if not has_zones:  # per-zone Services need the labels
        install.helm("upgrade", ROOT, "--reuse-values", "--set=config.topology.labels=false")
        install.shut_down()
        install.serve(ROOT)
        apply_bare_pods(space, "labels-off")
