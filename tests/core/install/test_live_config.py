"""Where a replica gets its config, and what doctor makes of its answer. tests/e2e has real replicas."""

import pytest

from tests.objects import make_pod
from webhook.audit.doctor.install import check_reload, judge, reported_hash
from webhook.core.checks.examination import Examination
from webhook.core.install.live_config import LiveConfig, config_hash
from webhook.demo.process import wait_for
from webhook.documents.text import FileError
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.paths import path
from webhook.metrics import scrape
from webhook.names import INSTALL_NAMESPACE as OWN
from webhook.reports.diagnosis import Grade

KEEP, VERIFIED, DECLARED = (f"probes: {{mode: {mode}}}" for mode in ("keep", "verified", "declared"))


@pytest.fixture(scope="module")
def store(plane):
    plane.add_namespace(OWN, {})
    plane.kubectl("create", "configmap", "podwright", "-n", OWN)
    return lambda text: plane.cluster.merge(path("configmaps", OWN, "podwright"), {"data": {"config.yaml": text}})


@pytest.fixture
def file(tmp_path):
    (tmp_path / "config.yaml").write_text(KEEP)
    return tmp_path / "config.yaml"


def replica(file, cluster):
    live = LiveConfig(file)
    live.may_follow(cluster, OWN)
    return live


def modes(live, rounds):
    return [live.reload().probes.mode for _ in range(rounds)]


def test_a_mounted_config_map_is_followed_after_one_round(plane, store, file):
    store(KEEP)
    live = replica(file, plane.cluster)
    assert modes(live, 1) == ["keep"]
    store(VERIFIED)
    assert modes(live, 3) == ["keep", "verified", "verified"]
    store("unknown: key")
    with pytest.raises(FileError, match="unknown key"):
        modes(live, 2)
    assert live.current.probes.mode == "verified"
    assert reported_hash(scrape().decode()) == config_hash(VERIFIED)


def test_a_file_of_ones_own_is_not_overruled(plane, store, file):
    store(VERIFIED)
    assert modes(replica(file, plane.cluster), 3) == ["keep"] * 3


def test_without_the_right_to_read_it_the_file_counts(plane, store, file):
    store(KEEP)
    plane.kubectl("create", "rolebinding", "view", "-n", OWN, "--clusterrole=view", f"--serviceaccount={OWN}:default")
    live = replica(file, Cluster(plane.kubeconfig_for(OWN, "default")))
    modes(live, 2)
    store(VERIFIED)
    assert modes(live, 2)[-1] == "verified"
    plane.kubectl("delete", "rolebinding", "view", "-n", OWN)
    file.write_text(DECLARED)
    wait_for("the file's config", lambda: modes(live, 1) == ["declared"])


def test_a_replica_that_cannot_be_asked_raises_no_alarm(plane, store):
    store(KEEP)
    metrics = {"ports": [{"name": "metrics", "containerPort": 8080}]}
    pod = make_pod("silent", container=metrics, labels={"app.kubernetes.io/name": "podwright"})
    plane.mark_running(plane.cluster.send("POST", path("pods", OWN), body=pod), "127.0.0.1")  # never proxied to
    diagnosis = check_reload(Examination(plane.cluster, None, ()))
    assert diagnosis.grade is Grade.SKIP and "no config reported by silent" in diagnosis.message


def test_an_older_replica_is_not_stale_and_hides_none_that_is():
    older = reported_hash("# TYPE podwright_leader gauge\npodwright_leader 1.0\n")
    grades = [judge({"a": first, "b": second}, 1, "kubectl").grade for first, second in ((1, older), (2, older))]
    assert grades == [Grade.SKIP, Grade.WARN]


def test_an_outage_of_the_api_server_does_not_bring_the_older_file_back(plane, store, file):
    store(KEEP)
    live = replica(file, plane.cluster)
    modes(live, 1)
    store(VERIFIED)
    modes(live, 2)
    plane.processes["kube-apiserver"].kill()
    try:
        assert modes(live, 2) == ["verified"] * 2
    finally:
        plane.processes["kube-apiserver"].start()
        plane.wait_until_serving()
