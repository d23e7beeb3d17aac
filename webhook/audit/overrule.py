"""Harm to one pod of a workload overrules what its other pods say about the same probe."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from webhook.audit.rules import refused_pods
from webhook.probes.audit import stalled_probe
from webhook.probes.rules.reasons import Reason
from webhook.reports.finding import Finding, Result
from webhook.reports.problem import NextStep
from webhook.topology.audit import unguarded_topology


def overrule(findings: Collection[Finding]) -> Iterator[Finding]:
    stalled = {(each.owner, each.assessment.subject) for each in findings if each.assessment.rule == stalled_probe.RULE}
    refused = {
        each.owner
        for each in findings
        if each.assessment.rule == refused_pods.RULE and each.assessment.result == Result.FAIL
    }
    for finding in findings:
        assessment = finding.assessment
        if (
            assessment.code in ("rewritten", "admission-rewrite")
            and (finding.owner, finding.assessment.subject) in stalled
        ):
            continue
        if assessment.rule == unguarded_topology.RULE and finding.owner in refused:
            continue  # it advises `require`, under which a pod whose env is refused stays out
        if assessment.code == "migratable" and finding.owner in refused:
            # In the source, nothing could step back from a native probe that is refused.
            assessment = replace(
                assessment,
                result=Result.WARN,
                code=Reason.REFUSED.value,
                cause="it could be a native probe, but this workload's pods were refused",
                next_step=NextStep("first fix this workload's refused-pods finding"),
                execs_per_minute=0,
            )
        yield replace(finding, assessment=assessment)
