"""Retake the pictures in docs/images, or those named, from small sandbox clusters. Needs chromium."""

import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
from grpc_health.v1 import health, health_pb2_grpc
from playwright.sync_api import sync_playwright

from tests.objects import PLAIN, make_pod, make_workload
from tests.support import ROOT, podwright
from tests.support.metered_shop import metered_shop
from webhook import names
from webhook.core.install.find import find_install
from webhook.demo.binaries import control_plane_binaries
from webhook.demo.control_plane import ControlPlane
from webhook.demo.install import LocalInstall
from webhook.demo.process import wait_for
from webhook.demo.story import add_nodes
from webhook.kube.client.paths import path

NATIVE = make_pod(container={"readinessProbe": {"grpc": {"port": 50051}}})
WORKLOADS = [
    ("shop", "orders", make_pod(container={"image": "orders:1"}), 6),
    ("shop", "ledger", make_pod(container={"image": "ledger:1"}), 2),
    ("shop", "cart", NATIVE, 3),
    ("shop", "payments", make_pod(command=[*PLAIN, "-tls"]), 2),
    ("search", "indexer", make_pod(), 8),
    ("search", "ranker", make_pod(container={"ports": []}), 4),
    ("search", "frontend", NATIVE, 2),
]


def audit_page(plane: ControlPlane) -> str:
    LocalInstall(plane).start()
    plane.add_namespace("shop", {names.ENABLED: "true", names.PROBES: "keep"})
    plane.add_namespace("search", {})
    for namespace, name, pod, replicas in WORKLOADS:
        plane.cluster.send("POST", path("deployments", namespace), body=make_workload(name, pod, replicas=replicas))
    wait_for("the pods", lambda: len(list(plane.cluster.list(path("pods"), {"labelSelector": names.LABELLED}))) == 13)
    server = grpc.server(ThreadPoolExecutor(1))  # stands for orders, so that podwright proves it
    health_pb2_grpc.add_HealthServicer_to_server(health.HealthServicer(), server)
    server.add_insecure_port("127.0.0.1:50051")
    server.start()
    for pod in plane.cluster.list(path("pods", "shop"), {"labelSelector": "app=orders"}):
        plane.mark_running(pod, "127.0.0.1")
    wait_for("the proof", lambda: find_install(plane.cluster).evidence.observations)
    server.stop(0)
    return podwright("audit", "-A", "-o", "html", kubeconfig=plane.kubeconfig).stdout


def zones_page(plane: ControlPlane) -> str:
    """The traffic is that of the guide's example."""
    with metered_shop(plane, window=3600):
        time.sleep(150)
        return podwright("zones", "-n", "shop", "--price=0.02", "-o", "html", kubeconfig=plane.kubeconfig).stdout


PAGES = {"audit": (audit_page, 1280, None), "zones": (zones_page, 1160, 664)}  # the width, and the height to cut at

for picture in sys.argv[1:] or PAGES:
    make_page, width, height = PAGES[picture]
    with ControlPlane(control_plane_binaries()) as sandbox:
        add_nodes(sandbox)
        html = make_page(sandbox)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": width, "height": height or 720})
        page.set_content(html)
        page.screenshot(path=ROOT / f"docs/images/{picture}.png", full_page=not height)
