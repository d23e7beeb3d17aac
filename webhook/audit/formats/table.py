"""`audit -o table`."""

from webhook.audit.formats import folded
from webhook.audit.report import Report, images_of
from webhook.reports.finding import Finding, Result, tally
from webhook.reports.layout import columns, stdout_width, wrap


def render(report: Report) -> str:
    findings = [finding for finding in report.findings if finding.assessment.result != Result.PASS]
    findings.sort(key=lambda finding: finding.urgency)
    width = stdout_width()
    parts = [wrap(report.provenance.heading, width)] if report.provenance else []
    if width:
        parts += folded.entries(findings, width)
    elif findings:
        last = "FILE" if any(finding.file for finding in findings) else "OPTED IN"
        header = ("RESULT", "RULE", "REASON", "NAMESPACE", "OBJECT", "WHERE", "COUNT", last, "MESSAGE")
        parts.append(columns(header, map(_row, findings)))
        fixes = {(finding.assessment.code, str(finding.assessment.next_step)): None for finding in findings}
        parts.append(columns(("REASON", "FIX"), fixes))
    if images := images_of(report):
        rows = ((each.repository, "blocked" if each.blockers else "free", each.blocked_by) for each in images)
        parts.append(columns(("IMAGE", "BINARY", "BLOCKED BY"), rows))
    summary = ", ".join(f"{count} {result}" for result, count in tally(report.findings).items())
    saving = f" Migrating would save {report.execs_per_minute:,.0f} exec processes per minute."
    if width and not report.execs_per_minute:  # a script may read the sentence, so a pipe always gets it
        saving = ""
    return "\n".join([*parts, wrap(f"{summary}.{saving}", width)])


def _row(finding: Finding) -> tuple[object, ...]:
    assessment, owner = finding.assessment, finding.owner
    place = f"{finding.file}:{finding.line}" if finding.line else finding.file
    return (
        assessment.result,
        assessment.rule.id,
        assessment.code,
        owner.namespace,
        f"{owner.kind}/{owner.name}",
        finding.assessment.subject,
        finding.count,
        place or {True: "yes", False: "no", None: ""}[finding.opted_in],
        assessment.cause,
    )
