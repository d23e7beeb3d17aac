"""`audit -o json`."""

from webhook.audit.report import Report
from webhook.documents.dump import to_json
from webhook.kube.objects import Object
from webhook.reports.finding import Finding, tally


def render(report: Report) -> str:
    summary = {**tally(report.findings), "execsPerMinute": report.execs_per_minute}
    provenance = report.provenance.as_data() if report.provenance else {}
    return to_json({"version": 1, **provenance, "findings": list(map(_finding, report.findings)), "summary": summary})


def _finding(finding: Finding) -> Object:
    assessment, owner = finding.assessment, finding.owner
    optional = {
        "container": assessment.container,
        "image": assessment.image,
        "probe": assessment.probe,
        "file": finding.file,
        "line": finding.line,
        "fix": str(assessment.next_step),
        "evidence": assessment.evidence,
    }
    return {
        "id": finding.id,
        "rule": assessment.rule.id,
        "severity": assessment.rule.severity,
        "result": assessment.result,
        "reason": assessment.code,
        "message": assessment.cause,
        "kind": owner.kind,
        "namespace": owner.namespace,
        "name": owner.name,
        "count": finding.count,
        **({} if finding.opted_in is None else {"optedIn": finding.opted_in}),
        **{key: value for key, value in optional.items() if value},
    }
