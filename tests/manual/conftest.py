import os
import random
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest
from grpc_health.v1 import health, health_pb2_grpc

from tests.support.demo import running_demo
from webhook.demo.control_plane import ControlPlane
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.errors import ClusterError
from webhook.kube.client.paths import path, pod_path


class Demo(ControlPlane):
    """The control plane of a demo that runs in another process, and the environment of the tutorial's terminal."""

    def __init__(self, printed):
        *self.printed, export = printed
        exported = dict(word.split("=", 1) for word in export.split()[1:])
        super().__init__(Path(exported["PATH"].removesuffix(":$PATH")))
        self.kubeconfig = Path(exported["KUBECONFIG"])
        self.directory, self.cluster = self.kubeconfig.parent, Cluster(self.kubeconfig)
        self.export = export
        self.environment = {
            **os.environ,
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "KUBECACHEDIR": str(self.directory / "kubectl"),
        }


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with running_demo(tmp_path_factory.mktemp("demo"), signal.SIGINT) as printed:
        yield Demo(printed)


@pytest.fixture(scope="module")
def server_address():
    """A healthy gRPC server on the manual's port, at a loopback address of its own."""
    address = f"127.{random.randint(1, 254)}.{random.randint(0, 255)}.{random.randint(1, 254)}"
    server = grpc.server(ThreadPoolExecutor(1))
    health_pb2_grpc.add_HealthServicer_to_server(health.HealthServicer(), server)
    server.add_insecure_port(f"{address}:50051")
    server.start()
    yield address
    server.stop(0)


@pytest.fixture(scope="module")
def kubelet(demo, server_address):
    """Writes what a kubelet would for the Deployment cart, so that its rollouts finish."""
    stop = threading.Event()

    def keep_up():
        while not stop.wait(0.2):
            for pod in demo.cluster.list(path("pods"), {"labelSelector": "app=cart,pod-template-hash"}):
                try:
                    if "deletionTimestamp" in pod["metadata"]:
                        demo.cluster.send("DELETE", pod_path(pod), {"gracePeriodSeconds": 0})
                    elif pod["spec"].get("nodeName") and pod["status"]["phase"] == "Pending":
                        demo.mark_running(pod, server_address)
                except ClusterError:
                    continue  # it went since the list

    thread = threading.Thread(target=keep_up)
    thread.start()
    yield
    stop.set()
    thread.join()
