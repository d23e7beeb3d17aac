"""Harm to one pod of a workload overrules what its other pods say about the same probe."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from webhook.audit.rules import refused_pods
from webhook.probes.audit import stalled_probe
from webhook.probes.rules.reasons import Reason
from webhook.reports.finding import Finding, Result
from webhook.topology.audit import unguarded_topology


def overrule(findings: Collection[Finding]) -> Iterator[Finding]:
    stalled = {(each.owner, each.subject) for each in findings if each.assessment.rule == stalled_probe.RULE}
    refused = {
        each.owner
        for each in findings
        if each.assessment.rule == refused_pods.RULE and each.assessment.result == Result.FAIL
    }
    for finding in findings:
        assessment = finding.assessment
        if assessment.reason in ("rewritten", "admission-rewrite") and (finding.owner, finding.subject) in stalled:
            continue
        if assessment.rule == unguarded_topology.RULE and finding.owner in refused:
            continue  # it advises `require`, under which a pod whose env is refused stays out
        if assessment.reason == "migratable" and finding.owner in refused:
            # In the source, nothing could step back from a native probe that is refused.
            assessment = assessment._replace(
                result=Result.WARN,
                reason=Reason.REFUSED.value,
                message="it could be a native probe, but this workload's pods were refused",
                fix="first fix this workload's refused-pods finding",
                execs_per_minute=0,
            )
        yield replace(finding, assessment=assessment)
