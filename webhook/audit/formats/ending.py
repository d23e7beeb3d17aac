"""The end of `audit -o table`: whether namespaces can move to `verified`, and what to do next."""

from webhook.audit.next_steps import next_steps
from webhook.audit.report import Report
from webhook.reports.layout import wrap, wrap_command


def render(report: Report, width: int | None) -> str:
    parts = [wrap(each.question, width) + wrap(each.answer, width, "  ") for each in report.readiness]
    if steps := next_steps(report):
        lines = ["What to do next\n"]
        for number, step in enumerate(steps, 1):
            lines.append(wrap(step.text, width, f"  {number}. "))
            lines += [wrap_command(command, width, " " * 5) for command in step.commands]
        parts.append("".join(lines))
    return "".join(f"\n{part}" for part in parts)
