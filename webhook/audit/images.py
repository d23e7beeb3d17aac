"""The findings by image: whether it could lose the probe binary, and if not, what is in the way."""

from collections import Counter, defaultdict
from typing import NamedTuple

from webhook.audit.report import Report
from webhook.files.audit import binary_use
from webhook.kube.images import repository_of
from webhook.probes.audit import grpc_probe, stalled_probe, unreachable_probe
from webhook.reports.finding import Assessment, Result

_RULES = (grpc_probe.RULE, stalled_probe.RULE, unreachable_probe.RULE, binary_use.RULE)


class ImageState(NamedTuple):
    repository: str  # all tags together, since they come from one Dockerfile
    blockers: Counter[str]  # by reason

    @property
    def blocked_by(self) -> str:
        return ", ".join(f"{reason} ({count})" for reason, count in sorted(self.blockers.items()))


def needs_binary(assessment: Assessment) -> bool:
    return assessment.rule in _RULES and assessment.code != "native"


def images_of(report: Report) -> list[ImageState]:
    blockers: dict[str, Counter[str]] = defaultdict(Counter)
    for each in (finding.assessment for finding in report.findings):
        if each.rule in _RULES:
            found = blockers[repository_of(each.image)]
            if needs_binary(each):
                found[each.code] += 1
        elif each.result is Result.ERROR:
            blockers[""]["unreadable"] += 1
    in_any_image = blockers.pop("", Counter())  # no image is named, or only a placeholder
    return [ImageState(name, found + in_any_image) for name, found in sorted(blockers.items())]
