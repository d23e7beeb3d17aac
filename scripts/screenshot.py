"""Retake docs/audit.png: the HTML report of a small sandbox cluster. Needs chromium."""

import shutil

from playwright.sync_api import sync_playwright

from tests.objects import PLAIN, make_pod, make_workload
from tests.support import ROOT, podwright
from webhook.cluster.paths import path
from webhook.policy import names
from webhook.sandbox.binaries import control_plane_binaries
from webhook.sandbox.control_plane import ControlPlane
from webhook.sandbox.demo import add_nodes
from webhook.sandbox.install import LocalInstall
from webhook.sandbox.process import wait_for

NATIVE = make_pod(container={"readinessProbe": {"grpc": {"port": 50051}}})
WORKLOADS = [
    ("shop", "orders", make_pod(), 6),
    ("shop", "cart", NATIVE, 3),
    ("shop", "payments", make_pod(command=[*PLAIN, "-tls"]), 2),
    ("search", "indexer", make_pod(), 8),
    ("search", "ranker", make_pod(container={"ports": []}), 4),
    ("search", "frontend", NATIVE, 2),
]

with ControlPlane(control_plane_binaries()) as plane:
    add_nodes(plane)
    LocalInstall(plane).start()
    plane.add_namespace("shop", {names.ENABLED: "true"})
    plane.add_namespace("search", {})
    for namespace, name, pod, replicas in WORKLOADS:
        plane.cluster.send("POST", path("deployments", namespace), body=make_workload(name, pod, replicas=replicas))
    wait_for("the pods", lambda: len(list(plane.cluster.list(path("pods"), {"labelSelector": names.LABELLED}))) == 11)
    html = podwright("audit", "-A", "-o", "html", kubeconfig=plane.kubeconfig).stdout

with sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
    page.set_content(html)
    page.screenshot(path=ROOT / "docs/audit.png", full_page=True)
