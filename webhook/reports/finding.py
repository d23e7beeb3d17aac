"""Rules, and what they say."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

from webhook.kube.objects import FieldPath
from webhook.kube.owner import Owner


class _Ranked(StrEnum):
    @property
    def rank(self) -> int:
        return list(type(self)).index(self)


class Result(_Ranked):
    """Worst first."""

    FAIL = "fail"
    ERROR = "error"
    WARN = "warn"
    SKIP = "skip"
    PASS = "pass"


class Severity(_Ranked):
    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"


@dataclass(frozen=True)
class Rule:
    """Its check is pure: one subject in, assessments out."""

    id: str  # never changes once released
    severity: Severity
    summary: str
    looks_at: tuple[type, ...] = ()  # the kinds of subject, from subjects.py, that `check` is given
    check: Callable[[Any], Iterable["Assessment"]] = lambda _: ()


class Assessment(NamedTuple):
    """What a rule says about one thing that it looked at."""

    rule: Rule
    result: Result
    reason: str
    message: str
    fix: str = ""
    container: str = ""
    probe: str = ""
    path: FieldPath = ()  # within what the rule looked at
    execs_per_minute: float = 0  # per pod, that migrating would save
    evidence: str = ""
    image: str = ""
    about: Owner | None = None  # which object, if the subject holds several


@dataclass(slots=True)
class Finding:
    """An assessment, with the object that it is about and where to find that."""

    owner: Owner
    assessment: Assessment
    count: int = 1
    opted_in: bool | None = None
    file: str = ""
    line: int = 0
    link: tuple[str, int] | None = None  # the file and line for another program to open, if not those above

    @property
    def identity(self) -> tuple[str, ...]:
        assessment = self.assessment
        return (
            *self.owner.identity,
            assessment.rule.id,
            assessment.container,
            assessment.probe,
            assessment.reason,
            self.file,
        )

    @property
    def id(self) -> str:
        return hashlib.sha256("\0".join(self.identity).encode(errors="replace")).hexdigest()[:16]

    @property
    def urgency(self) -> tuple[int, int]:
        """Sorts the worst first."""
        return self.assessment.result.rank, self.assessment.rule.severity.rank

    @property
    def subject(self) -> str:
        return " ".join(filter(None, (self.assessment.container, self.assessment.probe)))


def tally(findings: list[Finding]) -> dict[str, int]:
    counts = Counter(finding.assessment.result for finding in findings)
    return {result.value: counts[result] for result in Result}
