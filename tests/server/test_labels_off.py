"""`topology.labels: false` on real API servers."""

import json
from functools import partial

import pytest

from scripts.render_manifests import template
from tests.objects import first_container, make_pod, make_service, make_workload, zone_of
from tests.support import Space, is_labelled, metric, relabel_node, sum_samples, unique
from webhook import names
from webhook.core.install.find import CONFIG_KEY
from webhook.core.rules.pod import visible_env
from webhook.demo.binaries import control_plane_binaries
from webhook.demo.control_plane import ControlPlane
from webhook.demo.install import LocalInstall
from webhook.demo.process import wait_for
from webhook.kube.client.paths import path
from webhook.kube.objects import annotations_of, labels_of
from webhook.names import REGION, ROLE, ZONE
from webhook.zones.rules.scale_down import DELETION_COST

OFF = "topology: {labels: false}"
OTHER_LABELS = {"app", "pod-template-hash", names.REWRITTEN}


@pytest.fixture(scope="module")
def install(plane):
    return LocalInstall(plane, OFF, template("--set=config.topology.labels=false").stdout).start()


def pod_requests(plane):
    """How many PATCHes and GETs, at one moment."""
    page = plane.kubectl("get", "--raw", "/metrics").stdout
    lines = "".join(line for line in page.splitlines(True) if line.startswith("apiserver_request_total"))
    count = partial(sum_samples, lines, "apiserver_request_total", resource="pods", subresource="")
    # A late watch offers a pod that the sweep has just patched. That patch conflicts, and the pod is read once.
    conflicts = count(verb="PATCH", code="409")
    samples = count(verb="PATCH", dry_run="All")  # a few pods are read, and tried for a policy that freezes them
    return count(verb="PATCH") - conflicts - samples, count(verb="GET") - conflicts - samples


def backfill(plane):
    """One PATCH. Pods are handled in order, so earlier ones have had their turn."""
    later = Space(plane, {})
    later.create(make_pod(command=None, spec={"nodeName": "worker-a"}))
    later.label({names.ENABLED: "true"})
    return later.wait_for_pods(1, lambda pod: ZONE in annotations_of(pod))[0]


def deploy_without_further_requests(install, space):
    plane = install.plane
    assert ROLE not in labels_of(backfill(plane))

    def requests():
        by_webhook = metric(install, "podwright_lookups_total", resource="pods")  # where a bind outran the cache
        patches, gets = pod_requests(plane)
        return patches, gets - by_webhook

    patches, gets = requests()
    space.apply(make_workload(replicas=8))
    pods = space.wait_for_pods(8, lambda pod: pod["spec"].get("nodeName"))
    backfill(plane)
    wait_for("no request but the backfill's", lambda: requests() == (patches + 1, gets))
    return pods


def test_a_bound_pod_is_neither_written_nor_read_again(install, space):
    for pod in deploy_without_further_requests(install, space):
        assert labels_of(pod).keys() == OTHER_LABELS
        assert visible_env(pod, first_container(pod))["K8S_NODE_ROLE"] == "worker"


def test_scale_down_gets_its_costs(space):
    pod = make_pod(command=None, annotations={names.SCALE_DOWN: "balanced"}, spec={"nodeName": "worker-a"})
    space.apply(make_workload(pod=pod, replicas=2))
    wait_for("a cost", lambda: any(DELETION_COST in annotations_of(each) for each in space.pods()))


