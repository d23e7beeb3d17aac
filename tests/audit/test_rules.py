import pytest

from tests.objects import admitted, make_pod, make_view, make_workload
from webhook import names
from webhook.audit.rules import check
from webhook.config import Config
from webhook.core.checks.subjects import AuditedObject, AuditedPod
from webhook.errors import UserError
from webhook.kube.selectors import parse_selector

ZONE_FIELD = {"fieldRef": {"fieldPath": f"metadata.labels['{names.ZONE}']"}}


def reasons(pod, facts=None):
    return [assessment.code for assessment in check(AuditedPod(pod, make_view(), facts))]


@pytest.mark.parametrize(
    ("script", "leftover"),
    [
        ("cp /bin/grpc_health_probe /tools/", True),
        ("set -e\ncurl -L $URL \\\n -o /t/grpc_health_probe\nchmod +x /t/*", True),
        ("cp /bin/grpc_health_probe /tools/ && cp /bin/server /tools/", False),
        ("cp /bin/grpc_health_probe /tools/; echo a > /tools/config", False),
        ("until grpc_health_probe -addr=db:1; do sleep 1; done", False),
    ],
)
def test_leftovers(script, leftover):
    spec = {"initContainers": [{"name": "init", "command": ["sh", "-c", script]}]}
    assert ("unused-download" in reasons(make_pod(command=None, spec=spec))) == leftover
    assert "unused-download" not in reasons(make_pod(spec=spec)) + reasons(admitted(make_pod(spec=spec)))


@pytest.mark.parametrize(
    ("container", "want"),
    [
        ({"command": ["sh", "-c", "echo ${K8S_NODE_ROLE}"]}, ["env-reference", "not-required"]),
        ({"env": [{"name": "RACK", "valueFrom": ZONE_FIELD}]}, ["env-reference"]),
        ({"args": ["$(K8S_NODE_ZONE)"], "env": [{"name": "K8S_NODE_ZONE", "value": "mine"}]}, []),
        ({"args": ["$(K8S_NODE_ZONES)"]}, []),
    ],
)
def test_references_are_found_alike_in_a_template_and_its_pod(container, want):
    pod = make_pod(command=None, container=container)
    assert reasons(pod) == reasons(admitted(pod)) == want


def test_a_running_pod_that_the_webhook_never_saw():
    pod = make_pod(command=None, spec={"nodeName": "n"})
    pod["status"] = {
        "containerStatuses": [{"name": "app", "state": {"running": {"startedAt": "2020-01-01T00:00:00Z"}}}]
    }
    assert reasons(pod, {}) == ["env-absent"]


@pytest.mark.parametrize(
    ("key", "operator", "metadata", "conflict"),
    [
        (names.ZONE, "NotIn", {}, False),
        (names.LABELLED, "DoesNotExist", {}, True),
        (names.ZONE, "NotIn", {"labels": {names.ZONE: "mine"}}, False),
        (names.ZONE, "DoesNotExist", {"annotations": {names.TOPOLOGY: "skip"}}, False),
        ("canary", "DoesNotExist", {}, False),
    ],
)
def test_selector_conflicts(key, operator, metadata, conflict):
    workload = make_workload(
        pod=make_pod(**metadata), selector={"matchExpressions": [{"key": key, "operator": operator}]}
    )
    assert bool(list(check(AuditedObject(workload, Config())))) == conflict


@pytest.mark.parametrize(
    ("version", "key", "result", "cure"),
    [
        ("apps/v1", names.ZONE, "warn", "topology: skip"),
        ("example.com/v1", names.ZONE, "fail", "topology: skip"),
        ("example.com/v1", names.REWRITTEN, "fail", "probes: keep"),
    ],
)
def test_only_a_controller_that_cannot_be_asked_runs_away_and_the_advice_cures_it(version, key, result, cure):
    selector = {"matchExpressions": [{"key": key, "operator": "DoesNotExist"}]}
    [found] = check(AuditedObject(make_workload(selector=selector) | {"apiVersion": version}, Config()))
    assert found.result == result and found.next_step.advice.endswith(cure)
    cured = make_pod(annotations=dict([f"podwright.dev/{cure}".split(": ")]))
    assert key not in admitted(cured | {"spec": cured["spec"] | {"nodeName": "n"}}, facts={names.ZONE: "a"})[
        "metadata"
    ].get("labels", {})
    assert not list(
        check(AuditedObject(make_workload(pod=cured, selector=selector) | {"apiVersion": version}, Config()))
    )


@pytest.mark.parametrize(
    ("selector", "want"),
    [("a=1,b", True), ("a==2", False), ("c!=1", True), ("!a", False), ("a in (2, 1),c notin (x)", True), ("b=", True)],
)
def test_label_selectors(selector, want):
    assert parse_selector(selector)({"a": "1", "b": ""}) is want


def test_a_bad_selector_is_refused():
    with pytest.raises(UserError, match="not a label selector"):
        parse_selector("a in 1")
