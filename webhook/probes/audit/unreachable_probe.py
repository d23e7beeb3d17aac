"""Finds native probes whose server is known to refuse the kubelet."""

from collections.abc import Iterator
from dataclasses import replace

from webhook.core.checks.subjects import AuditedPod
from webhook.probes.rules.evidence import Reachability
from webhook.probes.rules.native import NativeProbe, unreachable_probes
from webhook.probes.rules.record import rewritten_probes
from webhook.probes.rules.stalls import is_passing, is_stalled
from webhook.reports.finding import Assessment, Result, Rule, Severity

_FIX = "have the server listen on all addresses, or put the exec probe back in the manifest"


def failing_probes(audited: AuditedPod) -> list[NativeProbe]:
    """A container that passes one native probe outweighs what is known about that port."""
    found = unreachable_probes(audited.pod, audited.view)
    passing = {each.server for each in found if is_passing(audited.pod, each, audited.now)}
    return [each for each in found if each.server not in passing]


def _check(audited: AuditedPod) -> Iterator[Assessment]:
    for each in failing_probes(audited):
        is_stuck = bool(audited.now) and is_stalled(audited.pod, each, audited.now)
        is_ours = any(found.path == each.path for found in rewritten_probes(audited.pod))
        if is_ours and is_stuck:  # stalled-probe has those
            continue
        refusal = f"{each.evidence.subject.image!r} refused port {each.port} on the pod IP"
        if is_stuck or each.evidence.subject == each.server:
            result, reason, message = Result.FAIL, "unreachable", f"the native probe cannot pass: {refusal}"
        else:
            result, reason, message = Result.WARN, "other-tag", f"the native probe may not pass: {refusal}"
        fix = "replace the pod, since the next one keeps its exec probe" if is_ours else _FIX
        assessment = RULE.assess(result, reason, message, fix, each.name, each.kind, each.path)
        yield replace(assessment, evidence=Reachability.UNREACHABLE.value)


RULE = Rule(
    id="unreachable-probe",
    severity=Severity.HIGH,
    summary="A native probe needs a server that answers on the pod's IP.",
    looks_at=(AuditedPod,),
    check=_check,
)
