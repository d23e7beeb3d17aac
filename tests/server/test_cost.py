"""The work of a review is bounded by its size. These tests count the work, and never time it."""

import json
import sys

import pytest

from tests.objects import first_container, make_pod, make_view, make_workload
from tests.server.test_handlers import Known
from webhook import names
from webhook.core.review import TooLarge
from webhook.server.cost import MOST_CONTAINERS, check_cost
from webhook.server.handlers import ROUTES

VIEW = make_view({"topology": {"labels": False}})


def repeated(count, **container):
    pod = make_pod(container=container)
    pod["spec"]["containers"] *= count
    return pod


def recorded(count):
    """Probes without a handler, which the record gives a command."""
    entry = {"exec": {"command": ["grpc_health_probe", "$(A)" * 1000]}, "grpc": {"port": 1}}
    record = {"version": 1, "owner": "", "probes": {"app": {"readinessProbe": entry}}}
    pod = repeated(count, readinessProbe={})
    pod["metadata"]["annotations"] = {names.PROBE_RECORD: json.dumps(record).replace("$", "\\u0024")}
    return pod


def handle(obj, operation="CREATE"):
    _, handler = ROUTES["pods" if obj["kind"] == "Pod" else "deployments", "", operation]
    return handler({"object": obj, "oldObject": obj, "namespace": "shop"}, VIEW, Known())


def lines_run(obj):
    count = 0

    def trace(*_):
        nonlocal count
        count += 1
        return trace

    earlier = sys.gettrace()
    sys.settrace(trace)
    try:
        handle(obj)
    finally:
        sys.settrace(earlier)
    return count


TOO_COSTLY = {
    "containers": repeated(MOST_CONTAINERS + 1, readinessProbe=None),
    "probes times containers": repeated(500),
    "probes times tokens": repeated(20, env=[{}] * 2000),
    "probes times variables": repeated(20, args=["$(A)" * 200]),
    "recorded probes": recorded(100),
}


@pytest.mark.parametrize("shape", TOO_COSTLY)
@pytest.mark.parametrize(("as_template", "operation"), [(False, "CREATE"), (False, "UPDATE"), (True, "CREATE")])
def test_a_costly_pod_does_not_reach_the_rules(shape, as_template, operation):
    pod = TOO_COSTLY[shape]
    with pytest.raises(TooLarge):
        handle(make_workload(pod=pod) if as_template else pod, operation)


@pytest.mark.parametrize(
    "pod",
    [
        repeated(50),
        repeated(MOST_CONTAINERS, readinessProbe={"tcpSocket": {"port": 1}}),
        repeated(3, args=["x" * 400_000]),
        repeated(1, env=[{"name": f"SETTING_{each}", "value": "x"} for each in range(40_000)]),
    ],
    ids=["50 probes", "other probes", "1.2 MB", "40,000 env entries"],
)
def test_a_large_pod_gets_its_env(pod):
    check_cost(pod)
    assert "K8S_NODE_ZONE" in str(handle(pod).operations[0])


def repeated_ports(count):
    pod = make_pod()
    server = {"name": "server", "ports": first_container(pod)["ports"] * count, "env": [{"value": "1"}] * count}
    pod["spec"]["containers"].append(server)
    return pod


def label_references(count):
    reference = {"name": "A", "valueFrom": {"fieldRef": {"fieldPath": f"metadata.labels['{names.ZONE}']"}}}
    return make_workload(
        pod=make_pod(container={"env": [reference] * count}, labels={str(n): "" for n in range(count)})
    )


@pytest.mark.parametrize("shape", [repeated_ports, label_references])
def test_twice_the_size_is_at_most_twice_the_work(shape):
    assert lines_run(shape(400)) <= 2 * lines_run(shape(200))


def test_the_templates_of_a_kind_that_is_never_sent_are_not_searched():
    def fleet(count):
        return {"apiVersion": "example.com/v1", "kind": "Fleet", "spec": {"templates": [make_pod()] * count}}

    assert lines_run(fleet(100)) == lines_run(fleet(1))
