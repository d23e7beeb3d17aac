"""Can the stored config and probe evidence be read?"""

from webhook import names
from webhook.core.checks.examination import Examination
from webhook.core.rules.scope import probe_mode
from webhook.documents.text import FileError
from webhook.reports.diagnosis import Diagnosis, Grade


def check(exam: Examination) -> Diagnosis:
    if isinstance(error := exam.install_or_error, FileError):
        return Diagnosis(Grade.FAIL, str(error), "correct it: running replicas ignore it, and new ones will not start")
    if problem := exam.install.evidence_problem:
        fix = f"{exam.kubectl} delete configmap {names.EVIDENCE}, then restart podwright to gather it again"
        return Diagnosis(Grade.WARN, f"the probe evidence is damaged: {problem}", fix)
    namespace = exam.asked  # if it cannot be read, that adds a note
    if exam.install.notes:
        return Diagnosis(Grade.WARN, "; ".join(exam.install.notes), "run doctor as a cluster admin")
    config = exam.install.config
    form = "" if config.topology.labels else " without labels"
    mode = probe_mode(namespace, config) if namespace else config.probes.mode
    return Diagnosis(Grade.OK, f"{len(config.facts)} facts{form}, probe mode {mode}")
