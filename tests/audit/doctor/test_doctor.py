"""What needs no kubelet. tests/e2e covers replicas, permissions and caBundle."""

import json

import pytest

from tests.support import Space, podwright
from webhook import names
from webhook.demo.install import LocalInstall


@pytest.fixture(scope="module")
def install(plane):
    assert "install podwright" in podwright("doctor", kubeconfig=plane.kubeconfig).stdout
    return LocalInstall(plane, "facts: {example.com/rack: {}}").start()


def test_a_tenant_gets_the_dry_run_and_warnings_for_the_rest(space):
    space.kubectl("create", "rolebinding", "edit", "--clusterrole=edit", f"--serviceaccount={space.name}:default")
    result = space.podwright("doctor", kubeconfig=space.plane.kubeconfig_for(space.name, "default"))
    assert result.returncode == 0 and "not checked" in result.stdout and "changed a test pod" in result.stdout
    as_json = space.podwright("doctor", "-o", "json", kubeconfig=space.plane.kubeconfig_for(space.name, "default"))
    assert (as_json.returncode, json.loads(as_json.stdout)["cluster"]["uid"]) == (0, None)
    space.label({names.ENABLED: None})  # as under `namespaces: all`, which a tenant cannot see
    result = space.podwright("doctor", kubeconfig=space.plane.kubeconfig_for(space.name, "default"))
    assert "whether the namespace is in scope" in result.stdout


def test_each_cause_is_named(install):
    plane, misspelt = install.plane, Space(install.plane, {names.ENABLED: "True"})
    plane.add_node("zoneless", {})
    remove_bindings = json.dumps([{"op": "remove", "path": "/webhooks/1"}])
    plane.kubectl("patch", "mutatingwebhookconfiguration/podwright", "--type=json", "-p", remove_bindings)
    result = podwright("doctor", kubeconfig=plane.kubeconfig)
    assert result.returncode == 1
    for cause in (
        "CREATE pods/binding",
        f"unknown value on {misspelt.name}",
        "no zone on zoneless",
        "given example.com/rack",
    ):
        assert cause in result.stdout
    as_json = podwright("doctor", "-o", "json", kubeconfig=plane.kubeconfig)
    report = json.loads(as_json.stdout)
    rows = [line for line in result.stdout.splitlines()[1:] if not line.startswith(" ")]
    assert [(each["grade"], each["check"]) for each in report["checks"]] == [
        (row[:6].strip(), row[6:19].strip()) for row in rows
    ]
    failures = [each for each in report["checks"] if each["grade"] == "fail"]
    assert (as_json.returncode, report["summary"]["fail"]) == (1, len(failures))
    assert all(each["message"] in result.stdout and each["fix"] in result.stdout for each in failures)


def test_a_required_namespace_that_would_fail_open_is_named(install):
    plane = install.plane
    plane.kubectl("delete", "mutatingwebhookconfiguration/podwright")
    install.stop()
    LocalInstall(plane).start()
    Space(plane, {names.ENABLED: "true", names.TOPOLOGY: "require"})
    assert "fails open" not in podwright("doctor", kubeconfig=plane.kubeconfig).stdout
    remove_required_pods = json.dumps([{"op": "remove", "path": "/webhooks/6"}])
    plane.kubectl("patch", "mutatingwebhookconfiguration/podwright", "--type=json", "-p", remove_required_pods)
    result = podwright("doctor", kubeconfig=plane.kubeconfig)
    assert result.returncode == 1 and "CREATE pods fails open" in result.stdout
