"""A Deployment over three zones of one, four and four nodes, with the real scheduler and controllers."""

from collections import Counter

from tests.objects import make_pod, make_workload
from tests.support import Space
from webhook import names
from webhook.demo.control_plane import ControlPlane
from webhook.demo.process import wait_for
from webhook.kube.objects import annotations_of
from webhook.zones.rules.scale_down import cost_changes, replica_of, wants_balance

POOL = "example.com/pool"
NODES = {"a": 1, "b": 4, "c": 4}


def add_uneven_zones(plane: ControlPlane) -> None:
    for zone, count in NODES.items():
        for index in range(count):
            plane.add_node(f"pool-{zone}{index}", {names.ZONE: zone, names.REGION: "r", POOL: "yes"})


def deploy(space: Space, replicas: int, *, balanced: bool) -> None:
    spread = {
        "maxSkew": 1,
        "topologyKey": names.ZONE,
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"app": "app"}},
        "matchLabelKeys": ["pod-template-hash"],
    }
    spec = {"nodeSelector": {POOL: "yes"}, "topologySpreadConstraints": [spread], "terminationGracePeriodSeconds": 0}
    pod = make_pod(command=None, spec=spec, annotations={names.SCALE_DOWN: "balanced"} if balanced else {})
    space.create(make_workload(pod=pod, replicas=replicas))


def settle(space: Space, replicas: int) -> list[int]:
    """Plays the kubelet until the Deployment is complete and the costs are written. Returns the pods by zone."""

    def counts() -> list[int] | None:
        pods = [pod for pod in space.pods() if pod["spec"].get("nodeName")]
        for pod in pods:
            if pod["status"]["phase"] == "Pending":
                space.plane.mark_running(pod, "192.0.2.1")
        stored = space.cluster.get(space.url("deployments", "app"))
        status = [stored["status"].get(field) for field in ("replicas", "updatedReplicas", "readyReplicas")]
        if (
            status != [replicas] * 3
            or len(pods) != replicas
            or stored["status"]["observedGeneration"] < stored["metadata"]["generation"]
        ):
            return None
        if cost_changes(replica_of(pod, annotations_of(pod)[names.ZONE]) for pod in pods if wants_balance(pod)):
            return None
        zones = Counter(annotations_of(pod)[names.ZONE] for pod in pods)
        return [zones[zone] for zone in NODES]

    return wait_for(f"{replicas} settled pods", counts)


def scale(space: Space, replicas: int) -> list[int]:
    space.cluster.merge(space.url("deployments", "app"), {"spec": {"replicas": replicas}})
    return settle(space, replicas)
