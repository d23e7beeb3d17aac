import json

import pytest
import yaml

from tests.objects import make_pod, make_service, make_workload
from tests.support import ROOT, podwright
from webhook.documents.dump import to_yaml

ORDERS = ROOT / "examples/orders.yaml"


def reasons(text):
    findings = json.loads(podwright("audit", "-f", "-", "-o", "json", stdin=text).stdout)["findings"]
    return [(each["name"], each["reason"]) for each in findings if each["rule"].startswith("zone-")]


def test_services_come_from_files_and_the_audit_sees_them_drift():
    result = podwright("zones", "-f", ORDERS, "--zones", "A, b,c_1", "--emit-services")
    emitted = [each["metadata"]["name"] for each in yaml.safe_load_all(result.stdout)]
    assert emitted[:2] == ["orders-a", "orders-b"] and f"clients in c_1 must call {emitted[2]}" in result.stderr
    both = f"{ORDERS.read_text()}---\n{result.stdout}"
    assert podwright("zones", "-f", "-", "--zones=A,b,c_1", "--emit-services", stdin=both).stdout == result.stdout
    assert reasons(both) == []
    assert reasons(both.replace("      port: 50051", "      port: 1", 1)) == [(name, "drifted") for name in emitted]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--zones=a"], "pass all of -f"),
        (["--zones=a b", "--emit-services"], "not a label value"),
        (["x", "--zones=a", "--emit-services"], "no Service x"),
    ],
)
def test_a_mistake_is_named(arguments, cause):
    result = podwright("zones", "-f", ORDERS, *arguments)
    assert (result.returncode, result.stdout) == (2, "") and cause in result.stderr


def test_only_a_workload_behind_zone_routing_needs_a_spread_constraint():
    workload = make_workload(pod=make_pod(command=None))
    assert reasons(to_yaml([workload, make_service()])) == []
    assert reasons(to_yaml([workload, make_service(trafficDistribution="PreferClose")])) == [("app", "no-spread")]


def test_preview_resolves_the_authors_references():
    env = [{"name": "A", "value": "orders-$(K8S_NODE_ZONE)"}, {"name": "B", "value": "$$(K8S_NODE_ZONE)"}]
    pod = to_yaml([make_pod(container={"env": env, "args": ["--to=$(A):1", "--plain"]})])
    lines = podwright(
        "preview", "-f", "-", "--node-labels=topology.kubernetes.io/zone=z", stdin=pod
    ).stdout.splitlines()
    assert [line.split("expand to ")[1] for line in lines if "expand to" in line] == ["A=orders-z", "--to=orders-z:1"]


def emit(*services, flags=()):
    return podwright("zones", "-f", "-", "--zones=a", "--emit-services", *flags, stdin=to_yaml(list(services)))


def with_metadata(service, **metadata):
    return service | {"metadata": service["metadata"] | metadata}


@pytest.mark.parametrize(
    ("service", "cause"),
    [
        (make_service(selector=["a"]), "selector must be a mapping"),
        (make_service(selector={"version": 1}), "version must be a string"),
        (make_service(ports=[80]), "an item of ports must be a mapping"),
        (with_metadata(make_service(), labels=["a"]), "labels must be a mapping"),
    ],
)
def test_a_malformed_service_is_named(service, cause):
    result = emit(service)
    assert (result.returncode, result.stdout) == (2, "") and cause in result.stderr
    child = with_metadata(make_service("app-a"), labels={"podwright.dev/zone-of": "app"})
    assert cause in podwright("audit", "-f", "-", stdin=to_yaml([service, child])).stdout


def test_a_service_that_is_written_twice_counts_once_or_is_refused():
    assert emit(make_service(), make_service()).stdout == emit(make_service()).stdout
    result = emit(make_service(), make_service(ports=[{"port": 1}]))
    assert (result.returncode, result.stdout) == (2, "") and "the Service app differs between" in result.stderr


def test_a_namespace_and_a_name_choose_among_the_files():
    services = [with_metadata(make_service(), namespace=each) for each in ("shop", "bank")]
    [emitted] = yaml.safe_load_all(emit(*services, flags=["-n", "shop", "service/app"]).stdout)
    assert emitted["metadata"]["namespace"] == "shop"


def test_a_service_that_asks_for_per_zone_services():
    asks = {"podwright.dev/per-zone": "strict"}
    assert "not both" in emit(with_metadata(make_service(), annotations=asks)).stderr
    assert reasons(to_yaml([with_metadata(make_service(selector=None), annotations=asks)])) == [("app", "impossible")]


def test_preview_warns_of_a_variable_that_a_skipped_pod_will_not_get():
    pod = make_pod(container={"args": ["$(K8S_NODE_ZONE)"]}, annotations={"podwright.dev/topology": "skip"})
    assert "uses K8S_NODE_ZONE, but topology is skipped" in podwright("preview", "-f", "-", stdin=to_yaml([pod])).stdout


@pytest.mark.parametrize(
    ("service", "active", "warns"),
    [
        (make_service(), "other", False),
        (make_service(), "app", True),
        (make_service(selector={"app": "app", "rollouts-pod-template-hash": "6d7c"}), "other", True),
    ],
)
def test_a_selector_that_argo_rollouts_rewrites_is_warned_of(service, active, warns):
    rollout = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "metadata": {"name": "app"}}
    result = emit(service, rollout | {"spec": {"strategy": {"blueGreen": {"activeService": active}}}})
    assert result.returncode == 0 and ("Argo Rollouts rewrites" in result.stderr) == warns
