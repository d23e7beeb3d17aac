"""The findings for a terminal. Those that share a cause and a fix are one entry, which names their workloads."""

from collections import defaultdict
from collections.abc import Callable, Hashable

from webhook.core.checks.subjects import AuditedPod
from webhook.reports.finding import Finding
from webhook.reports.layout import wrap

_MARGIN = " " * 7


def entries(findings: list[Finding], width: int) -> list[str]:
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