def test_the_commands_say_what_needs_a_label(install, space):
    space.create(make_pod(command=None, labels={"app": "app"}, spec={"nodeName": "worker-a"}))
    space.create(make_service())
    space.create(make_service("pinned", selector={"app": "app", ZONE: "eu-west-1a"}))
    policy = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "workers"}}
    space.apply(policy | {"spec": {"podSelector": {"matchLabels": {ROLE: "worker"}}}})
    findings = json.loads(space.podwright("audit", "-o", "json").stdout)["findings"]
    assert [(each["name"], each["reason"]) for each in findings if each["result"] != "pass"] == [
        ("workers", "policy-selector"),
        ("pinned", "service-selector"),
    ]
    limited = space.podwright("audit", "--config", install.config_file, kubeconfig=install.kubeconfig)
    assert "may not list networkpolicies, poddisruptionbudgets, so their selectors" in limited.stdout
    doctor = space.podwright("doctor").stdout
    assert "facts without labels" in doctor and f"Service/pinned in {space.name}: it selects pods by {ZONE}" in doctor
    assert "topology.labels is false" in space.podwright("zones", "pinned").stdout
    assert "topology.labels is false" in space.podwright("zones", "app", "--emit-services").stderr


TERM = {"topologyKey": ZONE, "labelSelector": {"matchLabels": {ROLE: "worker"}}}
REQUIRED = {"requiredDuringSchedulingIgnoredDuringExecution": [TERM]}
FIELD = {"fieldRef": {"fieldPath": f"metadata.labels['{ROLE}']"}}
FILES = {"downwardAPI": {"items": [{"path": "role", **FIELD}]}}
USES = {
    "affinity": {"affinity": {"podAffinity": REQUIRED}},
    "anti-affinity": {"affinity": {"podAntiAffinity": REQUIRED}},
    "spread": {"topologySpreadConstraints": [TERM | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}]},
    "env": {"initContainers": [{"name": "init", "image": "init", "env": [{"name": "ROLE", "valueFrom": FIELD}]}]},
    "volume": {"volumes": [{"name": "facts", **FILES}]},
    "projected": {"volumes": [{"name": "facts", "projected": {"sources": [FILES]}}]},
}


@pytest.mark.parametrize("use", USES)
def test_apply_warns_of_a_workload_with_nothing_else_to_warn_of(space, use):
    workload = make_workload(pod=make_pod(command=None, spec=USES[use]))
    assert f"podwright adds no label {ROLE}" in space.apply(workload, "--dry-run=server").stderr


def test_switching_on_and_off_again(install, space):
    plane, node = install.plane, unique("node")

    def switch(config, *, labels):
        install.config_file.write_text(config)
        stored = path("configmaps", names.INSTALL_NAMESPACE, names.INSTALL_NAME)
        plane.cluster.merge(stored, {"data": {CONFIG_KEY: config}})
        canary = make_pod("canary", spec={"nodeName": node})
        wait_for("the config", lambda: is_labelled(space.create(canary, dryRun="All")) == labels)

    plane.add_node(node, {ZONE: "first"})
    space.create(make_pod("old", spec={"nodeName": node}))
    switch("{}", labels=True)
    before = space.labelled("old")

    switch(OFF, labels=False)
    space.create(make_pod("new", spec={"nodeSelector": {"kubernetes.io/hostname": node}}))
    space.wait_for_pod(lambda pod: ZONE in annotations_of(pod), "new")
    backfill(plane)
    assert space.pod("old") == before

    relabel_node(plane, node, {ZONE: "second"})
    space.wait_for_pods(2, lambda pod: annotations_of(pod)[ZONE] == "second")
    assert (zone_of(space.pod("old")), zone_of(space.pod("new"))) == ("second", None)


@pytest.mark.cluster
def test_the_labels_that_kubernetes_writes_are_left_alone():
    with ControlPlane(control_plane_binaries(), ["--feature-gates=PodTopologyLabelsAdmission=true"]) as plane:
        plane.add_node("worker-a", {ZONE: "first", REGION: "r"})
        install, space = LocalInstall(plane, OFF).start(), Space(plane)
        deploy_without_further_requests(install, space)
        relabel_node(plane, "worker-a", {ZONE: "second"})
        for pod in space.wait_for_pods(8, lambda pod: annotations_of(pod)[ZONE] == "second"):
            assert labels_of(pod).keys() == OTHER_LABELS | {ZONE, REGION} and zone_of(pod) == "first"
