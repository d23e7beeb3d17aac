"""Probes, annotations and `require` with the shipped defaults, and real gRPC servers on loopback addresses."""

import json
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from grpc_health.v1 import health, health_pb2_grpc

from tests.objects import exec_probe, first_container, make_pod, make_workload
from tests.support import ONE_LABEL, Space, podwright, relabel_node
from tests.support.diagnosing import doctor, findings
from tests.support.kubelet import report, stall
from webhook import names
from webhook.demo.install import LocalInstall
from webhook.demo.process import wait_for
from webhook.kube.client.paths import path
from webhook.kube.objects import annotations_of
from webhook.names import ZONE

REQUIRE = ONE_LABEL | {names.TOPOLOGY: "require"}
BETA_ZONE = "failure-domain.beta.kubernetes.io/zone"
REACHED, MISSED = "127.0.0.1", "127.0.0.2"  # as pod IPs: the server listens only on the first


@pytest.fixture(scope="module")
def install(plane):
    return LocalInstall(plane).start()


@pytest.fixture
def space(install):
    return Space(install.plane, ONE_LABEL)


@pytest.fixture
def port():
    server = grpc.server(ThreadPoolExecutor(2))
    health_pb2_grpc.add_HealthServicer_to_server(health.HealthServicer(), server)
    port = server.add_insecure_port(f"{REACHED}:0")
    server.start()
    yield port
    server.stop(0)


@pytest.fixture
def odd_node(install):
    """A node without labels, which only pods that ask for it get."""
    install.plane.add_node("odd", {}, [{"key": "odd", "effect": "NoSchedule"}])
    yield {"nodeSelector": {"kubernetes.io/hostname": "odd"}, "tolerations": [{"key": "odd", "operator": "Exists"}]}
    install.plane.cluster.send("DELETE", path("nodes", name="odd"))


def server_pod(port, name="app", *, is_native=False, **container):
    probe = {"grpc": {"port": port}} if is_native else exec_probe(["grpc_health_probe", f"-addr=:{port}"])
    probe |= {"periodSeconds": 1, "failureThreshold": 1}
    return make_pod(name, container={"ports": [{"containerPort": port}], "readinessProbe": probe, **container})


def is_native(pod):
    return "grpc" in first_container(pod)["readinessProbe"]


def bound_pods(space, count):
    return space.wait_for_pods(count, lambda pod: pod["spec"].get("nodeName"))


def reasons(space, rule):
    return [(each["result"], each["reason"]) for each in findings(space, rule)]


def test_a_probe_becomes_native_only_after_proof_and_only_its_workload_is_to_restart(space, port):
    workload = make_workload(pod=server_pod(port))
    assert "become native once a running pod has proved it" in space.apply(workload, "--dry-run=server").stderr
    space.label({names.ENABLED: None})
    assert reasons(space, "grpc-probe") == []
    space.apply(workload)
    space.apply(make_workload("redis", make_pod(command=None)))
    pods = bound_pods(space, 2)
    assert reasons(space, "grpc-probe") == [("fail", "migratable")]
    assert f"kubectl label namespace {space.name} {names.ENABLED}=true --overwrite" in space.podwright("audit").stderr

    space.label(ONE_LABEL)
    space.apply(server_pod(port, "bare"), "--warnings-as-errors")
    assert not is_native(space.pod("bare"))
    space.kubectl("delete", "pod", "bare", "--force")
    for pod in pods:
        report(space, pod, ready=True, ip=REACHED)
    wait_for("proof", lambda: is_native(space.create(server_pod(port, "next"), dryRun="All")))
    assert f"kubectl rollout restart -n {space.name} deployment/app\n" in space.podwright("audit").stderr


def test_a_loopback_server_keeps_its_probe_and_a_native_one_is_reported_until_it_passes(space, port):
    space.create(make_workload(pod=server_pod(port), kind="StatefulSet"))
    [pod] = bound_pods(space, 1)
    report(space, pod, ready=True, ip=MISSED)
    wait_for("evidence", lambda: reasons(space, "grpc-probe") == [("warn", "unreachable")])
    assert not is_native(pod) and not is_native(space.create(server_pod(port, "next"), dryRun="All"))

    by_hand = server_pod(port, "by-hand", is_native=True)
    assert "readinessProbe cannot pass" in space.apply(make_workload("other", by_hand), "--dry-run=server").stderr
    assert "readinessProbe cannot pass" in space.apply(by_hand).stderr
    assert reasons(space, "unreachable-probe") == [("fail", "unreachable")]
    assert ("pass", "native") not in reasons(space, "grpc-probe")
    code, [line] = doctor(space, "workloads")
    assert code == 1 and "Pod/by-hand" in line
    space.kubectl("delete", "pod", "by-hand", "--force")

    mended = server_pod(port, "mended", is_native=True, args=["--listen=all"])
    assert not space.apply(mended, "--dry-run=server").stderr
    next_tag = server_pod(port, "next-tag", is_native=True, image="app:2")
    space.create(next_tag)
    assert reasons(space, "unreachable-probe") == [("warn", "other-tag")]
    stall(space, space.pod("next-tag"))
    assert reasons(space, "unreachable-probe") == [("fail", "unreachable")]
    report(space, space.wait_for_pod(lambda pod: pod["spec"].get("nodeName"), "next-tag"), ready=True)
    assert reasons(space, "unreachable-probe") == []
    wait_for("proof", lambda: not space.apply(make_workload("other", next_tag), "--dry-run=server").stderr)


