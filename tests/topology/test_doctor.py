"""doctor's warning about failing closed over the pods that a node needs."""

import json
import shlex

import pytest

from tests.objects import make_pod, make_workload
from tests.support import Space
from tests.support.diagnosing import doctor
from webhook import names
from webhook.demo.install import LocalInstall
from webhook.topology.doctor import starts_a_node

ON_HOST = {"hostNetwork": True}
CRITICAL = {"priorityClassName": "system-node-critical"}
PLUGIN = ON_HOST | {"volumes": [{"name": "conf", "hostPath": {"path": "/etc/cni/net.d"}}]}
EXPORTER = ON_HOST | {"volumes": [{"name": "proc", "hostPath": {"path": "/proc"}}]}
EXPORTER |= {"tolerations": [{"operator": "Exists"}]}
CLOUD = ON_HOST | {"tolerations": [{"key": "node.cloudprovider.kubernetes.io/uninitialized", "operator": "Exists"}]}


@pytest.fixture(scope="module")
def install(plane):
    return LocalInstall(plane).start()


@pytest.mark.parametrize(
    ("spec", "needed"),
    [(PLUGIN, True), (ON_HOST | CRITICAL, True), (CLOUD, True), (EXPORTER, False), (CRITICAL, False)],
)
def test_which_pods_a_node_needs(spec, needed):
    assert starts_a_node(make_pod(spec=spec)) == needed


def add_daemon_set(space, name, spec):
    space.create(make_workload(name, make_pod(command=None, spec=spec), kind="DaemonSet"))


def startup(space):
    [line] = doctor(space, "startup")[1]
    return line


def follow_the_advice(space, cause):
    warning = startup(space)
    assert warning.startswith("warn") and "DaemonSet/plugin" in warning and cause in warning
    space.plane.kubectl(*shlex.split(warning.partition("fix: kubectl ")[2]))
    assert startup(space).startswith("ok")


def test_it_warns_only_while_such_a_pod_fails_closed(install):
    network, monitoring = Space(install.plane), Space(install.plane, {names.ENABLED: "true", names.TOPOLOGY: "require"})
    add_daemon_set(network, "plugin", PLUGIN)
    add_daemon_set(monitoring, "exporter", EXPORTER)
    assert startup(network).startswith("ok") and startup(monitoring).startswith("ok")

    network.label({names.TOPOLOGY: "require"})
    follow_the_advice(network, "topology=require")

    fail = json.dumps([{"op": "replace", "path": "/webhooks/0/failurePolicy", "value": "Fail"}])
    install.plane.kubectl("patch", "mutatingwebhookconfiguration/podwright", "--type=json", "-p", fail)
    follow_the_advice(network, "failurePolicy Fail")
