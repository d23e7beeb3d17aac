"""doctor and the audit fail over harm, and following their advice ends it."""

import json
import re
import shlex

import pytest

from tests.objects import first_container, make_pod, make_workload
from tests.support import Space, is_labelled, podwright
from tests.support.diagnosing import KEEP, NO_GRPC, SAME_LABELS, annotate_template, doctor, enforce, findings
from webhook import names
from webhook.demo.process import wait_for
from webhook.kube.client.paths import path, pod_path
from webhook.kube.objects import annotations_of

ON_A = {"nodeName": "worker-a"}
LONG_AGO = "2020-01-01T00:00:00Z"


def is_native(pod):
    return "grpc" in first_container(pod)["readinessProbe"]


def is_clean(space):
    return [line.split()[0] for line in doctor(space, "workloads")[1]] == ["ok"]


def wait_for_event(space, reason):
    wait_for(reason, lambda: list(space.cluster.list(space.url("events"), {"fieldSelector": f"reason={reason}"})))


def stall(space, pod):
    running = {"name": "app", "image": "app:1", "imageID": "", "restartCount": 0, "ready": False, "started": True}
    status = {
        "phase": "Running",
        "startTime": LONG_AGO,
        "conditions": [{"type": "ContainersReady", "status": "False", "lastTransitionTime": LONG_AGO}],
        "containerStatuses": [running | {"state": {"running": {"startedAt": LONG_AGO}}}],
    }
    space.cluster.merge(pod_path(pod) + "/status", {"status": status})


@pytest.mark.parametrize("cure", ["keep", "policy"])
def test_refused_pods(space, cure):
    lift = enforce(space, NO_GRPC, "house rule 7")
    space.create(make_workload(strategy={"type": "Recreate"}, pod=make_pod(spec={"schedulerName": "nobody"})))
    space.wait_for_pods(1)
    wait_for_event(space, names.STEPPED_BACK)
    [finding] = findings(space, "refused-pods")
    assert (finding["result"], finding["name"], finding["reason"]) == ("fail", "app", "stepped-back")
    assert "house rule 7" in finding["message"]
    assert [each["reason"] for each in findings(space, "grpc-probe")] == ["refused"]
    everywhere = podwright("doctor", kubeconfig=space.plane.kubeconfig)
    assert everywhere.returncode == 1
    for check in "workloads", "rehearsal":
        assert f"fail  {check:<13}Deployment/app in {space.name}" in everywhere.stdout

    if cure == "keep":
        annotate_template(space, KEEP)
    else:
        lift()
        space.kubectl("rollout", "restart", "deployment/app")
    space.wait_for_pods(1, is_native if cure == "policy" else lambda pod: names.PROBES in annotations_of(pod))
    assert is_clean(space)


@pytest.mark.parametrize("labels", [{}, {names.ENABLED: "true"}])
def test_under_keep_a_refused_rewrite_is_a_warning(install, labels):
    space = Space(install.plane, labels | KEEP)
    enforce(space, NO_GRPC, "house rule 7")
    space.create(make_workload(replicas=0))
    code, [line] = doctor(space, "rehearsal")
    assert code == 0 and line.startswith("warn") and "once rewritten" in line and "house rule 7" in line


def test_a_stalled_probe_fails_and_the_printed_command_replaces_the_pod(space):
    space.create(make_workload(pod=make_pod(spec=ON_A), replicas=3))
    *stuck, starting = space.wait_for_pods(3, is_native)
    for pod in stuck:
        stall(space, pod)
    found = [(each["rule"], each["result"], each["count"]) for each in findings(space)]
    assert found == [("stalled-probe", "fail", 2)]
    page = space.podwright("audit", "-o", "html").stdout
    assert ">1 fail<" in page and "0 of 1 probes native" in page

    code, [line] = doctor(space, "workloads")
    assert code == 1 and line.startswith(f"fail workloads Deployment/app in {space.name} app readinessProbe")
    command = shlex.split(line[line.index("kubectl delete") :])
    assert command[-2:] == [pod["metadata"]["name"] for pod in stuck]
    evidence = path("configmaps", names.INSTALL_NAMESPACE, names.EVIDENCE)
    wait_for("the evidence", lambda: space.name in json.dumps(space.cluster.find(evidence)))
    wait_for("the webhook to see it", lambda: not is_native(space.create(make_pod("next"), dryRun="All")))
    space.plane.kubectl(*command[1:], "--wait=false")  # no kubelet ends them
    pods = space.wait_for_pods(3)
    assert [pod["metadata"]["name"] for pod in pods if is_native(pod)] == [starting["metadata"]["name"]]
    assert is_clean(space)


