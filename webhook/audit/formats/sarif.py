"""`audit -o sarif`: SARIF 2.1.0, as GitHub code scanning takes it. Every result is an alert there, so no passes."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from webhook.audit.report import Report
from webhook.audit.rules import RULES
from webhook.documents.dump import to_json
from webhook.errors import printable
from webhook.files.audit import binary_use
from webhook.files.sources.files import STDIN_NAME
from webhook.kube.objects import Object
from webhook.kube.provenance import Provenance
from webhook.kube.workloads import Owner
from webhook.reports.finding import Finding, Result, Rule

MOST_RESULTS = 25_000  # GitHub refuses a run with more
_LEVELS = {Result.FAIL: "error", Result.ERROR: "error", Result.WARN: "warning", Result.SKIP: "note"}
# The order in which released versions list their rules. A new rule needs no entry, and comes last.
_RELEASED = """grpc-probe stalled-probe unreachable-probe refused-pods blocked-labels pod-owner depends-on-podwright
    pod-topology late-topology blocked-daemonset binary-use leftover-binary selector-conflict withheld-label
    unguarded-topology zone-routing zone-services zone-balance node-facts unreadable"""
_PLACES = {id: place for place, id in enumerate(_RELEASED.split())}


class _Alert(NamedTuple):
    finding: Finding
    uri: str
    line: int
    fingerprint: str


def render(report: Report) -> str:
    alerts = sorted(_alerts(report), key=lambda alert: alert.finding.urgency)[:MOST_RESULTS]
    rules = [_rule(rule) for rule in sorted(RULES, key=lambda rule: _PLACES.get(rule.id, len(_PLACES)))]
    invocation: Object = {"executionSuccessful": True}
    run = {
        "tool": {"driver": {"name": "podwright", "version": version("podwright"), "rules": rules}},
        "invocations": [invocation],
        "results": [_result(alert, report.provenance) for alert in alerts],
    }
    if warning := overflow(report):
        invocation["toolExecutionNotifications"] = [{"level": "warning", "message": {"text": warning}}]
    if report.provenance:
        invocation["endTimeUtc"] = report.provenance.date
        run["properties"] = report.provenance.as_data()
    return to_json({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]})


def overflow(report: Report) -> str:
    """Says what was left out, if anything."""
    if (count := len(_shown(report))) <= MOST_RESULTS:
        return ""
    return f"the SARIF has the worst {MOST_RESULTS:,} of {count:,} results, as GitHub takes no more; -o json has all"


def _shown(report: Report) -> list[Finding]:
    return [finding for finding in report.findings if finding.assessment.result in _LEVELS]


def _rule(rule: Rule) -> Object:
    manual = f'The section "{rule.id}" of podwright\'s docs/reference/audit.md explains its reasons.'
    return {
        "id": rule.id,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": f"{rule.summary} Severity: {rule.severity}."},
        "help": {"text": f"{rule.summary} An alert's message gives the cause and the fix. {manual}"},
        "properties": {"severity": rule.severity},
    }


def _alerts(report: Report) -> Iterator[_Alert]:
    uri_of, provenance = cache(file_uri), report.provenance
    seen: Counter[str] = Counter()
    for finding in sorted(_shown(report), key=lambda finding: (finding.file, finding.line)):
        file, line = finding.link or (finding.file, finding.line)
        uri = object_uri(provenance.server, finding.owner) if provenance else uri_of(file)
        identity = uri, provenance and provenance.uid, *_identity_in_file(finding)
        digest = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:16]
        seen[digest] += 1  # twins are numbered from the top of the file, as in GitHub's own fingerprints
        yield _Alert(finding, uri, line or 1, f"{digest}:{seen[digest]}")


def _identity_in_file(finding: Finding) -> tuple[str, ...]:
    """Unlike the finding's id, this depends on neither a line number nor the spelling of a path."""
    assessment = finding.assessment
    about = assessment.rule.id, assessment.code, assessment.container, assessment.probe
    if finding.owner.kind == "File" and not finding.owner.api_version:  # named by its path and line
        return (*about, assessment.cause) if assessment.rule == binary_use else about
    return *about, *finding.owner.identity


def _result(alert: _Alert, provenance: Provenance | None) -> Object:
    finding = alert.finding
    assessment, name = finding.assessment, "/".join(filter(None, finding.owner.identity))
    subject = " ".join(filter(None, (name, assessment.subject, f"in {provenance.title}" if provenance else "")))
    text = printable(f"{subject}: {assessment.cause}. Fix: {assessment.next_step}")
    location = {
        "logicalLocations": [{"fullyQualifiedName": name, "kind": "resource"}],
        "physicalLocation": {"artifactLocation": {"uri": alert.uri}, "region": {"startLine": alert.line}},
    }
    return {
        "ruleId": assessment.rule.id,
        "level": _LEVELS[assessment.result],
        "message": {"text": text.replace("[", "\\[").replace("]", "\\]")},  # SARIF would read [x](y) as a link
        "locations": [location],
        "partialFingerprints": {"primaryLocationLineHash": alert.fingerprint, "podwright/v1": finding.id},
        "properties": {"reason": assessment.code},
    }


def file_uri(name: str) -> str:
    """The same wherever the audit runs and however the path is spelt. Only a file with no root stays absolute."""
    if name == STDIN_NAME:
        return quote(name)
    if os.path.isfile(chart := f"{name}/Chart.yaml"):  # noqa: PTH113 - never raises
        name = chart  # of a chart that does not render: an alert cannot show a folder
    here = Path.cwd()
    as_given = Path(os.path.abspath(name))  # noqa: PTH100 - unlike resolve, it follows no link
    resolved = Path(os.path.realpath(name))  # code scanning cannot show a file through a symbolic link
    for root in filter(None, (_repository(here), _repository(resolved), _repository(as_given), here)):
        for file in resolved, as_given:
            if file.is_relative_to(root):
                return quote(file.relative_to(root).as_posix(), errors="surrogateescape")
    return as_given.as_uri()


def object_uri(server: str, owner: Owner) -> str:
    """A live object has no file, but one result without a path gets the whole upload refused."""
    _, _, address = server.rpartition("://")
    parts = "cluster", address.replace(":", "_").replace("/", "_"), *owner.identity
    return "/".join(quote(part, safe="") for part in parts if part)


def _repository(path: Path) -> Path | None:
    return next((up for up in (path, *path.parents) if os.path.exists(up / ".git")), None)  # noqa: PTH110 - never raises
