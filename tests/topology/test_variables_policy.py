"""While podwright is down, only the pods that use one of its variables wait."""

import json

import pytest

from scripts.render_manifests import template
from tests.objects import first_container, make_pod, make_workload
from tests.support import ONE_LABEL, Space
from tests.support.diagnosing import findings, operator_reference
from webhook import names
from webhook.demo.install import LocalInstall
from webhook.demo.process import wait_for
from webhook.kube.client.errors import ApiError
from webhook.kube.client.paths import path

CONFIG = {
    "facts": {"example.com/rack": {"env": "RACK"}, names.REGION: {"enabled": False}},
    "excludeNamespaces": ["vault-*"],
    "skipOwners": ["Skipped.db.example.com"],
}
ZONE = "$(K8S_NODE_ZONE)"
USES = {"args": [f"--rack={ZONE}"]}


@pytest.fixture(scope="module")
def install(plane):
    config = json.dumps(CONFIG)
    install = LocalInstall(plane, config, template("--set-json", f"config={config}").stdout).start()
    install.stop()
    return install


@pytest.fixture
def space(install):
    return Space(install.plane, ONE_LABEL)


def refusal(space, pod):
    try:
        space.create(pod, dryRun="All")
    except ApiError as error:
        return str(error)
    return ""


@pytest.mark.parametrize(
    ("container", "waits_for"),
    [
        (USES, ZONE),
        ({"command": ["serve", "$(K8S_NODE_ROLE)"]}, "$(K8S_NODE_ROLE)"),
        ({"env": [{"name": "A", "value": "in-$(RACK)"}]}, "$(RACK)"),
        ({"args": [f"$${ZONE}"]}, ZONE),
        ({"volumeMounts": [{"name": "data", "mountPath": "/data", "subPathExpr": ZONE}]}, ZONE),
        ({}, ""),
        ({"args": [f"${ZONE}"]}, ""),
        ({"args": ["$(K8S_NODE_REGION)", "$(K8S_NODE_ZONES)", "$(OTHER)"]}, ""),
        (USES | {"env": [{"name": "K8S_NODE_ZONE", "value": "mine"}]}, ""),
    ],
)
def test_which_pods_wait(space, container, waits_for):
    pod = make_pod(command=None, container=container, spec={"volumes": [{"name": "data", "emptyDir": {}}]})
    as_init = {**pod, "spec": {**pod["spec"], "initContainers": [first_container(pod)]}}
    as_init["spec"]["containers"] = [{"name": "other", "image": "other:1", "env": [{"name": "K8S_NODE_ZONE"}]}]
    for said in refusal(space, pod), refusal(space, as_init):
        assert f"the pod uses {waits_for}, and podwright did not inject it" in said if waits_for else not said


def test_it_holds_no_pod_that_podwright_would_leave_alone(install, space):
    pod = make_pod(container=USES)
    assert refusal(space, make_pod(container=USES, ownerReferences=operator_reference(space)))
    assert not refusal(space, make_pod(container=USES, ownerReferences=operator_reference(space, "Skipped")))
    assert not refusal(space, make_pod(container=USES, annotations={names.TOPOLOGY: "skip"}))
    assert not refusal(Space(install.plane, {}), pod)
    assert not refusal(Space(install.plane, ONE_LABEL | {names.TOPOLOGY: "skip"}), pod)
    install.plane.add_namespace("vault-a", ONE_LABEL)
    install.plane.cluster.send("POST", path("pods", "vault-a"), body=pod)


def test_the_audit_says_why_and_the_pod_starts_once_podwright_is_back(install, space):
    space.create(make_workload(pod=make_pod(container=USES)))
    [finding] = wait_for("the finding", lambda: findings(space, "refused-pods"))
    assert finding["reason"] == "variable-missing" and not space.pods()
    install.plane.processes[install.directory.name] = install.process.start()
    install.wait_until_working()
    assert first_container(space.wait_for_pods(1)[0])["env"][0]["name"] == "K8S_NODE_ZONE"
