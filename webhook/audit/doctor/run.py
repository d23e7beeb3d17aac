"""Running the checks in order."""

from collections.abc import Iterator
from dataclasses import replace

from webhook import progress
from webhook.audit.doctor import dry_run, install, namespaces, rehearsal, workloads
from webhook.core.checks.examination import OWN_VERSION, Check, Examination
from webhook.kube.client.errors import Forbidden
from webhook.reports.diagnosis import Diagnosis, fail, not_checked, warn
from webhook.reports.problem import NextStep
from webhook.topology import doctor as topology
from webhook.zones import doctor as zones

CHECKS = (
    *install.CHECKS,
    Check("namespaces", namespaces.check),
    Check("dry run", dry_run.check),
    *topology.CHECKS,
    Check("workloads", workloads.check),
    *zones.CHECKS,
    Check("rehearsal", rehearsal.check, needs_install=False),
)


def diagnose(exam: Examination) -> Iterator[Diagnosis]:
    checks = list(CHECKS)
    if not exam.installed:
        checks = [each for each in CHECKS if not each.needs_install]
        yield replace(_not_installed(exam), code="webhook")
    elif exam.other_version:
        checks = [each for each in CHECKS if not each.needs_own_version]
        yield replace(_versions_differ(exam), code="version")
    if exam.asked_namespace and exam.asked is None:
        fix = NextStep("see kubectl get namespaces", "kubectl get namespaces")
        yield replace(fail(f"{exam.asked_namespace} does not exist", fix), code="namespaces")
        return
    for check in checks:
        progress.report(f"Checking: {check.name}")
        try:
            found = check.run(exam)
            for diagnosis in [found] if isinstance(found, Diagnosis) else found:
                yield replace(diagnosis, code=check.name)
        except Forbidden as error:
            yield replace(not_checked(error), code=check.name)


def _not_installed(exam: Examination) -> Diagnosis:
    absent = "there is no MutatingWebhookConfiguration podwright"
    if exam.asked_namespace or exam.all_namespaces:
        return warn(f"{absent}, so this is only a rehearsal", "install podwright")
    return fail(absent, "install podwright")


def _versions_differ(exam: Examination) -> Diagnosis:
    left_out = ", ".join(each.name for each in CHECKS if each.needs_own_version)
    cause = f"the install is {exam.other_version} and this command is {OWN_VERSION}; not checked: {left_out}"
    return warn(cause, f"upgrade the older of the two, or run the doctor of podwright {exam.other_version}")
