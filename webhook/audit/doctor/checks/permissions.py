"""May the ServiceAccount do all that it needs to?"""

from webhook.audit.doctor.permissions import missing_permissions
from webhook.core.checks.examination import Examination
from webhook.names import SECRET
from webhook.reports.diagnosis import REINSTALL, Diagnosis, Grade, first_few


def check(exam: Examination) -> Diagnosis:
    self_managed = not exam.url and exam.tls_secret == SECRET
    values = {
        "config": exam.install.config.model_dump(by_alias=True),
        "tls": {"mode": "self-managed" if self_managed else "secret"},
    }
    if missing := list(missing_permissions(exam.cluster, exam.own_namespace, exam.permissions, values)):
        return Diagnosis(Grade.FAIL, f"the ServiceAccount may not {first_few(missing)}", REINSTALL)
    return Diagnosis(Grade.OK, "the ServiceAccount has what it needs")
