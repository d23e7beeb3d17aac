"""The audit's rules, and what they find.

A rule is a pure function that is given one object, such as a pod, and yields assessments of it. The audit makes a
finding of each assessment, by adding the workload or the file that it belongs to.
"""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from webhook.kube.objects import FieldPath
from webhook.kube.workloads import Owner
from webhook.reports.problem import NextStep, Problem

Check = Callable[[Any], Iterable["Assessment"]]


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


@dataclass(frozen=True, eq=False)
class Rule:
    id: str  # never changes once released
    severity: Severity
    summary: str
    looks_at: tuple[type, ...] = ()  # `check` is given every object of these types
    check: Check = lambda _: ()

    def assess(
        self,
        result: Result,
        code: str,
        cause: str,
        next_step: NextStep | str = "",
        container: str = "",
        probe: str = "",
        path: FieldPath = (),
        about: Owner | None = None,
    ) -> "Assessment":
        """A next step that has no command may be given as its advice."""
        return Assessment(
            rule=self,
            result=result,
            code=code,
            subject=" ".join(filter(None, (container, probe))),
            cause=cause,
            next_step=NextStep(next_step) if isinstance(next_step, str) else next_step,
            container=container,
            probe=probe,
            path=path,
            about=about,
        )


def rule(id: str, severity: Severity, *looks_at: type) -> Callable[[Check], Rule]:
    """Makes a rule of a function. The first line of the function's docstring is the summary that reports print."""
    return lambda check: Rule(id, severity, (check.__doc__ or "").partition("\n")[0], looks_at, check)


@dataclass(frozen=True, slots=True, kw_only=True)
class Assessment(Problem):
    """What a rule says about one thing. Reports print code, cause and next step as `reason`, `message` and `fix`."""

    rule: Rule
    result: Result
    container: str
    probe: str
    path: FieldPath  # within what the rule looked at
    about: Owner | None  # which object, if the rule looked at several
    execs_per_minute: float = 0  # per pod, that migrating would save
    evidence: str = ""
    image: str = ""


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
            assessment.code,
            self.file,
        )

    @property
    def id(self) -> str:
        return hashlib.sha256("\0".join(self.identity).encode(errors="replace")).hexdigest()[:16]

    @property
    def urgency(self) -> tuple[int, int]:
        """Sorts the worst first."""
        return self.assessment.result.rank, self.assessment.rule.severity.rank


def tally(findings: list[Finding]) -> dict[str, int]:
    counts = Counter(finding.assessment.result for finding in findings)
    return {result.value: counts[result] for result in Result}
