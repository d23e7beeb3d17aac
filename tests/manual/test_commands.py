"""Runs the commands that the manual shows, on the demo's cluster, and compares their output with the page."""

import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from scripts.render_manifests import MANIFESTS, helm
from tests.manual.pages import blocks, examples, shows, shows_measured
from tests.support import ROOT, unique
from tests.support.metered_shop import metered_shop
from webhook.demo.story import CART_SERVERS, CATALOG_SERVERS, add_clients, add_service

pytestmark = pytest.mark.cluster

README, TUTORIAL, GUIDES = ROOT / "README.md", ROOT / "docs/tutorial.md", ROOT / "docs/guides"
REPOSITORY = Path(__file__).with_name("repository")
# These may run before the cluster has settled, so they are repeated, as a reader would repeat them.
REPEATABLE = re.compile(r"kubectl get|podwright (audit|doctor|preview|remove-binary|zones)")
PATIENCE = 60


def follow(page, demo, folder=ROOT, namespace="shop", compare=shows):
    """`namespace` takes the place of shop, so that each guide starts afresh."""
    assert examples(page)
    for example in examples(page):
        command, shown = (re.sub(r"\bshop\b", namespace, text) for text in example)
        deadline = time.monotonic() + (PATIENCE if REPEATABLE.match(command) else 0)
        while True:
            result = run(command, demo, folder)
            has_findings = result.returncode == 1 and command.startswith("podwright audit")
            if (result.returncode == 0 or has_findings) and compare(shown, result.stdout):
                break
            if time.monotonic() > deadline:
                pytest.fail(f"$ {command}\n{result.stdout}(exit {result.returncode})\nThe page shows:\n{shown}")
            time.sleep(0.2)


def run(command, demo, folder):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    script = f"{demo.export}\n{command}"
    return subprocess.run(["sh", "-c", script], cwd=folder, env=demo.environment, text=True, timeout=120, **pipes)


def new_namespace(demo):
    name = unique("shop")
    demo.add_namespace(name, {})
    return name


def test_only_the_set_up_is_not_run_from_the_readme_and_the_tutorial():
    """The fixture `demo` stands for these: it runs the Makefile's command in the environment of the tests."""
    lines = [line for page in (README, TUTORIAL) for block in blocks(page, "sh") for line in block.splitlines()]
    set_up = ["make demo", "make test", "make demo ARGS=--keep", ". .venv/bin/activate"]
    assert [line.partition("#")[0].strip() for line in lines] == set_up
    assert "demo: $(READY)\n\t@$(BIN)/podwright demo $(ARGS)\n" in (ROOT / "Makefile").read_text()


def test_the_tutorial(demo):
    follow(TUTORIAL, demo)


def test_the_readme(demo):
    [shown], printed = blocks(README, "text"), "\n".join(demo.printed)
    assert shows(shown, printed), printed
    follow(README, demo, namespace=new_namespace(demo))


@pytest.mark.parametrize(("scope", "mode"), [("opt-in", "verified"), ("all", "verified"), ("opt-in", "declared")])
def test_the_charts_notes_give_one_label_and_warn_of_declared(demo, scope, mode):
    install = [helm(), "install", "podwright", MANIFESTS / "chart", "--dry-run=client", "--take-ownership"]
    flags = [f"--kubeconfig={demo.kubeconfig}", f"--set=config.namespaces={scope},config.probes.mode={mode}"]
    notes = subprocess.run([*install, *flags], capture_output=True, text=True, check=True).stdout.split("NOTES:")[1]
    assert re.findall(r"kubectl label namespace NAME (.*)", notes) == [
        f"podwright.dev/enabled={str(scope == 'opt-in').lower()}"
    ]
    assert ("can stall a rollout" in notes) == (mode == "declared")


def test_the_guide_to_zone_traffic(plane):
    tools = f"{Path(sys.executable).parent}:{plane.binaries}:{os.environ['PATH']}"
    environment = {**os.environ, "PATH": tools, "KUBECACHEDIR": str(plane.directory / "kubectl")}
    terminal = SimpleNamespace(export=f"export KUBECONFIG={plane.kubeconfig}", environment=environment)
    with metered_shop(plane, window=24):
        follow(GUIDES / "zone-traffic.md", terminal, compare=shows_measured)


def test_the_guide_to_routing_without_the_meter(demo):
    namespace = new_namespace(demo)
    add_service(demo, namespace, "cart", CART_SERVERS)
    add_service(demo, namespace, "catalog", CATALOG_SERVERS, trafficDistribution="PreferClose")
    add_clients(demo, namespace)
    follow(GUIDES / "without-meter.md", demo, namespace=namespace)


def test_the_guide_to_operating(demo):
    follow(GUIDES / "operate.md", demo)


@pytest.mark.parametrize("guide", ["install", "topology", "audit", "remove-binary"])
def test_a_guide_that_starts_from_a_deployed_application(demo, kubelet, tmp_path, guide):
    # remove-binary looks in every namespace, so nothing from the demo or another guide may still run the tool.
    demo.kubectl("delete", "deployments,replicasets,pods", "--all", "--all-namespaces", "--force")
    namespace, folder = new_namespace(demo), shutil.copytree(REPOSITORY, tmp_path / "repository")
    demo.kubectl("apply", "-n", namespace, "-f", folder / "k8s")
    demo.kubectl("rollout", "status", "-n", namespace, "deployment/cart")
    follow(GUIDES / f"{guide}.md", demo, folder, namespace)