def test_a_stalled_bare_pod_is_created_again_with_keep(space):
    stall(space, space.create(make_pod(spec=ON_A)))
    _, [line] = doctor(space, "workloads")
    assert f"{names.PROBES}: keep" in line and line.endswith(f"kubectl delete pod -n {space.name} app")
    space.kubectl("delete", "pod", "app", "--force")
    assert not is_native(space.create(make_pod(spec=ON_A, annotations=KEEP)))
    assert is_clean(space)


def test_a_refused_label_patch(space):
    enforce(space, SAME_LABELS, "labels are frozen")
    space.create(make_pod(command=None))
    wait_for_event(space, "LabelsRefused")
    code, [line] = doctor(space, "workloads")
    assert code == 1 and line.startswith("fail workloads Pod/app") and "labels are frozen" in line
    assert [each["result"] for each in findings(space, "blocked-labels")] == ["fail"]
    space.kubectl("annotate", "pod", "app", f"{names.TOPOLOGY}=skip")
    assert is_clean(space)


def test_a_fight(space):
    space.create(make_pod(command=None))
    space.labelled()

    def undo():
        space.cluster.merge(space.url("pods", "app"), {"metadata": {"labels": {names.ZONE: None}}})
        return list(space.cluster.list(space.url("events"), {"fieldSelector": "reason=MetadataFight"}))

    wait_for("the fight", undo)
    code, [line] = doctor(space, "workloads")
    assert code == 1 and line.startswith("fail workloads Pod/app") and names.ZONE in line
    assert [each["reason"] for each in findings(space, "blocked-labels")] == ["metadata-fight"]
    space.kubectl("annotate", "pod", "app", f"{names.TOPOLOGY}=skip")
    assert is_clean(space)


def test_labels_that_are_overdue_without_an_event(space):
    enforce(space, SAME_LABELS, "labels are frozen")
    pod = space.create(make_pod(command=None))
    wait_for_event(space, "LabelsRefused")

    def clean_without_events():  # a change to the pod makes the controller try, and report, again
        space.kubectl("delete", "events", "--all")
        return is_clean(space)

    assert wait_for("a young pod to pass", clean_without_events, 15)
    bound = {"type": "PodScheduled", "status": "True", "lastTransitionTime": LONG_AGO}
    space.cluster.merge(pod_path(pod) + "/status", {"status": {"conditions": [bound]}})
    assert wait_for("a namespace that has just opted in to pass", clean_without_events, 15)
    space.cluster.merge(path("namespaces", name=space.name), {"metadata": {"managedFields": [{}]}})
    code, [line] = doctor(space, "workloads")
    assert code == 1 and "Pod/app" in line and "after more than a minute" in line


@pytest.mark.parametrize("creation", [["create"], ["apply", "--server-side", "--field-manager=other"]])
def test_the_printed_patch_cures_two_handlers_and_keeps_the_rest(space, creation):
    original, migrated = (
        make_workload(pod=make_pod(container=container, annotations={"team": "a"}))
        for container in ({}, {"readinessProbe": {"grpc": {"port": 50051}}})
    )
    space.kubectl(*creation, "-f", "-", stdin=json.dumps(original | {"spec": original["spec"] | {"replicas": 0}}))
    flags = creation[1:2]
    refused = space.apply(migrated, *flags, check=False)
    assert "more than 1 handler" in refused.stderr
    [command] = re.findall(r"Warning: run: kubectl (.*)", refused.stderr)
    space.plane.kubectl(*shlex.split(command))
    assert space.cluster.get(space.url("deployments", "app"))["spec"]["replicas"] == 0
    space.apply(migrated, *flags)
    assert [each["reason"] for each in findings(space)] == ["native"]


def test_a_fact_that_was_added_later(space, tmp_path):
    space.plane.mark_running(space.create(make_pod(command=None, spec=ON_A)), "192.0.2.1")
    space.wait_for_pod(is_labelled)
    (config := tmp_path / "config.yaml").write_text("facts: {example.com/rack: {env: RACK}}")
    report = space.podwright("audit", "--config", config).stdout
    assert (
        "RACK came into podwright's config after the pod was created" in report and "added no variables" not in report
    )
