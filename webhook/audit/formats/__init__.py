"""The output formats, by the name that `-o` takes. Each is a function from a `Report` to text.

Scripts read all but `html`, and so their fields are fixed. The table is too, when it goes to a pipe.
"""

from collections.abc import Callable

from webhook.audit.formats import html, json_report, policy_report, sarif, table
from webhook.audit.report import Report

FORMATS: dict[str, Callable[[Report], str]] = {
    "table": table.render,
    "json": json_report.render,
    "sarif": sarif.render,
    "policyreport": policy_report.POLICY_REPORT.render,
    "openreports": policy_report.OPEN_REPORTS.render,
    "html": html.render,
}
