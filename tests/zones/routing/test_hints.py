"""Zone routing with the real EndpointSlice controller, and podwright under its ServiceAccount."""

import json
import time
from collections import Counter

import pytest

from tests.support import ACCOUNT, Space, metric, relabel_node, wait_until_not_called
from tests.support.routing import (
    GUARDED,
    add_pods,
    add_service,
    add_service_with_even_clients,
    hints_of,
    install_routing,
    layout_of,
    records,
    wait_for_hints,
    wait_for_outcome,
    wait_until_quiet,
)
from tests.support.services import events, set_ready, slices
from webhook import names
from webhook.demo.binaries import control_plane_binaries
from webhook.demo.control_plane import ControlPlane
from webhook.demo.process import wait_for
from webhook.demo.story import add_nodes
from webhook.kube.client.paths import path
from webhook.kube.objects import MANAGED_BY, SERVICE_NAME
from webhook.zones.rules.ceilings import read_record
from webhook.zones.rules.settings import OUR_TOPOLOGY_MODE, TOPOLOGY_MODE

SHORT = 1, 4, 4
LENT = {"a>a": 1, "b>a": 1, "b>b": 3, "c>c": 4}
OWN_ZONES = {"a>a": 1, "b>b": 4, "c>c": 4}
NO_HINTS = {"a>": 1, "b>": 4, "c>": 4}
CLIENTS_IN_A_AND_C = {"eu-west-1a": 1 / 4, "eu-west-1c": 3 / 4}


@pytest.fixture(scope="module")
def install():
    """With labels off, since routing must not need them."""
    with ControlPlane(control_plane_binaries(), ["--service-cluster-ip-range=10.96.0.0/16,fd00::/112"]) as plane:
        add_nodes(plane)
        yield install_routing(plane, topology={"labels": False})


@pytest.fixture
def space(install):
    space = Space(install.plane, GUARDED)  # and no other label
    yield space
    space.cluster.send("DELETE", space.url("services"))


def versions(space):
    found = [each for resource in ("services", "endpointslices") for each in space.cluster.list(space.url(resource))]
    return [each["metadata"]["resourceVersion"] for each in found]


def wait_for_widths(space, width, service="app"):
    """So many servers for each zone."""

    def widths():
        return Counter(zone for hints in layout_of(space, service).values() for hint in hints for zone in hint)

    wait_for(f"{width} servers for each zone", lambda: widths() == dict.fromkeys("abc", width), 30)


def edit_service(space, patch):
    space.cluster.merge(space.url("services", "app"), patch)


def test_hints_follow_the_servers_and_nothing_is_written_at_rest(install, space):
    add_pods(space, SHORT)
    created = add_service_with_even_clients(space, trafficDistribution="PreferClose", ipFamilyPolicy="RequireDualStack")
    for family in "IPv4", "IPv6":
        wait_for_hints(space, LENT, family=family)
    assert list(map(read_record, records(space))) == [{f"eu-west-1{zone}": 1 / 3 for zone in "abc"}] * 2

    add_pods(space, [2], first=1)
    wait_for_hints(space, {"a>a": 3, "b>b": 4, "c>c": 4})
    space.cluster.send("DELETE", space.url("pods", "app-a2"))  # with no kubelet, it stays terminating
    set_ready(space, "app-a1", False)
    wait_for_hints(space, LENT)
    set_ready(space, "app-a0", False)
    wait_for_outcome(space, 1 / 3, 1)
    assert space.cluster.get(space.url("services", "app")) == created

    wait_until_quiet(install)
    calls = "podwright_reviews_total", "podwright_routing_writes_total"
    before = versions(space), [metric(install, name) for name in calls]
    space.plane.add_node("unrelated", {}, [{"key": "broken", "effect": "NoExecute"}])
    space.plane.cluster.send("DELETE", path("nodes", name="unrelated"))
    time.sleep(2)
    assert (versions(space), [metric(install, name) for name in calls]) == before
    assert before[1][0] and metric(install, "podwright_routed_services", state="hinted") == 1
    assert metric(install, "podwright_routing_cross_zone_ratio") == pytest.approx(1 / 3)


