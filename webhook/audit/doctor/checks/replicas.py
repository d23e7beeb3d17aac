"""Are enough replicas ready?"""

from webhook import names
from webhook.core.checks.examination import Examination
from webhook.kube.client.paths import path
from webhook.kube.objects import dig
from webhook.reports.diagnosis import Diagnosis, Grade


def check(exam: Examination) -> Diagnosis:
    if exam.url:
        return Diagnosis(Grade.SKIP, f"podwright runs outside the cluster, at {exam.url}")
    query = {"labelSelector": f"kubernetes.io/service-name={names.INSTALL_NAME}"}
    slices = exam.cluster.list(path("endpointslices", exam.own_namespace), query)
    endpoints = [endpoint for each in slices for endpoint in each.get("endpoints") or ()]
    ready = {dig(each, "targetRef", "uid") for each in endpoints if dig(each, "conditions", "ready") is not False}
    if not ready:
        return Diagnosis(
            Grade.FAIL, "no ready replica", f"see {exam.kubectl} describe deployment,pods, and the pods' logs"
        )
    if len(ready) == 1:
        return Diagnosis(Grade.WARN, "only 1 replica is ready", "run two, so that one answers while the other restarts")
    return Diagnosis(Grade.OK, f"{len(ready)} ready")
