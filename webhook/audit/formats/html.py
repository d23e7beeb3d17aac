"""`audit -o html`: one file that loads nothing else."""

import hashlib
from base64 import b64encode
from collections import Counter, defaultdict
from importlib.resources import files

from webhook.audit.next_steps import next_steps
from webhook.audit.report import Report, images_of
from webhook.probes.audit.failures import stalled_probe
from webhook.probes.audit.migration import grpc_probe
from webhook.reports.finding import tally

_STAGES = {
    "native": "native in the source",
    "rewritten": "native at admission",
    "migratable": "can migrate",
    "kept": "kept",
}
_HARM = {"never-passed": "never passed"}


def render(report: Report) -> str:
    import jinja2  # only here, since `serve` loads this package for its policy reports

    progress: dict[str, Counter[str]] = defaultdict(Counter)
    for finding in report.findings:
        if finding.assessment.rule == grpc_probe:
            reason = finding.assessment.code
            progress[finding.owner.namespace][reason if reason in _STAGES else "kept"] += 1
        elif finding.assessment.rule == stalled_probe:
            progress[finding.owner.namespace]["never-passed"] += 1
    page, script = (files(__package__).joinpath(name).read_text("utf-8") for name in ("report.html", "report.js"))
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True)
    return environment.from_string(page).render(
        report=report,
        findings=sorted(report.findings, key=lambda finding: finding.urgency),
        counts=tally(report.findings),
        steps=next_steps(report),
        progress=progress,
        images=images_of(report),
        stages=_STAGES | _HARM if any("never-passed" in each for each in progress.values()) else _STAGES,
        script=script,
        script_digest=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