def test_several_slices_are_planned_as_one(space):
    add_pods(space, (15, 45, 45))
    add_service_with_even_clients(space)
    wait_for_outcome(space, 9 / 72, 35 / 24)
    small = min(slices(space), key=lambda each: len(each["endpoints"]))
    assert len(small["endpoints"]) == 5
    for each in small["endpoints"]:  # the large slice must follow
        space.cluster.send("DELETE", space.url("pods", each["targetRef"]["name"]), {"gracePeriodSeconds": "0"})
    left = Counter(pod["spec"]["nodeName"] for pod in space.pods("app=app"))["worker-a"]
    wait_for("the other slice", lambda: hints_of(space).total() == 100, 30)
    wait_for_outcome(space, (23 - left) / 69, 100 / 69)


@pytest.mark.parametrize(
    ("spec", "afterwards"),
    [({}, NO_HINTS), ({"trafficDistribution": "PreferClose"}, OWN_ZONES)],
    ids=["plain", "close"],
)
def test_each_way_to_opt_out_gives_back_kubernetes_own_routing(space, spec, afterwards):
    add_pods(space, SHORT)
    add_service_with_even_clients(space, **spec)

    def label_service(value):
        return lambda: edit_service(space, {"metadata": {"labels": {names.ZONE_ROUTING: value}}})

    for opt_out, opt_in in [
        (label_service("none"), label_service(None)),
        (lambda: space.label({names.ZONE_ROUTING: None}), label_service("guarded")),
        (lambda: space.label({names.ENABLED: "false"}), lambda: space.label({names.ENABLED: None})),
        (label_service(None), lambda: None),
    ]:
        wait_for_hints(space, LENT)
        opt_out()
        wait_for_hints(space, afterwards)
        wait_for("our annotation to go", lambda: records(space) == [None], 30)
        opt_in()


