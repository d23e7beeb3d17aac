"""Installing the shipped manifests in the sandbox, with `serve` as a local process under its ServiceAccount."""

import json
import urllib.error
import urllib.request
from base64 import b64encode
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from webhook.audit.doctor.dry_run import webhook_answers
from webhook.core.certificates import issue
from webhook.core.install.find import CONFIG_KEY
from webhook.demo.control_plane import ControlPlane
from webhook.demo.process import free_port, podwright_command, wait_for
from webhook.documents.elements import parse
from webhook.kube.client.paths import path
from webhook.kube.objects import Object
from webhook.names import ENABLED, INSTALL_NAME, INSTALL_NAMESPACE

CANARY_NAMESPACE = "podwright-canary"
_WORKLOADS = "Deployment", "DaemonSet"


def shipped(name: str) -> Path:
    """`manifests` or `examples`: inside a wheel, or beside the package in a checkout."""
    package = Path(__file__).parent.parent
    return package / "shipped" / name if (package / "shipped").is_dir() else package.parent / name


class LocalInstall:
    """Only the webhook's client config differs from what users install. No pod can run here, so no workloads."""

    def __init__(self, plane: ControlPlane, config: str = "", manifests: str | None = None) -> None:
        self.plane, self.port, self.metrics_port = plane, free_port(), free_port()
        self.directory = plane.directory / f"serve-{self.port}"
        self.config_file = self.directory / "config.yaml"
        self._config, self._manifests = config, manifests

    def start(self) -> Self:
        """Install, and wait until the API server calls the webhook."""
        plane = self.plane
        self.directory.mkdir()
        self.config_file.write_text(self._config or "{}")
        issued = issue(["127.0.0.1"], datetime.now(UTC))
        for name, content in zip(("ca.crt", "tls.crt", "tls.key"), issued, strict=True):
            (self.directory / name).write_bytes(content)

        plane.kubectl("apply", "-f", shipped("manifests") / "namespace.yaml")  # a rendered chart has none
        rendered = self._manifests or plane.kubectl("kustomize", shipped("manifests")).stdout
        objects = [document.data for document in parse("manifests", rendered) if document.data]
        self._apply([self._localised(obj, issued.ca) for obj in objects if obj["kind"] not in _WORKLOADS])
        self.kubeconfig = plane.kubeconfig_for(INSTALL_NAMESPACE, INSTALL_NAME)
        if not plane.cluster.find(path("namespaces", name=CANARY_NAMESPACE)):
            plane.add_namespace(CANARY_NAMESPACE, {ENABLED: "true"})
        self.process = plane.run(self.directory.name, self.serve_command(self.port, self.metrics_port))
        self.wait_until_working()
        return self

    def serve_command(self, port: int, metrics_port: int) -> list[str]:
        return [
            *podwright_command(),
            "serve",
            "--host=127.0.0.1",
            f"--port={port}",
            f"--metrics-port={metrics_port}",
            f"--cert-dir={self.directory}",
            f"--config={self.config_file}",
            f"--kubeconfig={self.kubeconfig}",
        ]

    def _localised(self, obj: Object, ca: bytes) -> Object:
        if obj["kind"] == "ConfigMap":
            obj["data"][CONFIG_KEY] = self.config_file.read_text()
        for webhook in obj.get("webhooks", ()):
            url = f"https://127.0.0.1:{self.port}{webhook['clientConfig']['service']['path']}"
            webhook["clientConfig"] = {"url": url, "caBundle": b64encode(ca).decode()}
        return obj

    def _apply(self, objects: list[Object]) -> None:
        self.plane.kubectl("apply", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))

    def wait_until_working(self) -> None:
        def ready() -> bool:
            self.process.check_alive()
            status, _ = status_page(self.metrics_port, "/readyz")
            return status == 200

        wait_for("podwright serve", ready)
        wait_for("the API server to call the webhook", lambda: webhook_answers(self.plane.cluster, CANARY_NAMESPACE))

    def stop(self) -> None:
        self.plane.processes.pop(self.directory.name).kill()


def status_page(port: int, route: str) -> tuple[int, str]:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(f"http://127.0.0.1:{port}{route}", timeout=10) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError as error:
        return 0, str(error)
