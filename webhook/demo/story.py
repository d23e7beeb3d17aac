"""The demo's story. Every figure that it prints is read back from the API server."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from webhook import names
from webhook.config import Config
from webhook.core.rules.namespace import NamespaceView
from webhook.core.rules.pod import visible_env
from webhook.demo.control_plane import ControlPlane
from webhook.demo.install import LocalInstall, shipped
from webhook.demo.process import wait_for
from webhook.kube.client.paths import path
from webhook.kube.objects import Object, labels_of
from webhook.probes.rules.record import rewritten_probes
from webhook.probes.rules.verdict import judge_probes
from webhook.reports.layout import columns, stdout_width, wrap
from webhook.zones.report.model import Question, Reading
from webhook.zones.report.reader import TrafficReader
from webhook.zones.report.summary import figures
from webhook.zones.rules.settings import FIRST_MINOR_WITH_HINTS, GUARDED, OUR_TOPOLOGY_MODE, TOPOLOGY_MODE

ADDRESSES = (f"192.0.2.{host}" for host in count(1))  # set aside for documentation
CART_SERVERS = 3, 3, 3
CATALOG_SERVERS = 1, 4, 4
NAMESPACE = "shop"
REGION = "eu-west-1"
ZONES = ("eu-west-1a", "eu-west-1b", "eu-west-1c")
ROUTING_MANIFESTS = Path(__file__).with_name("routing.yaml")
ESTIMATES = "These are estimates. In a real cluster, --set meter.enabled=true measures them."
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
    traffic = _show_guarded_routing(plane, NAMESPACE, pods, say)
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


def add_service(plane: ControlPlane, namespace: str, name: str, servers: Sequence[int], **spec: object) -> None:
    """With so many ready pods on worker-a, worker-b and worker-c."""
    _add_pods(plane, namespace, name, servers)
    service = {"metadata": {"name": name}, "spec": {"selector": {"app": name}, "ports": [{"port": 80}], **spec}}
    plane.cluster.send("POST", path("services", namespace), body=service)


def add_clients(plane: ControlPlane, namespace: str, services: Sequence[str] = ()) -> None:
    """One pod with the label app=web in each zone. These Services name them as their clients."""
    _add_pods(plane, namespace, "web", (1, 1, 1))
    for name in services:
        plane.cluster.merge(
            path("services", namespace, name), {"metadata": {"annotations": {names.CLIENTS: "app=web"}}}
        )


def _add_pods(plane: ControlPlane, namespace: str, app: str, counts: Sequence[int]) -> None:
    container = {"name": "server", "image": f"registry.example/{app}:1.0"}
    for letter, pods in zip("abc", counts, strict=True):
        for number in range(pods):
            pod: Object = {
                "metadata": {"name": f"{app}-{letter}{number}", "labels": {"app": app}},
                "spec": {"nodeName": f"worker-{letter}", "containers": [container]},
            }
            plane.mark_running(plane.cluster.send("POST", path("pods", namespace), body=pod), next(ADDRESSES))


def _show_guarded_routing(plane: ControlPlane, namespace: str, pods: list[Object], say: Callable[..., None]) -> str:
    """`pods` are those of examples/, where three serve the Service orders. Its clients stay unknown."""
    for pod in pods:
        plane.mark_running(pod, next(ADDRESSES))
    say("Adding the Services cart and catalog, which name their clients: one pod in each zone")
    add_service(plane, namespace, "cart", CART_SERVERS)
    add_service(plane, namespace, "catalog", CATALOG_SERVERS, trafficDistribution="PreferClose")
    add_clients(plane, namespace, ["cart", "catalog"])
    reader = TrafficReader(plane.cluster, Question(namespace), say)

    def reading_once(is_settled: Callable[[Reading], bool]) -> Reading | None:
        return reading if is_settled(reading := reader.once()) else None

    before = wait_for("the Services' endpoints", lambda: reading_once(_has_every_server))
    if plane.cluster.minor_version() < FIRST_MINOR_WITH_HINTS:
        plane.kubectl("-n", namespace, "annotate", "services", "--all", f"{TOPOLOGY_MODE}={OUR_TOPOLOGY_MODE}")
    label = "label", "namespace", namespace, f"{names.ZONE_ROUTING}={GUARDED}"
    say(f"Running kubectl {' '.join(label)}")
    plane.kubectl(*label)
    after = wait_for("podwright's hints", lambda: reading_once(_is_guarded))
    rows = [
        (each.name, after.servers_by_zone(each), each.clients, when, each.routing, *figures(each.today))
        for old, new in zip(before.services, after.services, strict=True)
        for when, each in (("before", old), ("after", new))
    ]
    table = columns(("SERVICE", "SERVERS", "CLIENTS", "THE LABEL", "ROUTING", "CROSS-ZONE", "BUSIEST"), rows)
    return table + wrap(ESTIMATES, stdout_width())


def _has_every_server(reading: Reading) -> bool:
    return [len(each.routed.ready) for each in reading.services] == [sum(CART_SERVERS), sum(CATALOG_SERVERS), 3]


def _is_guarded(reading: Reading) -> bool:
    return all(each.routing == GUARDED and not each.would_gain for each in reading.services)
