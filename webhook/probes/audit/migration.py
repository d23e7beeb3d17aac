"""Says of each gRPC health check whether it is native, can become native, or must stay an exec probe."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

from webhook import names
from webhook.core.checks.subjects import AuditedPod
from webhook.kube.objects import PROBE_KINDS, annotations_of, long_running_containers
from webhook.probes.audit.failures import failing_probes
from webhook.probes.rules.evidence import Reachability
from webhook.probes.rules.reasons import Reason, ReasonClass
from webhook.probes.rules.record import rewritten_probes
from webhook.probes.rules.stalls import is_stalled
from webhook.probes.rules.verdict import Verdict, judge_probes
from webhook.reports.finding import Assessment, Result, Severity, rule
from webhook.reports.problem import NextStep

_NO_OPT_OUT = (None, "migrate")
_WAIT_FOR_PROOF = f"once a Ready pod has proved the server, label the namespace {names.PROBES}=verified"


@rule("grpc-probe", Severity.MEDIUM, AuditedPod)
def grpc_probe(audited: AuditedPod) -> Iterator[Assessment]:
    """gRPC health checks should use the native probe, not grpc_health_probe."""
    yield from (_exec_probe(verdict, audited) for verdict in judge_probes(audited.pod, audited.view))
    rewritten = {found.path: found for found in rewritten_probes(audited.pod)}
    failing = {found.path for found in failing_probes(audited)}
    for path, container in long_running_containers(audited.pod):
        for kind in PROBE_KINDS:
            probe = container.get(kind)
            if probe and probe.get("grpc") and not probe.get("exec") and (*path, kind) not in failing:
                by_us = (*path, kind) in rewritten
                if by_us and audited.now and is_stalled(audited.pod, rewritten[*path, kind], audited.now):
                    continue
                reason, message = (
                    ("rewritten", "native, rewritten at admission") if by_us else ("native", "native already")
                )
                yield grpc_probe.assess(
                    Result.PASS, reason, message, "", container.get("name") or "", kind, (*path, kind)
                )


def _exec_probe(verdict: Verdict, audited: AuditedPod) -> Assessment:
    command = f"`{verdict.call.outline}`"
    proof = (
        "; a running pod proved the port" if verdict.evidence and verdict.evidence.result == Reachability.PROVED else ""
    )
    held_by_mode = verdict.reason == Reason.OPTED_OUT and annotations_of(audited.pod).get(names.PROBES) in _NO_OPT_OUT
    others = verdict.objections[1:]
    if held_by_mode and verdict.evidence and others:  # the mode is there to gather this, so it must not hide it
        verdict = replace(verdict, objections=[*others, verdict.objections[0]])
    if held_by_mode and proof and not others:
        namespace = audited.view.namespace["metadata"]["name"]
        result, message, execs = Result.SKIP, f"{command} is kept: {verdict.explanation}", _execs_per_minute(verdict)
        label = ["kubectl", "label", "namespace", namespace, f"{names.PROBES}=verified", "--overwrite"]
        fix: NextStep | str = NextStep("run this, then restart it", shlex.join(label))
    elif verdict.objections:
        result = (
            Result.WARN
            if verdict.objections[0].reason.kind in (ReasonClass.UNPROVEN, ReasonClass.EVIDENCE)
            else Result.SKIP
        )
        message, fix, execs = f"{command} is kept: {verdict.explanation}", verdict.fix, 0.0
        if held_by_mode and not verdict.evidence:  # without keep, it could be rewritten with no proof
            fix = (others[0].fix or others[0].reason.fix) if others else _WAIT_FOR_PROOF
    else:
        result, message = Result.FAIL, f"{command} can be a native probe on port {verdict.call.port}"
        fix = audited.migrate_advice
        execs = _execs_per_minute(verdict)
    evidence = verdict.evidence.result.value if verdict.evidence else ""
    assessment = grpc_probe.assess(
        result, str(verdict.reason), message + proof, fix, verdict.name, verdict.kind, verdict.path
    )
    return replace(assessment, execs_per_minute=execs, evidence=evidence)


def _execs_per_minute(verdict: Verdict) -> float:
    return 0 if verdict.kind == "startupProbe" else 60 / max(verdict.probe.get("periodSeconds") or 10, 1)
