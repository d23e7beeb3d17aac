"""The demo's part on zone traffic: two Services before and after one label."""

from collections.abc import Callable, Sequence
from itertools import count

from webhook.cluster.paths import path
from webhook.columns import columns
from webhook.kube.objects import Object
from webhook.policy.names import ZONE_ROUTING
from webhook.policy.routing.settings import GUARDED, OUR_TOPOLOGY_MODE, TOPOLOGY_MODE
from webhook.sandbox.control_plane import ControlPlane
from webhook.sandbox.process import wait_for
from webhook.zones.estimate import FOLLOWS_ALL_HINTS_FROM_MINOR
from webhook.zones.model import Question, Reading
from webhook.zones.reader import TrafficReader
from webhook.zones.summary import figures

ADDRESSES = (f"192.0.2.{host}" for host in count(1))  # set aside for documentation
CATALOG_SERVERS = 1, 4, 4


def add_service(plane: ControlPlane, namespace: str, name: str, servers: Sequence[int], **spec: object) -> None:
    """With so many ready pods on worker-a, worker-b and worker-c."""
    container = {"name": "server", "image": f"registry.example/{name}:1.0"}
    for letter, pods in zip("abc", servers, strict=True):
        for number in range(pods):
            pod: Object = {
                "metadata": {"name": f"{name}-{letter}{number}", "labels": {"app": name}},
                "spec": {"nodeName": f"worker-{letter}", "containers": [container]},
            }
            plane.mark_running(plane.cluster.send("POST", path("pods", namespace), body=pod), next(ADDRESSES))
    service = {"metadata": {"name": name}, "spec": {"selector": {"app": name}, "ports": [{"port": 80}], **spec}}
    plane.cluster.send("POST", path("services", namespace), body=service)


def show_guarded_routing(plane: ControlPlane, namespace: str, pods: list[Object], say: Callable[..., None]) -> str:
    """`pods` are those of examples/, where three serve the Service orders."""
    for pod in pods:
        plane.mark_running(pod, next(ADDRESSES))
    say(f"Adding the Service catalog, with PreferClose and {'/'.join(map(str, CATALOG_SERVERS))} servers by zone")
    add_service(plane, namespace, "catalog", CATALOG_SERVERS, trafficDistribution="PreferClose")
    reader = TrafficReader(plane.cluster, Question(namespace), say)

    def reading_once(is_settled: Callable[[Reading], bool]) -> Reading | None:
        return reading if is_settled(reading := reader.once()) else None

    before = wait_for("the Services' endpoints", lambda: reading_once(_has_every_server))
    if plane.cluster.minor_version() < FOLLOWS_ALL_HINTS_FROM_MINOR:
        plane.kubectl("-n", namespace, "annotate", "services", "--all", f"{TOPOLOGY_MODE}={OUR_TOPOLOGY_MODE}")
    label = "label", "namespace", namespace, f"{ZONE_ROUTING}={GUARDED}"
    say(f"Running kubectl {' '.join(label)}")
    plane.kubectl(*label)
    after = wait_for("podwright's hints", lambda: reading_once(_is_guarded))
    rows = [
        (new.service["metadata"]["name"], after.servers_by_zone(new), when, each.routing, *figures(each.today))
        for old, new in zip(before.services, after.services, strict=True)
        for when, each in (("before", old), ("after", new))
    ]
    return columns(("SERVICE", "SERVERS BY ZONE", "THE LABEL", "ROUTING", "CROSS-ZONE", "BUSIEST SERVER"), rows)


def _has_every_server(reading: Reading) -> bool:
    return [len(each.ready) for each in reading.services] == [sum(CATALOG_SERVERS), 3]


def _is_guarded(reading: Reading) -> bool:
    return all(each.routing == GUARDED and not each.would_gain for each in reading.services)
