"""Every report on a cluster says which, and when."""

import json
import re
import time

import pytest
import yaml

from tests.objects import make_workload
from tests.support import Space, podwright
from webhook.audit.formats import FORMATS
from webhook.kube.client.kubeconfig import without_credentials
from webhook.kube.client.paths import path
from webhook.kube.objects import seconds

DATE = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ"


@pytest.fixture(scope="module")
def report(install, tmp_path_factory):
    """Runs a command with an awkward context name, and a password in the server's URL."""
    space = Space(install.plane, {})
    space.create(make_workload(replicas=0))
    config = yaml.safe_load(install.plane.kubeconfig.read_text())
    config["current-context"] = config["contexts"][0]["name"] = "prod<i>\n\x1b"
    config["clusters"][0]["cluster"]["server"] = install.plane.cluster.server.replace("//", "//me:hunter2@")
    (file := tmp_path_factory.mktemp("provenance") / "kubeconfig").write_text(json.dumps(config))
    return lambda command, output: space.podwright(command, "-o", output, kubeconfig=file).stdout


@pytest.mark.parametrize(
    ("command", "output"),
    [
        *(("audit", name) for name in FORMATS),
        *((name, form) for name in ("zones", "doctor") for form in ("table", "json")),
    ],
)
def test_it_names_the_cluster_and_the_date(install, report, command, output):
    cluster, start = install.plane.cluster, int(time.time())
    uid, text = cluster.find(path("namespaces", name="kube-system"))["metadata"]["uid"], report(command, output)
    assert cluster.server in text and uid in text and "hunter2" not in text and "\x1b" not in text
    assert ("prod&lt;i&gt;\\n" if output == "html" else "prod<i>\\n") in text
    assert start <= seconds(re.search(DATE, text)[0]) <= time.time()
    if output == "json":
        assert json.loads(text)["cluster"] == {"context": "prod<i>\n\x1b", "server": cluster.server, "uid": uid}


@pytest.mark.parametrize(
    ("server", "shown"),
    [
        ("https://me:p@ss@host:6443/", "https://host:6443"),
        ("https://token@[::1]:6443", "https://[::1]:6443"),
        ("https://host/k8s/clusters/c-1?token=secret#secret", "https://host/k8s/clusters/c-1"),
        ("me:secret@host:6443", "https://host:6443"),
    ],
)
def test_a_url_loses_its_credentials(server, shown):
    assert without_credentials(server) == shown


@pytest.mark.parametrize("output", FORMATS)
def test_a_report_on_files_has_no_date(output):
    text = podwright("audit", "-f", "-", "-o", output, stdin=json.dumps(make_workload())).stdout
    assert "migratable" in text and not re.search(f"{DATE}|timestamp", text)