def add_foreign_slice(space, service):
    metadata = {"name": "imported", "labels": {SERVICE_NAME: service, MANAGED_BY: "mesh.example.com"}}
    endpoints = [{"addresses": ["10.1.1.1"], "nodeName": "worker-a", "conditions": {"ready": False}}]
    return space.create(
        {"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "metadata": metadata}
        | {"addressType": "IPv4", "endpoints": endpoints}
    )


def test_services_that_are_left_alone(install, space):
    add_pods(space, SHORT)
    foreign = add_foreign_slice(space, "foreign")
    others = {
        "foreign": {},
        "headless": {"clusterIP": "None"},
        "auto": {"annotations": {TOPOLOGY_MODE: "Auto"}},
        "same-node": {"trafficDistribution": "PreferSameNode"},
        "local": {"internalTrafficPolicy": "Local"},
        "external-local": {"type": "NodePort", "externalTrafficPolicy": "Local"},
        "sticky": {"sessionAffinity": "ClientIP"},
        "none": {"labels": {names.ZONE_ROUTING: "none"}},
    }
    if install.plane.cluster.minor_version() < 34:
        del others["same-node"]
    for name, settings in others.items():
        add_service_with_even_clients(space, name, **settings)
    add_service_with_even_clients(space, annotations={TOPOLOGY_MODE: OUR_TOPOLOGY_MODE})
    outside = Space(install.plane, GUARDED | {names.ENABLED: "false"})
    add_pods(outside, (3, 3))
    add_service(outside, labels=GUARDED)
    wait_for_hints(space, LENT)
    wait_for("each to be seen", lambda: metric(install, "podwright_routed_services", state="left-alone") >= 6, 30)
    add_service_with_even_clients(space, "marker")
    wait_for_hints(space, LENT, "marker")
    assert {record for name in others for record in records(space, name)} == {None} == set(records(outside))
    assert all(hints_of(space, name)["b>a"] == 0 for name in others if name != "auto")
    assert space.cluster.get(space.url("endpointslices", "imported")) == foreign

    space.cluster.send("DELETE", space.url("endpointslices", "imported"))
    wait_for_hints(space, LENT, "foreign")
    edit_service(space, {"spec": {"internalTrafficPolicy": "Local"}})
    wait_for_hints(space, NO_HINTS)


def test_unknown_clients_get_hints_that_are_safe_wherever_they_are(space):
    add_pods(space, (3, 3, 3))
    add_service(space)
    add_service_with_even_clients(space, "node-port", type="NodePort")
    add_service(space, "looser", annotations={names.MAX_LOAD: "2.25"})
    add_service(space, "misspelt", annotations={names.MAX_LOAD: "2,25"})
    for service, width in {"app": 6, "node-port": 6, "looser": 4, "misspelt": 6}.items():
        wait_for_widths(space, width, service)
    [told] = events(space, "ZoneRoutingMaxLoad")
    assert "not '2,25'" in told and not events(space, "ZoneRoutingClients")


def test_a_zone_uses_a_second_server_unless_the_service_prefers_its_own(space):
    add_pods(space, (1, 1, 1))
    add_service_with_even_clients(space)
    add_service_with_even_clients(space, "close", trafficDistribution="PreferClose")
    wait_for_widths(space, 2)
    wait_for("the leader", lambda: all(records(space, "close") or [None]), 30)
    wait_for_widths(space, 1, "close")


def test_hints_that_gain_nothing_are_taken_off(space):
    add_pods(space, (3, 3))
    add_service(space)
    wait_for("hints", lambda: hints_of(space)["a>a"], 30)
    for at in range(3):
        set_ready(space, f"app-b{at}", False)
    wait_for("our annotation to go", lambda: records(space) == [None], 30)
    assert hints_of(space) == {"a>": 3}


def test_named_clients_are_followed(install, space):
    front, jobs = Space(install.plane, {}), Space(install.plane, {})
    add_pods(space, (4, 4, 4))
    add_pods(space, (0, 0, 9), "other")
    add_service(space, annotations={names.CLIENTS: "app=web", names.CLIENTS_NAMESPACE: f"{front.name}, {jobs.name}"})
    add_service(space, "misspelt", annotations={names.CLIENTS: "app in web"})
    add_service(space, "lost", annotations={names.CLIENTS: "app=app", names.CLIENTS_NAMESPACE: f"{space.name},jbos"})
    wait_for("the Event", lambda: "in jbos, but there is no such" in str(events(space, "ZoneRoutingClients")), 30)
    assert "in jbos, but there is no such namespace" in space.podwright("zones", "lost").stdout
    add_service(space, "nearby", annotations={names.CLIENTS: "app=other"})
    for service in "app", "misspelt":
        wait_for_widths(space, 8, service)
    wait_for_outcome(space, 1 / 2, 1.5, {"c": 1}, "nearby")
    told = " ".join(events(space, "ZoneRoutingClients"))
    assert "'app in web' is not a label selector" in told and "no such pod" in told and "app=other" not in told

    add_pods(front, (4, 0, 0), "web")  # few, so that the last client moves the shares by enough to count
    add_pods(jobs, (0, 1, 1), "web")
    wait_for_outcome(space, 2 / 9, 4 / 3, {"a": 4, "b": 1, "c": 1})
    edit_service(space, {"metadata": {"annotations": {names.CLIENTS: None, names.CLIENTS_NAMESPACE: None}}})
    wait_for_widths(space, 8)


def test_a_pod_on_a_dead_node_is_no_client(space):
    def set_node_ready(status):
        conditions = [{"type": "Ready", "status": status}]
        space.cluster.merge(path("nodes", name="worker-c") + "/status", {"status": {"conditions": conditions}})

    add_pods(space, (4, 4))
    add_pods(space, (1, 0, 3), "web")
    add_service(space, annotations={names.CLIENTS: "app=web"})
    wait_for("the leader", lambda: [*map(read_record, filter(None, records(space)))] == [CLIENTS_IN_A_AND_C], 30)
    set_node_ready("Unknown")
    try:
        wait_for_outcome(space, 1 / 3, 4 / 3, {"a": 1})
    finally:
        set_node_ready("True")


def test_a_namespace_may_name_only_ten_others(install, space):
    for at in range(11):
        others = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": f"{space.name}-{at}"}}
        space.cluster.send("POST", path("namespaces"), body=others)
        add_service(space, f"app-{at}", annotations={names.CLIENTS_NAMESPACE: f"{space.name}-{at}"})
    wait_for("the Event", lambda: "at most 10 client namespaces" in " ".join(events(space, "ZoneRoutingClients")), 30)


def test_a_zone_label_that_comes_late(space):
    space.plane.add_node("worker-d", {})
    try:
        add_pods(space, (2, 2, 2, 2))
        add_service(space, trafficDistribution="PreferClose", annotations={names.MAX_LOAD: "4"})
        wait_for_hints(space, {"a>a": 2, "b>b": 2, "c>c": 2, "d>": 2})
        relabel_node(space.plane, "worker-d", {names.ZONE: "eu-west-1d"})
        wait_for_hints(space, {f"{zone}>{zone}": 2 for zone in "abcd"})
    finally:
        space.cluster.send("DELETE", path("nodes", name="worker-d"))


def test_the_admission_policy_confines_podwright(install, space):
    add_pods(space, (2, 2, 2))
    add_service_with_even_clients(space)
    add_service(space, "none", labels={names.ZONE_ROUTING: "none"})
    add_foreign_slice(space, "other")
    wait_for_hints(space, {"a>a": 2, "b>b": 2, "c>c": 2})
    [ours], [opted_out] = slices(space), wait_for("its slice", lambda: slices(space, "none"))
    record = {"op": "add", "path": "/metadata/annotations", "value": {names.CLIENTS_RECORD: "{}"}}

    def refusal(name, operation):
        patch = "--type=json", "--dry-run=server", "-p", json.dumps([operation])
        return space.kubectl("patch", "endpointslice", name, *patch, ACCOUNT, check=False).stderr

    for field, value in {
        "endpoints/0/addresses": ["10.6.6.6"],
        "endpoints/0/conditions/ready": False,
        "endpoints/0/nodeName": "elsewhere",
        "endpoints/-": {"addresses": ["10.6.6.6"]},
        "ports/0/port": 1,
        "metadata/labels/kubernetes.io~1service-name": "other",
        "metadata/annotations/other": "",
        "metadata/ownerReferences": [],
        "metadata/finalizers": ["example.com/hold"],
    }.items():
        assert "only the hints" in refusal(ours["metadata"]["name"], {"op": "add", "path": f"/{field}", "value": value})
    assert "may only remove its hints" in refusal(opted_out["metadata"]["name"], record)
    assert "that Kubernetes manages" in refusal("imported", record)
    assert "forbidden" in space.kubectl("annotate", "service", "app", "a=b", ACCOUNT, check=False).stderr


def test_it_fails_open_and_catches_up(install, space):
    add_pods(space, SHORT)
    add_service_with_even_clients(space)
    wait_for_hints(space, LENT)
    wait_until_quiet(install)
    hooks = path("mutatingwebhookconfigurations", name=names.INSTALL_NAME)
    working = space.cluster.get(hooks)["webhooks"]
    lost = [each | {"clientConfig": {"url": "https://127.0.0.1:1/mutate"}} for each in working]
    space.cluster.merge(hooks, {"webhooks": lost})
    try:
        target = f"endpointslice/{slices(space)[0]['metadata']['name']}"
        wait_until_not_called(install, lambda: space.kubectl("annotate", target, "a=b", "--dry-run=server"))
        assert hints_of(space) == LENT
        set_ready(space, "app-c0", False)
        wait_for_hints(space, {"a>": 1, "b>": 4, "c>": 3})
        wait_for("the metric", lambda: metric(install, "podwright_routed_services", state="unanswered") == 1, 30)
    finally:
        space.cluster.merge(hooks, {"webhooks": working})
    wait_for_outcome(space, 1 / 6, 4 / 3)

    install.stop()
    set_ready(space, "app-c0")
    wait_for_hints(space, NO_HINTS)
