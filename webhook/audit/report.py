"""The result of an audit, which each format prints."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from webhook.files.audit import binary_use
from webhook.kube.images import repository_of
from webhook.kube.provenance import Provenance
from webhook.probes.audit.failures import stalled_probe, unreachable_probe
from webhook.probes.audit.migration import grpc_probe
from webhook.reports.finding import Assessment, Finding, Result

if TYPE_CHECKING:  # an audit of files need not load the client
    from webhook.probes.audit.readiness import Readiness


_ABOUT_BINARY = (grpc_probe, stalled_probe, unreachable_probe, binary_use)


@dataclass
class Report:
    findings: list[Finding]
    pods_by_zone: Counter[str] = field(default_factory=Counter)
    provenance: Provenance | None = None  # a report on files has none, and so is reproducible
    readiness: "list[Readiness]" = field(default_factory=list)  # of the namespaces in the mode `keep`
    # The rest is for the next steps, whose commands must aim at what was audited.
    connection_flags: list[str] = field(default_factory=list)
    file_flags: list[str] = field(default_factory=list)  # empty if the files cannot be read again
    may_opt_in: dict[str, list[str]] = field(default_factory=dict)  # namespaces, with the labels that they lack
    needs_install: bool = False

    def __post_init__(self) -> None:
        self.findings.sort(key=lambda finding: (finding.identity, finding.line))

    def has(self, *results: Result) -> bool:
        return any(finding.assessment.result in results for finding in self.findings)

    @property
    def execs_per_minute(self) -> float:
        return round(sum(finding.assessment.execs_per_minute * finding.count for finding in self.findings), 1)


class ImageState(NamedTuple):
    """Whether an image could lose the probe binary, and if not, what is in the way."""

    repository: str  # all tags together, since they come from one Dockerfile
    blockers: Counter[str]  # by reason

    @property
    def blocked_by(self) -> str:
        return ", ".join(f"{reason} ({count})" for reason, count in sorted(self.blockers.items()))


def needs_binary(assessment: Assessment) -> bool:
    return assessment.rule in _ABOUT_BINARY and assessment.code != "native"


def images_of(report: Report) -> list[ImageState]:
    blockers: dict[str, Counter[str]] = defaultdict(Counter)
    for each in (finding.assessment for finding in report.findings):
        if each.rule in _ABOUT_BINARY:
            found = blockers[repository_of(each.image)]
            if needs_binary(each):
                found[each.code] += 1
        elif each.result is Result.ERROR:
            blockers[""]["unreadable"] += 1
    in_any_image = blockers.pop("", Counter())  # no image is named, or only a placeholder
    return [ImageState(name, found + in_any_image) for name, found in sorted(blockers.items())]
