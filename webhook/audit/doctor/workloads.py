"""Does podwright harm any workload in scope? The audit knows."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from webhook import names
from webhook.audit.doctor.dry_run import webhook_answers
from webhook.audit.from_cluster import ALL_NODES, audit_cluster
from webhook.audit.rules import unreadable
from webhook.audit.rules.rejections import pod_owner, refused_pods
from webhook.core.checks.examination import Examination
from webhook.core.checks.subjects import AuditedPod
from webhook.core.rehearsal.causes import own_refusal
from webhook.core.rules.scope import requires_topology
from webhook.kube.client.errors import ApiError, Forbidden
from webhook.kube.objects import dig, seconds
from webhook.kube.workloads import Owner
from webhook.probes.audit.failures import cure, stalled_probe, unreachable_probe
from webhook.reports.diagnosis import Diagnosis, Grade, fail, first_few, graded, not_checked, ok, skip
from webhook.reports.finding import Assessment, Finding, Result
from webhook.reports.problem import NextStep
from webhook.topology.audit.metadata import blocked_labels, pod_topology
from webhook.topology.audit.nodes import blocked_daemonset
from webhook.topology.audit.selectors import withheld_label

LABELS_DUE_AFTER = 60
_HARMS = (
    refused_pods,
    stalled_probe,
    unreachable_probe,
    blocked_labels,
    withheld_label,
    blocked_daemonset,
    pod_owner,
)


def check(exam: Examination) -> Iterator[Diagnosis]:
    if not exam.examined_namespaces and exam.asked and exam.install.known_scope(exam.asked) is None:
        yield skip("not checked: you may not read whether the namespace is in scope")
        return
    if not exam.examined_namespaces:
        yield skip("not in scope, so podwright has changed nothing")
        return
    stalled: dict[Owner, list[str]] = defaultdict(list)
    overdue: dict[Owner, str] = {}

    def note(owner: Owner, audited: AuditedPod, assessments: list[Assessment]) -> None:
        if any(each.rule == stalled_probe for each in assessments):
            stalled[owner].append(audited.pod["metadata"]["name"])
        for each in assessments:
            if each.rule == pod_topology and each.code == "missing" and _is_overdue(exam, audited):
                overdue[owner] = each.cause

    report = audit_cluster(exam.cluster, exam.install, exam.asked_namespace, on_pod=note)
    findings = [each for each in report.findings if each.owner.namespace in exam.examined_namespaces]
    found = [_harm(exam, each, stalled[each.owner]) for each in findings if each.assessment.rule in _HARMS]
    found += _closed_namespaces(exam)
    for owner, message in overdue.items():
        logs = f"{exam.kubectl} logs deployment/podwright"
        fix = NextStep(f"see {logs}, and podwright doctor -n {owner.namespace}", logs)
        found.append(fail(f"after more than a minute, {message}", fix, _title(owner)))
    gaps = [f"{each.owner.name}: {each.assessment.cause}" for each in findings if each.assessment.rule == unreadable]
    gaps += [each.assessment.cause for each in report.findings if each.owner == ALL_NODES]
    if gaps:
        found.append(not_checked(first_few(gaps)))
    yield from found or [ok("no pod is refused, stuck on a native probe, or kept from its labels")]


def _closed_namespaces(exam: Examination) -> Iterator[Diagnosis]:
    """Events come late or not at all, so ask whether a pod could be created now."""
    fails_closed = False
    with suppress(Forbidden):
        fails_closed = exam.fails_closed_everywhere
    closed = [name for name, each in exam.examined_namespaces.items() if fails_closed or requires_topology(each)]
    for namespace in closed[:5]:
        try:
            webhook_answers(exam.cluster, namespace)
            return
        except ApiError as error:
            if own := own_refusal(str(error)):
                yield fail(f"no pod can be created in {first_few(closed)}: {own.cause}", own.next_step)
                return


def _harm(exam: Examination, finding: Finding, stalled_pods: list[str]) -> Diagnosis:
    owner, assessment = finding.owner, finding.assessment
    fix = assessment.next_step
    if assessment.rule == stalled_probe:
        fix = cure(owner.namespace, stalled_pods, exam.install.config, bare=owner.kind == "Pod")
    elif assessment.code == "cause-unknown":
        fix = NextStep("see the rehearsal below")
    subject = f"{_title(owner)} {assessment.subject}".rstrip()
    grade = Grade.FAIL if assessment.result == Result.FAIL else Grade.WARN
    return graded(grade, assessment.cause, fix, subject)


def _title(owner: Owner) -> str:
    return f"{owner.title} in {owner.namespace}"


def _is_overdue(exam: Examination, audited: AuditedPod) -> bool:
    """Counted from the bind or the opt-in, whichever came later. An Event has a finding of its own."""
    metadata = audited.pod["metadata"]
    if audited.events or (namespace := exam.examined_namespaces.get(metadata["namespace"])) is None:
        return False
    conditions = dig(audited.pod, "status", "conditions") or ()
    bound = next((each.get("lastTransitionTime") for each in conditions if each["type"] == "PodScheduled"), None)
    opted_in = [
        entry["time"]
        for entry in namespace["metadata"].get("managedFields") or ()
        if "time" in entry and dig(entry, "fieldsV1", "f:metadata", "f:labels", f"f:{names.ENABLED}") is not None
    ]
    return audited.now - max(map(seconds, [bound or metadata["creationTimestamp"], *opted_in])) > LABELS_DUE_AFTER
