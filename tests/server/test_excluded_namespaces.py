"""excludeNamespaces wins over labels: in the API server's selectors, in `serve` and in the commands."""

import json

import pytest

from scripts.render_manifests import template
from tests.objects import first_container, make_pod, make_service, zone_of
from tests.support import ACCOUNT, Space, is_labelled, podwright, relabel_node
from tests.support.services import children, deploy
from webhook import names
from webhook.core.install.find import CONFIG_KEY
from webhook.demo.install import LocalInstall
from webhook.demo.process import wait_for
from webhook.kube.client.errors import ApiError
from webhook.kube.client.paths import path

CONFIG = {"namespaces": "all", "excludeNamespaces": ["vault", "openshift-*"], "zones": {"services": True}}
INSISTING = {names.ENABLED: "true", names.TOPOLOGY: "require"}
PLACED = {"nodeName": "worker-a"}


@pytest.fixture(scope="module")
def install(plane):
    for name in "vault", "vault-2", "openshift-dns", "openshift":
        plane.add_namespace(name, INSISTING)
    config = json.dumps(CONFIG)
    return LocalInstall(plane, config, template("--set-json", f"config={config}").stdout).start()


def new_pod(install, namespace):
    url = f"/api/v1/namespaces/{namespace}/pods"
    return install.plane.cluster.send("POST", url, {"dryRun": "All"}, make_pod(spec=PLACED))


def test_a_name_is_whole_and_a_prefix_is_a_prefix(install):
    changed = {
        name: bool(zone_of(new_pod(install, name))) for name in ("vault", "vault-2", "openshift-dns", "openshift")
    }
    assert changed == {"vault": False, "vault-2": True, "openshift-dns": False, "openshift": True}


@pytest.mark.parametrize("namespace", ["vault", "openshift-dns"])
def test_the_service_account_may_write_no_service_there(install, namespace):
    arguments = ACCOUNT, "-n", namespace, "create", "--dry-run=server", "-f", "-"

    def refusal():
        return install.plane.kubectl(*arguments, stdin=json.dumps(make_service()), check=False).stderr

    assert "only in namespaces that are in scope" in wait_for("the policy to load", refusal)


def test_the_commands_name_the_setting(install, tmp_path):
    pod = make_pod(namespace="vault", container={"args": ["$(K8S_NODE_ZONE)"]})
    (file := tmp_path / "pod.json").write_text(json.dumps(pod))
    preview = podwright("preview", "-f", file, "--config", install.config_file)
    assert "no change" in preview.stdout and "excludeNamespaces" in preview.stdout

    install.plane.kubectl("create", "-f", file)
    audit = podwright("audit", "-n", "vault", "-o", "json", kubeconfig=install.plane.kubeconfig)
    findings = json.loads(audit.stdout)["findings"]
    assert {each["optedIn"] for each in findings} == {False}
    assert ("unguarded-topology", "excluded") in {(each["rule"], each["reason"]) for each in findings}

    doctor = podwright("doctor", "-n", "vault", kubeconfig=install.plane.kubeconfig).stdout
    assert "vault is excluded" in doctor and f"{names.ENABLED}=true" not in doctor


def test_a_namespace_that_becomes_excluded_keeps_what_it_has_and_gets_no_more(install):
    """Only the config file changes, so the API server still calls, and it is `serve` that declines."""
    leaving, staying = Space(install.plane), Space(install.plane)
    for space in leaving, staying:
        deploy(space, "strict", zones="a")
        wait_for("per-zone Services", lambda space=space: len(children(space)) == 3)
    services = children(leaving).keys()
    install.config_file.write_text(json.dumps(CONFIG | {"excludeNamespaces": [leaving.name]}))
    wait_for("the new config", lambda: "env" not in first_container(new_pod(install, leaving.name)))

    relabel_node(install.plane, "worker-a", {names.ZONE: "moved"})
    staying.wait_for_pod(lambda pod: zone_of(pod) == "moved", "a")
    wait_for("the new zone's Service", lambda: "app-moved" in children(staying))
    assert is_labelled(leaving.pod("a")) and zone_of(leaving.pod("a")) == "eu-west-1a"
    assert children(leaving).keys() == services


def test_doctor_advises_a_label_only_where_one_would_help(install):
    plane, label = install.plane, f"{names.ENABLED}=true --overwrite"

    def doctor(*arguments):
        return podwright("doctor", *arguments, kubeconfig=plane.kubeconfig).stdout

    for name in "vault", "vault-2", "openshift-dns", "openshift":  # doctor would speak of `require` first
        plane.kubectl("label", "namespace", name, f"{names.TOPOLOGY}-")
    everything = [each["metadata"]["name"] for each in plane.cluster.list(path("namespaces"))]
    config = json.dumps(CONFIG | {"excludeNamespaces": everything})
    plane.cluster.merge(path("configmaps", names.INSTALL_NAMESPACE, names.INSTALL_NAME), {"data": {CONFIG_KEY: config}})
    assert "every namespace is excluded" in (said := doctor()) and label not in said
    assert "kube-system is never in scope" in (said := doctor("-n", "kube-system")) and label not in said
    plane.add_namespace("shy", {names.ENABLED: "false"})
    assert "shy opted out" in (said := doctor()) and label in said
    for name in "vault", "vault-2", "openshift-dns", "openshift":
        plane.kubectl("label", "namespace", name, f"{names.TOPOLOGY}=require")


def test_an_outage_holds_up_no_pod_there_even_under_require(install):
    install.stop()
    with pytest.raises(ApiError, match="required-pods"):
        new_pod(install, "vault-2")
    for namespace in "vault", "openshift-dns":
        install.plane.kubectl("-n", namespace, "create", "-f", "-", stdin=json.dumps(make_pod("late")))
        install.plane.kubectl("-n", namespace, "wait", "--for=condition=PodScheduled", "pod/late")
