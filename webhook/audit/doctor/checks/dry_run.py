"""Does the webhook change a test pod in a namespace that is in scope?"""

from webhook.audit.doctor.dry_run import webhook_answers
from webhook.core.checks.examination import Examination
from webhook.core.rehearsal.causes import own_refusal
from webhook.kube.client.errors import ApiError
from webhook.reports.diagnosis import Diagnosis, Grade


def check(exam: Examination) -> Diagnosis:
    fix = "mend the failures above; if there are none, let the control plane reach the pods' webhook port"
    diagnosis = Diagnosis(Grade.SKIP, "no test pod was sent, since no namespace is in scope")
    for namespace in _candidates(exam):
        try:
            if webhook_answers(exam.cluster, namespace):
                return Diagnosis(Grade.OK, f"the webhook changed a test pod in {namespace}")
            return Diagnosis(Grade.FAIL, f"a test pod in {namespace} came back unchanged", fix)
        except ApiError as error:
            if own_refusal(str(error)):
                return Diagnosis(Grade.FAIL, str(error), fix)
            diagnosis = Diagnosis(
                Grade.WARN, f"not checked: {error}", "pass -n with a namespace that admits a test pod"
            )
    return diagnosis


def _candidates(exam: Examination) -> list[str]:
    """The namespace of -n, unless its labels show that it is not in scope."""
    if exam.asked and (exam.examined_namespaces or "uid" not in exam.asked["metadata"]):
        return [exam.asked["metadata"]["name"]]
    return exam.namespaces_in_scope[:5]
