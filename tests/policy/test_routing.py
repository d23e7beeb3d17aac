"""From slices to hints: what is left alone, what stays put, and the patch."""

import random
from collections import Counter

import jsonpatch
import pytest

from tests.objects import make_service
from webhook.kube.slices import KUBERNETES_CONTROLLER, MANAGED_BY, SERVICE_NAME
from webhook.policy import names
from webhook.policy.routing import settings
from webhook.policy.routing.clients import can_run_clients, read_record, spread_like_nodes, write_record
from webhook.policy.routing.hints import read_slice
from webhook.policy.routing.patches import hint_operations
from webhook.policy.routing.plan import plan_service

EVEN = {"a": 1, "b": 1, "c": 1}
NO_NODES = {}.get


def pods(*counts):
    return [f"{zone}{at}" for zone, count in zip("abc", counts, strict=False) for at in range(count)]


def make_slice(pod_names, name="app-1", record=None, ports=("grpc",), **endpoint):
    """A pod's zone is the first letter of its name."""
    metadata = {"name": name, "labels": {SERVICE_NAME: "app", MANAGED_BY: KUBERNETES_CONTROLLER}}
    if record:
        metadata["annotations"] = {names.CLIENTS_RECORD: record}
    endpoints = [{"addresses": [pod], "zone": pod[0], "targetRef": {"uid": pod}, **endpoint} for pod in pod_names]
    return {
        "metadata": metadata,
        "addressType": "IPv4",
        "ports": [{"name": port} for port in ports],
        "endpoints": endpoints,
    }


def plan(*slices, clients=EVEN):
    return plan_service([read_slice(each) for each in slices], NO_NODES, clients, 1.5)


def admitted(written, *stored):
    return jsonpatch.apply_patch(written, hint_operations(written, map(read_slice, stored), NO_NODES, 1.5))


def test_the_order_and_the_split_into_slices_change_nothing():
    rng, every_pod = random.Random(1), pods(5, 12, 13)
    expected = plan(make_slice(every_pod))
    for _ in range(20):
        rng.shuffle(every_pod)
        cut = rng.randint(1, 28)  # one pod is in both, as while Kubernetes moves it
        assert plan(make_slice(every_pod[cut:], "app-2"), make_slice(every_pod[: cut + 1])) == expected


def test_one_pod_moves_few_hints():
    rng, moved = random.Random(2), []
    for _ in range(200):
        before = pods(rng.randint(3, 12), rng.randint(15, 40), rng.randint(15, 40))
        after = rng.sample(before, len(before) - 1)
        old, new = (plan(make_slice(each)).hints["IPv4"] for each in (before, after))
        moved.append(sum(old[key] != hint for key, hint in new.items()))
    assert max(moved) <= 3 and sum(moved) / len(moved) < 1


def test_a_share_near_a_threshold_does_not_flap():
    """With 4/4/4, a zone needs a fifth server once it has more than half of the clients."""
    servers, record, seen = pods(4, 4, 4), None, []
    for in_a in 49, 51, 50, 51, 49, 52, 48, 40:
        result = plan(make_slice(servers, record=record), clients={"a": in_a, "b": 25, "c": 75 - in_a})
        record = result.record
        seen.append(sum("a" in hint for hint in result.hints["IPv4"].values()))
        assert result.outcome.is_within(1.5)
    assert seen == [4, 5, 5, 5, 5, 5, 5, 4]


def test_a_port_that_only_some_pods_have_must_be_safe_too():
    old, new = make_slice(["a0", "b0", "b1", "b2", "b3", "c0"], ports=("grpc", "admin")), ["a1", "a2", "a3", "c1", "c2"]
    assert plan(old, make_slice(new, "app-2", ports=("grpc", "admin"))).has_hints
    assert not plan(old, make_slice(new, "app-2")).has_hints


def test_a_new_slice_takes_the_record_from_the_others():
    stored = make_slice(pods(0, 4, 4), record=write_record(EVEN))
    result = admitted(make_slice(["a0"], ""), stored)
    assert result["metadata"]["annotations"] == stored["metadata"]["annotations"]
    assert result["endpoints"][0]["hints"] == {"forZones": [{"name": "a"}]}
    assert admitted(result, stored) == result


def test_only_ready_endpoints_are_hinted_or_counted():
    written = make_slice(pods(2, 4, 4), record=write_record(EVEN))
    written["endpoints"][0]["conditions"] = {"ready": False, "serving": True, "terminating": True}
    leaving, *ready = admitted(written)["endpoints"]
    assert leaving == written["endpoints"][0]
    assert Counter(each["hints"]["forZones"][0]["name"] for each in ready) == {"a": 2, "b": 3, "c": 4}


def test_hints_of_kubernetes_that_would_overload_a_server_are_removed():
    written = make_slice(pods(1, 1), record='{"a":1}', hints={"forZones": [{"name": "a"}]})
    assert not any("hints" in each for each in admitted(written)["endpoints"])


@pytest.mark.parametrize("record", [None, "x", "[]", '{"a":0}', '{"a":-1}', '{"a":1.5}', '{"a":true}', '{"a":"1"}'])
def test_without_a_record_that_we_wrote_nothing_changes(record):
    assert read_record(record or "") is None
    assert hint_operations(make_slice(pods(1, 4, 4), record=record), [], NO_NODES, 1.5) == []


@pytest.mark.parametrize(
    ("spec", "can"),
    [
        ({}, True),
        ({"unschedulable": True}, False),
        ({"taints": [{"effect": "NoSchedule"}]}, False),
        ({"taints": [{"effect": "PreferNoSchedule"}]}, True),
    ],
)
def test_nodes_that_can_run_clients(spec, can):
    assert can_run_clients({"spec": spec}) == can


def test_where_every_node_is_tainted_all_count():
    assert spread_like_nodes([("a", False), ("b", False)]) == {"a": 1, "b": 1}
    assert spread_like_nodes([("a", False), ("b", True)]) == {"b": 1}


@pytest.mark.parametrize(
    ("spec", "annotations", "reason"),
    [
        ({"trafficDistribution": "PreferSameZone", "externalTrafficPolicy": "Local"}, {}, ""),
        ({"trafficDistribution": "PreferSameNode"}, {}, "it has trafficDistribution: PreferSameNode"),
        ({"type": "ExternalName"}, {}, "it is an ExternalName"),
        ({"selector": None}, {}, "it has no selector"),
        ({"selector": {names.ZONE: "a"}}, {}, "it is a per-zone Service"),
        ({}, {"service.kubernetes.io/topology-aware-hints": "auto"}, "it has the annotation"),
        ({}, {settings.TOPOLOGY_MODE: "Disabled"}, "it has the annotation"),
    ],
)
def test_why_a_service_is_left_alone(spec, annotations, reason):
    service = make_service(**spec)
    service["metadata"]["annotations"] = annotations
    found = settings.why_left_alone(service)
    assert found.startswith(reason) and bool(found) == bool(reason)
