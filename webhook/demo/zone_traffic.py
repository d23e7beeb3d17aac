"""The demo's part on zone traffic: three Services before and after one label."""

from collections.abc import Callable, Sequence
from itertools import count

from webhook.demo.control_plane import ControlPlane
from webhook.demo.process import wait_for
from webhook.kube.client.paths import path
from webhook.kube.objects import Object
from webhook.names import CLIENTS, ZONE_ROUTING
from webhook.reports.layout import columns
from webhook.zones.report.model import Question, Reading
from webhook.zones.report.reader import TrafficReader
from webhook.zones.report.summary import figures
from webhook.zones.rules.settings import FIRST_MINOR_WITH_HINTS, GUARDED, OUR_TOPOLOGY_MODE, TOPOLOGY_MODE

ADDRESSES = (f"192.0.2.{host}" for host in count(1))  # set aside for documentation
CART_SERVERS = 3, 3, 3
CATALOG_SERVERS = 1, 4, 4


def add_service(plane: ControlPlane, namespace: str, name: str, servers: Sequence[int], **spec: object) -> None:
    """With so many ready pods on worker-a, worker-b and worker-c."""
    _add_pods(plane, namespace, name, servers)
    service = {"metadata": {"name": name}, "spec": {"selector": {"app": name}, "ports": [{"port": 80}], **spec}}
    plane.cluster.send("POST", path("services", namespace), body=service)


def add_clients(plane: ControlPlane, namespace: str, services: Sequence[str] = ()) -> None:
    """One pod with the label app=web in each zone. These Services name them as their clients."""
    _add_pods(plane, namespace, "web", (1, 1, 1))
    for name in services:
        plane.cluster.merge(path("services", namespace, name), {"metadata": {"annotations": {CLIENTS: "app=web"}}})


def _add_pods(plane: ControlPlane, namespace: str, app: str, counts: Sequence[int]) -> None:
    container = {"name": "server", "image": f"registry.example/{app}:1.0"}
    for letter, pods in zip("abc", counts, strict=True):
        for number in range(pods):
            pod: Object = {
                "metadata": {"name": f"{app}-{letter}{number}", "labels": {"app": app}},
                "spec": {"nodeName": f"worker-{letter}", "containers": [container]},
            }
            plane.mark_running(plane.cluster.send("POST", path("pods", namespace), body=pod), next(ADDRESSES))


def show_guarded_routing(plane: ControlPlane, namespace: str, pods: list[Object], say: Callable[..., None]) -> str:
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
    label = "label", "namespace", namespace, f"{ZONE_ROUTING}={GUARDED}"
    say(f"Running kubectl {' '.join(label)}")
    plane.kubectl(*label)
    after = wait_for("podwright's hints", lambda: reading_once(_is_guarded))
    rows = [
        (each.name, after.servers_by_zone(each), each.clients, when, each.routing, *figures(each.today))
        for old, new in zip(before.services, after.services, strict=True)
        for when, each in (("before", old), ("after", new))
    ]
    return columns(("SERVICE", "SERVERS", "CLIENTS", "THE LABEL", "ROUTING", "CROSS-ZONE", "BUSIEST"), rows)


def _has_every_server(reading: Reading) -> bool:
    return [len(each.routed.ready) for each in reading.services] == [sum(CART_SERVERS), sum(CATALOG_SERVERS), 3]


def _is_guarded(reading: Reading) -> bool:
    return all(each.routing == GUARDED and not each.would_gain for each in reading.services)
