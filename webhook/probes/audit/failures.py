"""Rules on native probes that do not pass, or are known to be unable to."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

from webhook import names
from webhook.config import Config
from webhook.core.checks.subjects import AuditedPod
from webhook.kube.objects import controller_of
from webhook.probes.rules.evidence import Reachability
from webhook.probes.rules.native import NativeProbe, unreachable_probes
from webhook.probes.rules.record import rewritten_probes
from webhook.probes.rules.stalls import is_passing, is_stalled, unreachable_binds
from webhook.reports.finding import Assessment, Result, Severity, rule
from webhook.reports.problem import NextStep


@rule("stalled-probe", Severity.HIGH, AuditedPod)
def stalled_probe(audited: AuditedPod) -> Iterator[Assessment]:
    """A probe that podwright rewrote should pass within its failure budget."""
    if not audited.now:  # a template
        return
    for found in rewritten_probes(audited.pod):
        if is_stalled(audited.pod, found, audited.now):
            message = "the rewritten probe used up its failure budget without ever passing"
            message += f"; the server listens {unreachable_binds(audited.pod)}, or starts slowly"
            namespace, name = audited.view.namespace["metadata"]["name"], audited.pod["metadata"]["name"]
            fix = cure(namespace, [name], audited.view.config, bare=not controller_of(audited.pod))
            yield stalled_probe.assess(Result.FAIL, "never-passed", message, fix, found.container["name"], found.kind)


def cure(namespace: str, pods: list[str], config: Config, *, bare: bool) -> NextStep:
    delete, keep = shlex.join(["kubectl", "delete", "pod", "-n", namespace, *pods]), f"{names.PROBES}: keep"
    if bare:
        return NextStep(f"add the annotation {keep} to this bare Pod's manifest, and apply it again after this", delete)
    if not config.probes.verify:  # so nothing records the stall
        return NextStep(f"annotate the pod template with {keep}, then delete any pod that is still stuck", delete)
    return NextStep("the next pod keeps its exec probe, so delete the stuck one", delete)


_FIX = "have the server listen on all addresses, or put the exec probe back in the manifest"


def failing_probes(audited: AuditedPod) -> list[NativeProbe]:
    """A container that passes one native probe outweighs what is known about that port."""
    found = unreachable_probes(audited.pod, audited.view)
    passing = {each.server for each in found if is_passing(audited.pod, each, audited.now)}
    return [each for each in found if each.server not in passing]


@rule("unreachable-probe", Severity.HIGH, AuditedPod)
def unreachable_probe(audited: AuditedPod) -> Iterator[Assessment]:
    """A native probe needs a server that answers on the pod's IP."""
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
        assessment = unreachable_probe.assess(result, reason, message, fix, each.name, each.kind, each.path)
        yield replace(assessment, evidence=Reachability.UNREACHABLE.value)
