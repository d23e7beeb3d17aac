"""Configuration and faults, with a control plane of their own."""

import json
import signal

import pytest

from scripts.render_manifests import template
from tests.objects import first_container, make_binding, make_pod, make_workload, zone_of
from tests.support import Space, metric, relabel_node
from webhook import names
from webhook.demo.install import LocalInstall, status_page
from webhook.demo.process import Process, free_port, wait_for
from webhook.kube.client.paths import path
from webhook.kube.objects import ANNOTATION_LIMIT, annotations_of, labels_of

RACK = "example.com/rack"
CONFIG = {"namespaces": "all", "skipOwners": ["ReplicaSet.apps"], "facts": {RACK: {"env": "RACK", "default": "none"}}}


@pytest.fixture(scope="module")
def install(plane):
    return LocalInstall(
        plane, json.dumps(CONFIG), template("--set-json", f"config={json.dumps(CONFIG)}").stdout
    ).start()


def test_scope_all(install):
    def injected(namespace):
        created = install.plane.cluster.send("POST", path("pods", namespace), {"dryRun": "All"}, make_pod())
        return "env" in first_container(created)

    opted_out = Space(install.plane, {names.ENABLED: "false"}).name
    assert [injected(name) for name in ("default", opted_out, "kube-system")] == [True, False, False]


def test_the_pods_of_a_skipped_owner_are_left_alone(space):
    space.create(make_workload())
    space.wait_for_pods(1, lambda pod: pod["spec"].get("nodeName"))
    space.create(make_pod("later"))
    space.labelled("later")
    [pod] = space.pods("app=app")
    assert not annotations_of(pod) and zone_of(pod) is None and "env" not in first_container(pod)
    assert "no change" in space.podwright("preview", "deploy/app").stdout
    assert "pod-topology" not in space.podwright("audit").stdout


def test_preview_uses_the_installed_config(space):
    assert "RACK=none" in space.podwright("preview", "-f", "-", "--node=worker-a", stdin=json.dumps(make_pod())).stdout


def test_a_config_change_reaches_running_pods_and_a_bad_one_is_ignored(install, space):
    space.create(make_pod())
    assert labels_of(space.labelled())[RACK] == "none"
    install.config_file.write_text("facts: [")
    wait_for("the error", lambda: metric(install, "podwright_errors_total", stage="config"))
    assert RACK in labels_of(space.create(make_pod("second", spec={"nodeName": "worker-a"})))
    install.config_file.write_text("namespaces: all")
    assert RACK not in annotations_of(space.wait_for_pod(lambda pod: RACK not in labels_of(pod)))
    install.config_file.write_text(json.dumps(CONFIG))
    space.wait_for_pod(lambda pod: RACK in labels_of(pod))


def test_the_namespace_label_switches_probes_off(space):
    space.label({names.PROBES: "keep"})
    assert wait_for("keep", lambda: "exec" in first_container(space.create(make_pod(), dryRun="All"))["readinessProbe"])


@pytest.mark.parametrize("annotations", [{"big": "x" * (ANNOTATION_LIMIT - 20)}, {names.TOPOLOGY: "skip"}])
def test_annotations_written_without_seeing_the_pod_are_taken_back(install, space, annotations):
    def grant(*verbs):
        patch = [{"op": "replace", "path": "/rules/1/verbs", "value": verbs}]
        install.plane.kubectl("patch", "clusterrole", "podwright", "--type=json", "-p", json.dumps(patch))

    def bind(**query):  # without a UID, so that the cached pod does not count
        failed = metric(install, "podwright_lookups_total", result="failed")
        space.create(make_binding("worker-a"), **query)
        return metric(install, "podwright_lookups_total", result="failed") > failed

    created = space.create(make_pod(command=None, annotations=annotations, spec={"schedulerName": "nobody"}))
    grant("list", "watch", "patch")
    try:
        wait_for("the look-up to fail", lambda: bind(dryRun="All"))
        assert bind()
    finally:
        grant("get", "list", "watch", "patch")
    assert annotations_of(space.as_bound(created))[names.ZONE] == "eu-west-1a"
    space.wait_for_pod(lambda pod: annotations_of(pod) == annotations)
    space.kubectl("label", "pod", "app", "edited=yes")


def test_readyz_names_a_missing_permission_and_backs_off(install):
    port = free_port()
    nobody = install.plane.kubeconfig_for("default", "default")
    command = [*install.serve_command(free_port(), port), f"--kubeconfig={nobody}"]
    process = Process(command, install.directory / "forbidden.log").start()
    try:
        wait_for("the cause", lambda: 'cannot list resource "nodes"' in status_page(port, "/readyz")[1])
        assert (status_page(port, "/readyz")[0], status_page(port, "/healthz")[0]) == (503, 200)
        process.child.send_signal(signal.SIGTERM)
        assert process.child.wait(30) == 0
        assert process.log.read_text().count("watch failed") < 50
    finally:
        process.kill()


def test_caches_recover_from_an_api_server_restart(install, space):
    space.create(make_pod(spec={"nodeName": "worker-c"}))
    server = install.plane.processes["kube-apiserver"]
    server.kill()
    server.start()
    install.plane.wait_until_serving()
    relabel_node(install.plane, "worker-c", {names.ZONE: "moved"})
    assert space.wait_for_pod(lambda pod: zone_of(pod) == "moved")


def test_pods_bound_during_an_outage_are_labelled_afterwards(install, space):
    install.process.child.send_signal(signal.SIGTERM)
    assert install.process.child.wait(30) == 0
    install.process.kill()
    lease = install.plane.cluster.get(path("leases", names.INSTALL_NAMESPACE, "podwright"))
    assert "holderIdentity" not in lease["spec"]
    space.create(make_pod(spec={"nodeName": "worker-b"}))
    assert zone_of(space.pod()) is None
    install.process.start()
    assert zone_of(space.labelled()) == "eu-west-1b"
