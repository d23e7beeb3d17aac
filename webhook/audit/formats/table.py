"""`audit -o table`."""

from collections import defaultdict
from collections.abc import Callable, Hashable

from webhook.audit.next_steps import next_steps
from webhook.audit.report import Report, images_of
from webhook.core.checks.subjects import AuditedPod
from webhook.reports.finding import Finding, Result, tally
from webhook.reports.layout import columns, stdout_width, wrap, wrap_command

_MARGIN = " " * 7


def render(report: Report) -> str:
    findings = [finding for finding in report.findings if finding.assessment.result != Result.PASS]
    findings.sort(key=lambda finding: finding.urgency)
    width = stdout_width()
    parts = [wrap(report.provenance.heading, width)] if report.provenance else []
    if width:
        parts += _entries(findings, width)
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


def ending(report: Report, width: int | None) -> str:
    """Whether namespaces can move to `verified`, and what to do next."""
    parts = [wrap(each.question, width) + wrap(each.answer, width, "  ") for each in report.readiness]
    if steps := next_steps(report):
        lines = ["What to do next\n"]
        for number, step in enumerate(steps, 1):
            lines.append(wrap(step.text, width, f"  {number}. "))
            lines += [wrap_command(command, width, " " * 5) for command in step.commands]
        parts.append("".join(lines))
    return "".join(f"\n{part}" for part in parts)


def _row(finding: Finding) -> tuple[object, ...]:
    assessment, owner = finding.assessment, finding.owner
    place = f"{finding.file}:{finding.line}" if finding.line else finding.file
    return (
        assessment.result,
        assessment.rule.id,
        assessment.code,
        owner.namespace,
        f"{owner.kind}/{owner.name}",
        assessment.subject,
        finding.count,
        place or {True: "yes", False: "no", None: ""}[finding.opted_in],
        assessment.cause,
    )


def _entries(findings: list[Finding], width: int) -> list[str]:
    """For a terminal. Findings that share a cause and a fix are one entry, which names their workloads."""

    def cause(finding: Finding) -> Hashable:
        assessment = finding.assessment
        return assessment.result, assessment.rule.id, assessment.code, assessment.next_step

    return [_entry(group, width) for group in _grouped(findings, cause)]


def _grouped(findings: list[Finding], key: Callable[[Finding], Hashable]) -> list[list[Finding]]:
    groups = defaultdict(list)
    for finding in findings:
        groups[key(finding)].append(finding)
    return list(groups.values())


def _entry(findings: list[Finding], width: int) -> str:
    first = findings[0].assessment
    lines = [wrap(f"{first.rule.id}: {first.code}", width, first.result.ljust(len(_MARGIN)))]
    for alike in _grouped(findings, lambda each: each.assessment.cause):
        lines.append(wrap(alike[0].assessment.cause, width, _MARGIN))
        for neighbours in _grouped(alike, lambda each: each.owner.namespace):
            workloads = _grouped(neighbours, lambda each: (each.owner, each.count, each.file))
            lines.append(wrap(_namespace(neighbours[0]) + ", ".join(map(_workload, workloads)), width, _MARGIN, hang=2))
    if str(first.next_step):
        lines.append(wrap(first.next_step, width, f"{_MARGIN}fix: "))
    return "".join(lines)


def _namespace(finding: Finding) -> str:
    if not finding.owner.namespace:
        return "in: "
    return f"in {finding.owner.namespace}{' (not opted in)' if finding.opted_in is False else ''}: "


def _workload(findings: list[Finding]) -> str:
    first = findings[0]
    details = [" ".join(filter(None, (each.assessment.subject, _place(each)))) for each in findings]
    if first.count != 1:
        details.append(f"{first.count} {'pods' if AuditedPod in first.assessment.rule.looks_at else 'times'}")
    detail = ", ".join(filter(None, details))
    return f"{first.owner.title} ({detail})" if detail else first.owner.title


def _place(finding: Finding) -> str:
    if not finding.file:
        return ""
    return f"at {finding.file}:{finding.line}" if finding.line else f"at {finding.file}"
