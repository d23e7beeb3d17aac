"""A real second webhook, before and after ours. Istio's and Kuma's come before, and are not called again."""

import pytest

from tests.objects import PLAIN, exec_probe, first_container, make_binding, make_pod, zone_of
from tests.support import metric, relabel_node, unique
from tests.support.neighbours import either_order, webhook
from webhook import names
from webhook.core.controller import MOST_WRITES
from webhook.demo.process import wait_for
from webhook.kube.objects import annotations_of, labels_of
from webhook.names import ZONE

PROBE = exec_probe([*PLAIN, "-rpc-timeout=5s"], timeoutSeconds=1)
ZONE_POINTER = ZONE.replace("/", "~1")


def add(path, value):
    return lambda _: [{"op": "add", "path": path, "value": value}]


def strip_grpc(pod):
    if "grpc" in first_container(pod)["readinessProbe"]:
        return [{"op": "remove", "path": "/spec/containers/0/readinessProbe/grpc"}]
    return None


SIDECAR = add("/spec/containers/-", {"name": "istio-proxy", "image": "proxy:1"})
CHANGES = {
    "sidecar": (SIDECAR, {}),
    "sidecar of a vouched pod": (SIDECAR, {names.PROBES: "migrate"}),
    "host network": (add("/spec/hostNetwork", True), {}),
    "keep": (add("/metadata/annotations/podwright.dev~1probes", "keep"), {}),
    "loopback": (add("/spec/containers/0/args", ["--listen=127.0.0.1:50051"]), {}),
}


def assert_kept(pod):
    probe = first_container(pod)["readinessProbe"]
    assert "grpc" not in probe and probe.items() >= PROBE.items()
    assert names.REWRITTEN not in labels_of(pod) and names.PROBE_RECORD not in annotations_of(pod)
    assert all(each["env"][0]["name"] == "K8S_NODE_ZONE" for each in pod["spec"]["containers"])


@either_order
@pytest.mark.parametrize("change", CHANGES)
def test_the_verdict_is_on_the_pod_as_others_leave_it(install, space, order, change):
    mutate, annotations = CHANGES[change]
    with webhook(install, space, order, mutate):
        assert_kept(space.create(make_pod(container={"readinessProbe": PROBE}, annotations={"a": "b", **annotations})))


@either_order
def test_a_webhook_that_strips_grpc_costs_no_pod(install, space, order):
    with webhook(install, space, order, strip_grpc):
        created = space.create(make_pod(container={"readinessProbe": PROBE}))
    if order == "before":
        assert "grpc" in first_container(created)["readinessProbe"]
    else:
        assert_kept(created)


@either_order
def test_another_webhooks_fact_on_the_binding_stays_and_is_reported(install, space, order):
    def quote_zone(binding):
        return add("/metadata/annotations", annotations_of(binding).copy() | {ZONE: '"eu-west-1b"'})(binding)

    with webhook(install, space, order, quote_zone, "pods/binding"):
        space.create(make_pod(command=None, spec={"nodeSelector": {ZONE: "eu-west-1b"}}))
        pod = space.labelled()
    assert (annotations_of(pod)[ZONE], zone_of(pod)) == ('"eu-west-1b"', "eu-west-1b")
    audit = space.podwright("audit")
    assert audit.returncode == 0 and "other-writer" in audit.stdout


@either_order
def test_podwright_backs_off_from_a_webhook_that_undoes_its_labels(install, space, order):
    def undo(pod):
        return [{"op": "remove", "path": f"/metadata/labels/{ZONE_POINTER}"}] if zone_of(pod) else None

    before = metric(install, "podwright_fights_total")
    with webhook(install, space, order, undo, operation="UPDATE") as seen:
        space.create(make_pod(command=None))
        wait_for("the Event", lambda: f"undoing {ZONE}" in space.kubectl("get", "events").stdout, 30)
    assert sum(pod["metadata"]["name"] == "app" and bool(zone_of(pod)) for pod in seen) == MOST_WRITES
    assert metric(install, "podwright_fights_total") == before + 1


def test_podwright_backs_off_from_a_controller_that_undoes_its_labels(space):
    space.create(make_pod(command=None, spec={"nodeName": "worker-a"}))
    for _ in range(MOST_WRITES + 1):
        space.wait_for_pod(zone_of)
        space.cluster.merge(space.url("pods", "app"), {"metadata": {"labels": None}})
    wait_for("the Event", lambda: "MetadataFight" in space.kubectl("get", "events").stdout, 30)
    space.create(make_pod("later", command=None, spec={"nodeName": "worker-a"}))
    wait_for("a later pod's labels", lambda: names.LABELLED in labels_of(space.pod("later")))
    assert zone_of(space.pod()) is None


def test_replacing_the_authors_annotation_is_warned_of(space):
    assert f"annotation {ZONE} is replaced" in space.apply(make_pod(annotations={ZONE: "mine"})).stderr


def test_a_cached_node_that_lacks_a_fact_gets_a_fresh_look(install, space):
    space.plane.add_node(node := unique("node"), {names.REGION: "r"}, [{"key": "reserved", "effect": "NoSchedule"}])
    space.create(make_pod("gives-the-cache-time", spec={"nodeName": node}))
    created = space.create(make_pod(spec={"schedulerName": "nobody"}))
    binding = make_binding(node) | {"metadata": {"name": "app", "uid": created["metadata"]["uid"]}}
    before = metric(install, "podwright_lookups_total", resource="nodes")
    space.create(binding, dryRun="All")
    assert metric(install, "podwright_lookups_total", resource="nodes") == before + 1
    relabel_node(space.plane, node, {ZONE: "just-now"})
    space.create(binding)
    assert annotations_of(space.as_bound(created))[ZONE] == "just-now"
