"""Stands for what could not be read. It has no check: the code that reads reports under it."""

from webhook.reports.finding import Rule, Severity

RULE = Rule(
    id="unreadable",
    severity=Severity.HIGH,
    summary="What could not be read was not audited.",
)