@pytest.mark.parametrize("config", ["{}", "probes: {mode: verified}"])
def test_commands_that_read_files_wait_for_no_proof(tmp_path, config):
    namespace = {
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": {"name": "a", "labels": {names.PROBES: "verified"}},
    }
    (file := tmp_path / "config.yaml").write_text(config)
    for objects in [make_pod()], [namespace, make_pod(namespace="a")]:
        given = {"stdin": "\n---\n".join(map(json.dumps, objects))}
        assert podwright("migrate", "--check", "-f", "-", "--config", file, **given).returncode == 1
        assert podwright("audit", "-f", "-", "--config", file, **given).returncode == 1
        assert (
            "becomes native once a running pod has" in podwright("preview", "-f", "-", "--config", file, **given).stdout
        )


@pytest.mark.parametrize("mine", ["mine", "eu-west-1a", "m" * 300])
def test_the_authors_annotation_stays_or_comes_back(install, space, odd_node, mine):
    def wait_for_zone(want):
        return space.wait_for_pod(lambda pod: annotations_of(pod).get(ZONE) == want)

    space.create(make_pod(annotations={ZONE: mine}, spec=odd_node))
    assert annotations_of(space.labelled())[ZONE] == mine and not findings(space, "pod-topology")
    relabel_node(install.plane, "odd", {ZONE: "odd-a"})
    wait_for_zone("odd-a")
    space.create(make_pod("later", annotations={ZONE: mine}, spec=odd_node))
    assert annotations_of(space.labelled("later"))[ZONE] == "odd-a"
    relabel_node(install.plane, "odd", {ZONE: None})
    wait_for_zone(mine)
    space.wait_for_pod(lambda pod: annotations_of(pod).get(ZONE) == mine, "later")
    relabel_node(install.plane, "odd", {ZONE: "odd-b"})
    wait_for_zone("odd-b")
    space.kubectl("annotate", "pod", "app", f"{names.TOPOLOGY}=skip")
    assert annotations_of(wait_for_zone(mine)) == {ZONE: mine, names.TOPOLOGY: "skip"}


def test_the_deprecated_label_is_named_only_while_a_node_needs_it(install, odd_node):
    def terms():
        affinity = space.create(make_pod("next"), dryRun="All")["spec"]["affinity"]["nodeAffinity"]
        return affinity["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]

    space, current = Space(install.plane, REQUIRE), [{"matchExpressions": [{"key": ZONE, "operator": "Exists"}]}]
    space.kubectl("run", "shell", "--image=shell:1", "--warnings-as-errors")
    assert terms() == current
    relabel_node(install.plane, "odd", {BETA_ZONE: "old-a"})
    wait_for("the second term", lambda: BETA_ZONE in str(terms()))
    space.create(make_pod(spec=odd_node))
    assert annotations_of(space.labelled())[ZONE] == "old-a"
    assert BETA_ZONE in space.podwright("preview", "-f", "-", "--node=odd", stdin=json.dumps(make_pod())).stdout
    relabel_node(install.plane, "odd", {ZONE: "old-a"})
    wait_for("it to go", lambda: terms() == current)


def test_a_node_that_would_stop_a_daemon_sets_rollout_is_named(install, space, odd_node):
    tolerant = make_pod(command=None, spec={"tolerations": odd_node["tolerations"]})
    space.create(make_workload("agent", tolerant, kind="DaemonSet"))
    space.create(make_workload("elsewhere", make_pod(command=None), kind="DaemonSet"))
    assert not findings(space, "blocked-daemonset")
    space.label(REQUIRE)
    [finding] = findings(space, "blocked-daemonset")
    assert finding["result"] == "fail" and f"odd lacks the label {ZONE}" in finding["message"]
    code, [line] = doctor(space, "workloads")
    assert code == 1 and "DaemonSet/agent" in line and "odd lacks" in line
    relabel_node(install.plane, "odd", {ZONE: "odd-a"})
    assert not findings(space, "blocked-daemonset")
