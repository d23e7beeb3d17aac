"""What to do after an audit: the few most useful steps, with their commands."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from webhook import names
from webhook.audit.report import Report, images_of
from webhook.audit.rules.rejections import pod_owner, refused_pods
from webhook.probes.audit.failures import stalled_probe
from webhook.probes.audit.migration import grpc_probe
from webhook.probes.rules.evidence import Reachability
from webhook.probes.rules.reasons import Reason
from webhook.reports.finding import Finding, Result
from webhook.topology.audit.env import late_topology
from webhook.topology.audit.metadata import blocked_labels, pod_topology

MOST_STEPS = 4
_FOR_DOCTOR = (refused_pods, blocked_labels, pod_topology)
_RESTARTABLE = ("Deployment", "StatefulSet", "DaemonSet")


class Suggestion(NamedTuple):
    """Unlike the `NextStep` of one problem, it may cure many findings, and take several commands."""

    text: str
    commands: tuple[str, ...] = ()


def next_steps(report: Report) -> list[Suggestion]:
    """Harm comes first, and then the way from exec probes to an image without the binary."""
    if report.provenance:
        kinds = [_unread, _stuck_pods, _harm, _other_failures, _verify, _restart, _migrate_live, _opt_in, _remove]
    else:
        kinds = [_unread, _other_failures, _migrate_files, _remove]
    return list(islice(chain.from_iterable(kind(report) for kind in kinds), MOST_STEPS))


def _unread(report: Report) -> Iterator[Suggestion]:
    if report.has(Result.ERROR):
        yield Suggestion("Part of the input was not audited. Fix each finding marked error, then audit again.")


def _stuck_pods(report: Report) -> Iterator[Suggestion]:
    for finding in report.findings:
        if finding.assessment.rule == stalled_probe:
            advice, command = finding.assessment.next_step
            text = f"A rewritten probe of {finding.owner.title} never passed. {advice[0].upper()}{advice[1:]}:"
            yield Suggestion(text, (_command(report, *shlex.split(command)),))


def _harm(report: Report) -> Iterator[Suggestion]:
    for namespace in _by_namespace(each for each in _failures(report) if each.assessment.rule in _FOR_DOCTOR):
        text = f"Find out why pods in {namespace} are refused, or lack their topology:"
        yield Suggestion(text, (_command(report, "podwright", "doctor", "-n", namespace),))


def _other_failures(report: Report) -> Iterator[Suggestion]:
    with_own_step = (grpc_probe, stalled_probe, *_FOR_DOCTOR)
    if rules := {each.assessment.rule.id for each in _failures(report) if each.assessment.rule not in with_own_step}:
        yield Suggestion(f"Fix the failures of {', '.join(sorted(rules))}. Each finding says how.")


def _verify(report: Report) -> Iterator[Suggestion]:
    findings = _by_namespace(report.findings)
    for namespace in (each.namespace for each in report.readiness if each.can_move):
        waiting = [each for each in findings[namespace] if _waits_for_mode(each) or _has_wrong_value(each)]
        text = f"Move {namespace} to verified. Only new pods change"
        restart = _restart_command(report, namespace, waiting)
        yield Suggestion(
            text + (", so restart its workloads too:" if restart else ":"),
            (_verified_command(report, namespace), *restart),
        )


def _restart(report: Report) -> Iterator[Suggestion]:
    moving = {each.namespace for each in report.readiness if each.can_move}
    unproved = _by_namespace(each for each in report.findings if _is_migratable(each) and not _is_proved(each))
    would_change = (each for each in report.findings if _has_wrong_value(each) or _would_become_native(each))
    for namespace, findings in _by_namespace(would_change).items():
        if namespace in moving or not (commands := _restart_command(report, namespace, findings)):
            continue
        text = (
            f"Restart the workloads in {namespace} whose new pods would get a native probe, or a variable that they use"
        )
        if namespace in unproved:
            text += ". Set the mode verified first, or the restart rewrites probes without proof"
            commands = (_verified_command(report, namespace), *commands)
        yield Suggestion(f"{text}:", commands)


def _migrate_live(report: Report) -> Iterator[Suggestion]:
    ready = (
        each
        for each in report.findings
        if each.assessment.code == "rewritten" or (_is_migratable(each) and _is_proved(each))
    )
    for namespace in _by_namespace(ready):
        text = f"Put the proved probes of {namespace} into your manifests. In their folder, see the diff with:"
        yield Suggestion(text, (_command(report, "podwright", "migrate", "--verified", "-n", namespace, "-f", "."),))


def _opt_in(report: Report) -> Iterator[Suggestion]:
    candidates = _by_namespace(
        each for each in report.findings if _is_migratable(each) and each.owner.namespace in report.may_opt_in
    )
    if not candidates:
        return
    namespace = max(candidates, key=lambda name: len(candidates[name]))
    owned = (each for each in _by_namespace(report.findings)[namespace] if each.assessment.rule == pod_owner)
    if owners := sorted({each.owner.title for each in owned if each.assessment.result == Result.WARN}):
        yield Suggestion(
            f"Before {namespace} opts in, read the pod-owner warning on {', '.join(owners)}. doctor cannot test it."
        )
    rehearse = _command(report, "podwright", "doctor", "-n", namespace)
    yield Suggestion(f"Check that podwright would harm no workload in {namespace}:", (rehearse,))
    start = "Install podwright. Then opt" if report.needs_install else "Opt"
    label = _command(report, "kubectl", "label", "namespace", namespace, *report.may_opt_in[namespace], "--overwrite")
    yield Suggestion(
        f"{start} in the namespace {namespace}. A probe changes only once a running pod has proved it:", (label,)
    )


def _migrate_files(report: Report) -> Iterator[Suggestion]:
    if report.file_flags and any(map(_is_migratable, report.findings)):
        text = "See the change to native probes as a diff. Add --write to make it:"
        yield Suggestion(text, (shlex.join(["podwright", "migrate", *report.file_flags]),))


def _remove(report: Report) -> Iterator[Suggestion]:
    images = images_of(report)
    if images and not any(image.blockers for image in images):
        text = "Nothing in this audit needs grpc_health_probe. If an image still has it, run this in its repository:"
        cluster = ["-A"] if report.provenance else []
        yield Suggestion(text, (_command(report, "podwright", "remove-binary", ".", *cluster),))


def _command(report: Report, *words: str) -> str:
    return shlex.join([*words, *report.connection_flags])


def _verified_command(report: Report, namespace: str) -> str:
    return _command(report, "kubectl", "label", "namespace", namespace, f"{names.PROBES}=verified", "--overwrite")


def _restart_command(report: Report, namespace: str, findings: list[Finding]) -> tuple[str, ...]:
    """Empty if kubectl can restart none of them."""
    owners = {each.owner for each in findings if each.owner.api_version == "apps/v1"}
    workloads = sorted(f"{each.kind.lower()}/{each.name}" for each in owners if each.kind in _RESTARTABLE)
    return (_command(report, "kubectl", "rollout", "restart", "-n", namespace, *workloads),) if workloads else ()


def _by_namespace(findings: Iterable[Finding]) -> dict[str, list[Finding]]:
    grouped = defaultdict(list)
    for finding in findings:
        grouped[finding.owner.namespace].append(finding)
    return grouped


def _failures(report: Report) -> Iterator[Finding]:
    return (each for each in report.findings if each.assessment.result == Result.FAIL)


def _is_migratable(finding: Finding) -> bool:
    return finding.assessment.code == "migratable"


def _is_proved(finding: Finding) -> bool:
    return finding.assessment.evidence == Reachability.PROVED


def _waits_for_mode(finding: Finding) -> bool:
    return _is_proved(finding) and finding.assessment.code == Reason.OPTED_OUT


def _would_become_native(finding: Finding) -> bool:
    return _is_migratable(finding) and _is_proved(finding) and bool(finding.opted_in and finding.count)


def _has_wrong_value(finding: Finding) -> bool:
    """Not a container that only lacks variables: nothing shows that it reads them."""
    return finding.assessment.rule == late_topology and finding.assessment.code != "env-absent"
