"""Does a replica hold the Lease?"""

from datetime import UTC, datetime

from webhook import names
from webhook.core.checks.examination import Examination
from webhook.kube.client.paths import path
from webhook.kube.objects import dig, seconds
from webhook.reports.diagnosis import Diagnosis, Grade


def check(exam: Examination) -> Diagnosis:
    spec = dig(exam.cluster.find(path("leases", exam.own_namespace, names.INSTALL_NAME)), "spec") or {}
    if not spec.get("holderIdentity") or datetime.now(UTC).timestamp() - seconds(spec["renewTime"]) > 60:
        message = "no replica holds the Lease, so scheduled pods that lack their labels will not get them"
        return Diagnosis(Grade.FAIL, message, f"see {exam.kubectl} logs deployment/podwright")
    pod, _, _ = spec["holderIdentity"].rpartition("_")
    return Diagnosis(Grade.OK, pod)
