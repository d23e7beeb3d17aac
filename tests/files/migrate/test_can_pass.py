"""`migrate` writes only probes that can pass."""

import json

import pytest

from tests.objects import PLAIN, exec_probe, make_pod, make_service
from tests.support import podwright
from tests.support.repository import write

LOOPBACK = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}, "data": {"ADDR": "127.0.0.1:50051"}}
FROM_MAP = {"envFrom": [{"configMapRef": {"name": "c"}}]}
LIVENESS = {"livenessProbe": exec_probe(), "ports": [{"name": "rpc", "containerPort": 50051}]}


def migrate(folder, container, other, *flags):
    """The other object is in a file that does not name the tool."""
    pod = make_pod(command=None if "livenessProbe" in container else PLAIN, container=container, labels={"app": "app"})
    name = "kustomization.yaml" if "configMapGenerator" in other else "z.json"
    write(folder, {"a.json": json.dumps(pod), name: json.dumps(other)})
    return podwright("migrate", ".", *flags, cwd=folder)


@pytest.mark.parametrize(
    ("container", "other", "is_kept"),
    [
        (FROM_MAP, LOOPBACK, True),
        ({"env": [{"name": "A", "valueFrom": {"configMapKeyRef": {"name": "c", "key": "ADDR"}}}]}, LOOPBACK, True),
        (FROM_MAP, {"configMapGenerator": [{"name": "c", "literals": ["LISTEN_HOST=localhost"]}]}, True),
        (FROM_MAP | {"env": [{"name": "ADDR", "value": ":50051"}]}, LOOPBACK, False),
        (FROM_MAP, LOOPBACK | {"data": {"DB": "127.0.0.1:5432"}}, False),
        ({}, LOOPBACK, False),
    ],
)
def test_env_from_a_config_map(tmp_path, container, other, is_kept):
    assert ("kept (loopback-bind)" in migrate(tmp_path, container, other).stderr) == is_kept


@pytest.mark.parametrize(
    ("container", "other", "is_kept"),
    [
        ({}, {}, True),
        ({}, make_service(), False),
        ({}, make_service(ports=[{"port": 80, "targetPort": "rpc"}]), False),
        ({}, make_service(ports=[{"port": 50051, "targetPort": 80}]), True),
        ({}, make_service("other"), True),
        ({}, make_service(ports=[{"port": 50051, "protocol": "UDP"}]), True),
        ({"readinessProbe": exec_probe()}, {}, False),
        ({"readinessProbe": exec_probe([*PLAIN, "-tls"])}, {}, True),
        ({"startupProbe": {"tcpSocket": {"port": "rpc"}}}, {}, False),
        ({"readinessProbe": {"httpGet": {"port": 8080}}}, {}, True),
    ],
)
def test_a_liveness_probe_needs_a_sign_that_its_port_answers(tmp_path, container, other, is_kept):
    assert ("--vouch liveness-only" in migrate(tmp_path, LIVENESS | container, other).stderr) == is_kept


@pytest.mark.parametrize(
    ("container", "other", "is_kept"),
    [
        ({}, make_service(), False),
        ({"startupProbe": {"tcpSocket": {"port": 50051}}}, {}, False),
        ({}, make_service("other"), True),
        ({}, make_service(ports=[{"port": 50051, "targetPort": 80}]), True),
        ({}, make_service(ports=[{"port": 50051, "targetPort": "rpc"}]), True),
        ({"args": ["--listen=127.0.0.1:50051"]}, make_service(), True),
    ],
)
def test_a_port_that_is_dialled_already_need_not_be_declared(tmp_path, container, other, is_kept):
    assert ('"grpc"' not in migrate(tmp_path, {"ports": []} | container, other).stdout) == is_kept


@pytest.mark.parametrize(("container", "reason"), [(LIVENESS, "liveness-only"), ({"ports": []}, "port-undeclared")])
def test_the_printed_vouch_is_the_cure(tmp_path, container, reason):
    assert f"--vouch {reason}" in migrate(tmp_path, container, {}).stderr
    assert '"grpc"' in migrate(tmp_path, container, {}, "--vouch", reason).stdout


def test_the_timeout_is_raised_unless_told_otherwise(tmp_path):
    slow = {"readinessProbe": exec_probe([*PLAIN, "-rpc-timeout=5s"])}
    assert '"timeoutSeconds": 6' in migrate(tmp_path, slow, {}).stdout
    assert "timeoutSeconds" not in migrate(tmp_path, slow, {}, "--no-raise-timeout").stdout
