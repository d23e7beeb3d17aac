"""Finds rewritten probes that have never passed."""

import shlex
from collections.abc import Iterator

from webhook import names
from webhook.config import Config
from webhook.core.checks.subjects import AuditedPod
from webhook.kube.objects import controller_of
from webhook.probes.rules.record import rewritten_probes
from webhook.probes.rules.stalls import is_stalled, unreachable_binds
from webhook.reports.finding import Assessment, Result, Rule, Severity
from webhook.reports.problem import NextStep


def _check(audited: AuditedPod) -> Iterator[Assessment]:
    if not audited.now:  # a template
        return
    for found in rewritten_probes(audited.pod):
        if is_stalled(audited.pod, found, audited.now):
            message = "the rewritten probe used up its failure budget without ever passing"
            message += f"; the server listens {unreachable_binds(audited.pod)}, or starts slowly"
            namespace, name = audited.view.namespace["metadata"]["name"], audited.pod["metadata"]["name"]
            fix = cure(namespace, [name], audited.view.config, bare=not controller_of(audited.pod))
            yield RULE.assess(Result.FAIL, "never-passed", message, fix, found.container["name"], found.kind)


def cure(namespace: str, pods: list[str], config: Config, *, bare: bool) -> NextStep:
    delete, keep = shlex.join(["kubectl", "delete", "pod", "-n", namespace, *pods]), f"{names.PROBES}: keep"
    if bare:
        return NextStep(f"add the annotation {keep} to this bare Pod's manifest, and apply it again after this", delete)
    if not config.probes.verify:  # so nothing records the stall
        return NextStep(f"annotate the pod template with {keep}, then delete any pod that is still stuck", delete)
    return NextStep("the next pod keeps its exec probe, so delete the stuck one", delete)


RULE = Rule(
    id="stalled-probe",
    severity=Severity.HIGH,
    summary="A probe that podwright rewrote should pass within its failure budget.",
    looks_at=(AuditedPod,),
    check=_check,
)
