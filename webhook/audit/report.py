"""The result of an audit, which each format prints."""

from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from webhook.kube.provenance import Provenance
from webhook.reports.finding import Finding, Result

if TYPE_CHECKING:  # an audit of files need not load the client
    from webhook.probes.audit.readiness import Readiness


@dataclass
class Scope:
    """What was audited, so that the next steps aim at the same."""

    connection: list[str] = field(default_factory=list)  # the flags that chose the cluster
    files: list[str] = field(default_factory=list)  # the flags that chose the files, if they can be read again
    may_opt_in: dict[str, list[str]] = field(default_factory=dict)  # namespaces, with the labels that they lack
    needs_install: bool = False


@dataclass
class Report:
    findings: list[Finding]
    pods_by_zone: Counter[str] = field(default_factory=Counter)
    provenance: Provenance | None = None  # a report on files has none, and so is reproducible
    readiness: "list[Readiness]" = field(default_factory=list)  # of the namespaces in the mode `keep`
    scope: Scope = field(default_factory=Scope)

    def __post_init__(self) -> None:
        self.findings.sort(key=lambda finding: (finding.identity, finding.line))

    def has(self, *results: Result) -> bool:
        return any(finding.assessment.result in results for finding in self.findings)

    @property
    def execs_per_minute(self) -> float:
        return round(sum(finding.assessment.execs_per_minute * finding.count for finding in self.findings), 1)
