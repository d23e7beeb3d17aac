"""The demo's story. Every figure that it prints is read back from the API server."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from webhook import names
from webhook.config import Config
from webhook.core.rules.namespace import NamespaceView
from webhook.core.rules.pod import visible_env
from webhook.demo.control_plane import ControlPlane
from webhook.demo.install import LocalInstall, shipped
from webhook.demo.process import wait_for
from webhook.demo.zone_traffic import show_guarded_routing
from webhook.kube.client.paths import path
from webhook.kube.objects import Object, labels_of
from webhook.probes.rules.record import rewritten_probes
from webhook.probes.rules.verdict import judge_probes
from webhook.reports.layout import columns

NAMESPACE = "shop"
REGION = "eu-west-1"
ZONES = ("eu-west-1a", "eu-west-1b", "eu-west-1c")
ROUTING_MANIFESTS = Path(__file__).with_name("routing.yaml")
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"


def add_nodes(plane: ControlPlane) -> None:
    for zone in ZONES:
        plane.add_node(f"worker-{zone.removeprefix(REGION)}", {names.ZONE: zone, names.REGION: REGION})
    labels = {names.ZONE: ZONES[0], names.REGION: REGION, CONTROL_PLANE: ""}
    plane.add_node("control-plane", labels, [{"key": CONTROL_PLANE, "effect": "NoSchedule"}])


def run_demo(plane: ControlPlane, say: Callable[..., None]) -> str:
    examples = shipped("examples")
    add_nodes(plane)
    say("Installing manifests/ and starting podwright serve")
    config = (examples / "config" / "podwright.yaml").read_text() + "zones: {routing: true}\n"
    LocalInstall(
        plane, config, f"{(shipped('manifests') / 'podwright.yaml').read_text()}---\n{ROUTING_MANIFESTS.read_text()}"
    ).start()
    say(f"No container runs here to prove a probe, so {NAMESPACE} gets the probe mode declared, which needs no proof")
    plane.add_namespace(NAMESPACE, {names.ENABLED: "true", names.PROBES: "declared"})
    say(f"Applying examples/ in the namespace {NAMESPACE}")
    say(*plane.kubectl("apply", "-n", NAMESPACE, "-f", examples).stderr.splitlines())
    pods = wait_for("the pods to be scheduled and labelled", lambda: _settled_pods(plane))
    traffic = show_guarded_routing(plane, NAMESPACE, pods, say)
    return "\n".join(
        [
            "",
            columns(("POD", "NODE", "ZONE", "ROLE", "ENV"), map(_pod_row, pods)),
            columns(("APP", "PROBE", "BEFORE", "AFTER"), sorted({row for pod in pods for row in _probe_rows(pod)})),
            traffic,
        ]
    )


def _settled_pods(plane: ControlPlane) -> list[Object] | None:
    wanted = [deployment["spec"]["replicas"] for deployment in plane.cluster.list(path("deployments", NAMESPACE))]
    wanted += [each["status"]["desiredNumberScheduled"] for each in plane.cluster.list(path("daemonsets", NAMESPACE))]
    pods = list(plane.cluster.list(path("pods", NAMESPACE), {"labelSelector": names.LABELLED}))
    return pods if all(wanted) and len(pods) == sum(wanted) else None


def _pod_row(pod: Any) -> tuple[str, ...]:
    labels = labels_of(pod)
    env = " ".join(f"{name}={value}" for name, value in visible_env(pod, pod["spec"]["containers"][0]).items())
    return pod["metadata"]["name"], pod["spec"]["nodeName"], labels[names.ZONE], labels[names.ROLE], env


def _probe_rows(pod: Any) -> Iterator[tuple[str, ...]]:
    app = labels_of(pod)["app"]
    for found in rewritten_probes(pod):
        native = " ".join(f"{key}={value}" for key, value in found.probe["grpc"].items() if value)
        yield app, found.kind, " ".join(found.original["exec"]["command"]), f"grpc {native}"
    for verdict in judge_probes(pod, NamespaceView(Config(), {"metadata": {"name": NAMESPACE}})):
        yield app, verdict.kind, " ".join(verdict.probe["exec"]["command"]), f"exec, kept: {verdict.reason}"
