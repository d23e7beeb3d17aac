"""A new config reaches every replica, and doctor tells when it has not."""

import json
import time

import pytest

from scripts.render_manifests import MANIFESTS, helm
from tests.e2e.node import shell
from tests.e2e.release import OWN
from tests.objects import first_container, make_pod
from tests.support.diagnosing import doctor
from webhook import names
from webhook.audit.doctor.install import reported_hash
from webhook.core.install.find import stored_config
from webhook.core.install.live_config import config_hash
from webhook.demo.process import wait_for
from webhook.kube.client.paths import path

ARCH = {"kubernetes.io/arch": {"env": "NODE_ARCH", "required": True}}


def reported_hashes(release):
    """Of every replica that still answers, whether it drains or not."""
    urls = [path("pods", OWN, f"{pod['metadata']['name']}:8080") + "/proxy/metrics" for pod in release.pods()]
    pages = [release.kubectl("get", "--raw", url, "--request-timeout=2s", check=False).stdout for url in urls]
    return [reported_hash(page) for page in pages if page]


@pytest.mark.parametrize(("major", "replicas"), [(4, 2), (3, 1)])
def test_when_helm_returns_every_replica_has_the_new_config(release, new_space, capsys, major, replicas):
    space = new_space({names.ENABLED: "true", names.TOPOLOGY: "require"})

    def variables():
        return [entry["name"] for entry in first_container(space.create(make_pod(), dryRun="All"))["env"]]

    release.install(f"--set=replicas={replicas}", replicas=replicas)
    assert "NODE_ARCH" not in variables()  # and the API server now has a connection to an old replica
    upgrade = "upgrade", "podwright", MANIFESTS / "chart", "--reuse-values", "--wait"
    began = time.monotonic()
    shell(
        helm(major),
        f"--kubeconfig={release.plane.kubeconfig}",
        f"--namespace={OWN}",
        *upgrade,
        f"--set-json=config.facts={json.dumps(ARCH)}",
    )
    took = time.monotonic() - began
    answers, hashes = [variables() for _ in range(20)], reported_hashes(release)
    with capsys.disabled():
        print(f"\nHelm {major} upgraded {replicas} replicas in {took:.0f} s; {len(hashes)} answered after it")
    stored = config_hash(stored_config(release.cluster, OWN))
    release.install("--server-side=true")  # or Helm 4 would go on as Helm 3 applied it
    assert all("NODE_ARCH" in each for each in answers)
    assert len(hashes) > replicas and set(hashes) == {stored}


def test_doctor_names_a_replica_whose_config_is_stale(release, space):
    def mount(name):
        patch = {"spec": {"template": {"spec": {"volumes": [{"name": "config", "configMap": {"name": name}}]}}}}
        release.kubectl("patch", "deployment/podwright", "-p", json.dumps(patch))
        release.settle()

    assert doctor(space, "reload") == (0, ["ok reload every replica has the stored config"])
    release.kubectl("create", "configmap", "earlier", "--from-literal=config.yaml={}")
    mount("earlier")
    code, [line] = doctor(space, "reload")
    mount("podwright")
    assert code == 0 and line.startswith("warn reload the config is stale on podwright-")


def test_an_edited_config_map_reaches_running_replicas(release, space):
    space.label({names.PROBES: None})
    url, replicas = path("configmaps", OWN, "podwright"), {pod["metadata"]["uid"] for pod in release.pods()}
    before = release.cluster.get(url)["data"]
    release.cluster.merge(url, {"data": {"config.yaml": before["config.yaml"].replace("verified", "declared")}})
    assert doctor(space, "reload")[1] == ["ok reload every replica has the stored config"]
    assert "grpc" in first_container(space.create(make_pod(), dryRun="All"))["readinessProbe"]
    release.cluster.merge(url, {"data": before})
    wait_for("the old config", lambda: set(reported_hashes(release)) == {config_hash(before["config.yaml"])})
    assert {pod["metadata"]["uid"] for pod in release.pods()} == replicas
