"""Can the stored config and probe evidence be read?"""

from webhook import names
from webhook.core.checks.examination import Examination
from webhook.core.checks.installed_release import keys_too_new
from webhook.core.install.find import stored_config
from webhook.core.rules.scope import probe_mode
from webhook.documents.elements import parse
from webhook.documents.text import FileError
from webhook.releases import CURRENT
from webhook.reports.diagnosis import Diagnosis, Grade, first_few


def check(exam: Examination) -> Diagnosis:
    if isinstance(error := exam.install_or_error, FileError):
        return Diagnosis(Grade.FAIL, str(error), "correct it: running replicas ignore it, and new ones will not start")
    if too_new := _keys_too_new(exam):
        message = f"the installed release does not know {first_few(too_new)}, so no replica can restart"
        return Diagnosis(Grade.FAIL, message, "take that out of the config until you have upgraded podwright")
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


def _keys_too_new(exam: Examination) -> list[str]:
    if exam.release is CURRENT or not exam.install.config_readable:
        return []
    documents = parse("the config", stored_config(exam.cluster, exam.own_namespace) or "")
    return [key for each in documents for key in keys_too_new(each.data, exam.release)]
