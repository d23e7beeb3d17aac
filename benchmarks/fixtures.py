"""Nodes and pods of the size that managed clusters have."""

import hashlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from webhook import names
from webhook.demo.binaries import DEFAULT_VERSION, control_plane_binaries
from webhook.demo.control_plane import ControlPlane
from webhook.demo.install import LocalInstall
from webhook.demo.process import wait_for
from webhook.kube.client.cluster import metadata_only
from webhook.kube.client.paths import path
from webhook.kube.objects import Object

# Nothing would remove the not-ready taint from thousands of nodes that have no kubelet.
UNTAINTED = "--disable-admission-plugins=TaintNodesByCondition"
# No container runs here to prove a probe. This way pods cost what they do once it is proved.
OPTED_IN = {names.ENABLED: "true", names.PROBES: "declared"}
BINDING_LABELS = "--feature-gates=PodTopologyLabelsAdmission=true"


def node_name(index: int) -> str:
    return f"ip-10-0-{index // 250}-{index % 250}.eu-west-1.compute.internal"


def node(index: int) -> Object:
    name, zone = node_name(index), f"eu-west-1{'abc'[index % 3]}"
    digest = hashlib.sha256(name.encode()).hexdigest()
    labels = {
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        names.ZONE: zone,
        names.REGION: "eu-west-1",
        "example.com/instance-id": f"i-{digest[:17]}",
        **{f"example.com/instance-property-{each}": f"value-{index % (each + 1)}" for each in range(25)},
    }
    room = {"cpu": "64", "memory": "256Gi", "pods": "250"}
    images = [{"names": [f"registry.example/image-{each}@sha256:{digest}"], "sizeBytes": 10**8} for each in range(30)]
    return {
        "metadata": {
            "name": name,
            "labels": labels,
            "annotations": {f"example.com/note-{each}": digest for each in range(5)},
        },
        "status": {
            "capacity": room,
            "allocatable": room,
            "images": images,
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    }


def pod(index: int, **spec: str) -> Object:
    """Three containers with six env entries each, and two probes to rewrite. 200 workloads take turns."""
    app, port = f"app-{index % 200}", 9000 + index % 200
    containers: list[Object] = [
        {
            "name": name,
            "image": f"registry.example/{app}-{name}:1.{index % 7}",
            "env": [{"name": f"SETTING_{each}", "value": f"{app}-{each}"} for each in range(6)],
            "ports": [{"containerPort": port + 1000 * position}],
            "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"memory": "128Mi"}},
        }
        for position, name in enumerate(("server", "exporter", "log-shipper"))
    ]
    command = ["/bin/grpc_health_probe", f"-addr=:{port}"]
    containers[0]["readinessProbe"] = {"exec": {"command": [*command, f"-service={app}"]}}
    containers[0]["livenessProbe"] = {"exec": {"command": command}}
    containers[1]["readinessProbe"] = {"httpGet": {"path": "/healthz", "port": port + 1000}}
    metadata = {
        "name": f"{app}-{index}",
        "labels": {"app": app, "team": "shop"},
        "annotations": {"example.com/build": str(index)},
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": containers, **spec}}


def create_all(plane: ControlPlane, url: str, objects: Iterable[Object]) -> None:
    with ThreadPoolExecutor(8) as pool:
        list(
            pool.map(
                lambda obj: plane.cluster.open("POST", url, body=obj, accept=metadata_only()).drain_conn(), objects
            )
        )


def add_nodes(plane: ControlPlane, count: int) -> None:
    create_all(plane, path("nodes"), map(node, range(count)))


def delete_pods(plane: ControlPlane, namespace: str, selector: str = "") -> None:
    url, accept = path("pods", namespace), metadata_only("PartialObjectMetadataList")
    plane.cluster.open(
        "DELETE", url, {"labelSelector": selector, "gracePeriodSeconds": 0}, accept=accept, timeout=300
    ).drain_conn()


@contextmanager
def scheduling_cluster(*flags: str) -> Iterator[ControlPlane]:
    with ControlPlane(control_plane_binaries(DEFAULT_VERSION), [UNTAINTED, *flags], unthrottled=True) as plane:
        add_nodes(plane, 100)
        yield plane


@contextmanager
def installed(plane: ControlPlane, config: str = "", checkout: Path | None = None) -> Iterator[LocalInstall]:
    """podwright, leading, and afterwards nothing of it that a pod would meet."""
    lease = path("leases", names.INSTALL_NAMESPACE, names.INSTALL_NAME)
    install = (_OtherInstall(plane, config, checkout) if checkout else LocalInstall(plane, config)).start()
    wait_for("a leader", lambda: plane.cluster.find(lease))
    yield install
    install.stop()
    plane.cluster.send("DELETE", lease)
    ours = f"--selector=app.kubernetes.io/name={names.INSTALL_NAME}"
    plane.kubectl("delete", "mutatingwebhookconfiguration,validatingadmissionpolicybinding", ours)


class _OtherInstall(LocalInstall):
    """With the manifests and the code of another commit."""

    def __init__(self, plane: ControlPlane, config: str, checkout: Path) -> None:
        super().__init__(plane, config, plane.kubectl("kustomize", checkout / "manifests").stdout)
        self._checkout = checkout

    def serve_command(self, port: int, metrics_port: int) -> list[str]:
        return ["env", f"PYTHONPATH={self._checkout}", *super().serve_command(port, metrics_port)]
