"""Does every replica run with the stored config?"""

import time

from webhook import names
from webhook.core.checks.examination import Examination
from webhook.core.install.find import stored_config
from webhook.core.install.live_config import config_hash
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.errors import ClusterError, Forbidden
from webhook.kube.client.paths import path
from webhook.kube.objects import is_ready
from webhook.kube.supervisor import RELOAD_EVERY
from webhook.kube.types import Pod
from webhook.reports.diagnosis import Diagnosis, Grade, first_few

_TIME_TO_RELOAD = 2 * RELOAD_EVERY + 1


def check(exam: Examination) -> Diagnosis:
    if exam.url:
        return Diagnosis(Grade.SKIP, "podwright runs outside the cluster, with a config file of its own")
    diagnosis = _compare(exam)
    if diagnosis.grade is Grade.WARN:  # the config may have changed just now
        time.sleep(_TIME_TO_RELOAD)
        return _compare(exam)
    return diagnosis


def _compare(exam: Examination) -> Diagnosis:
    stored = stored_config(exam.cluster, exam.own_namespace)
    if stored is None:
        return Diagnosis(Grade.SKIP, f"there is no ConfigMap {names.INSTALL_NAME} to compare with")
    query = {"labelSelector": f"app.kubernetes.io/name={names.INSTALL_NAME}"}
    hashes = {
        pod["metadata"]["name"]: _ask(exam.cluster, pod)
        for pod in exam.cluster.list(path("pods", exam.own_namespace), query)
        if is_ready(pod) and "deletionTimestamp" not in pod["metadata"]
    }
    return judge(hashes, config_hash(stored), exam.kubectl)


def judge(hashes: dict[str, int | None], wanted: int, kubectl: str) -> Diagnosis:
    if stale := [name for name, found in hashes.items() if found not in (wanted, None)]:
        fix = f"see why with {kubectl} logs {stale[0]}; if it reports no error, {kubectl} rollout restart deployment"
        return Diagnosis(Grade.WARN, f"the config is stale on {first_few(stale)}", f"{fix}/{names.INSTALL_NAME}")
    if silent := [name for name, found in hashes.items() if found is None]:
        why = "an older release, or a metrics port that the API server cannot reach"
        return Diagnosis(Grade.SKIP, f"no config reported by {first_few(silent)}: {why}")
    if not hashes:
        return Diagnosis(Grade.SKIP, "no replica to ask")
    return Diagnosis(Grade.OK, "every replica has the stored config")


def _ask(cluster: Cluster, pod: Pod) -> int | None:
    ports = [each for container in pod["spec"]["containers"] for each in container.get("ports") or ()]
    port = next((each["containerPort"] for each in ports if each.get("name") == "metrics"), None)
    if port is None:
        return None
    url = path("pods", pod["metadata"]["namespace"], f"{pod['metadata']['name']}:{port}") + "/proxy/metrics"
    try:
        return reported_hash(cluster.open("GET", url, accept="*/*", timeout=3).data.decode(errors="replace"))
    except Forbidden:
        raise
    except ClusterError:
        return None


def reported_hash(metrics_page: str) -> int | None:
    for line in metrics_page.splitlines():
        if line.startswith("podwright_config_hash "):
            return int(float(line.split()[1]))
    return None
