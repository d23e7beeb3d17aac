"""What one of `doctor`'s checks says."""

from dataclasses import dataclass
from enum import StrEnum
from functools import partial

from webhook.reports.problem import NextStep, Problem


class Grade(StrEnum):
    OK = "ok"
    WARN = "warn"
    FAIL = "fail"
    SKIP = "skip"


@dataclass(frozen=True, slots=True, kw_only=True)
class Diagnosis(Problem):
    grade: Grade
    code: str = ""  # the name of the check, which `doctor` fills in

    @property
    def message(self) -> str:
        return f"{self.subject}: {self.cause}" if self.subject else self.cause


def graded(grade: Grade, cause: str, next_step: NextStep | str = "", subject: str = "") -> Diagnosis:
    """A next step that has no command may be given as its advice."""
    next_step = NextStep(next_step) if isinstance(next_step, str) else next_step
    return Diagnosis(grade=grade, subject=subject, cause=cause, next_step=next_step)


ok = partial(graded, Grade.OK)
warn = partial(graded, Grade.WARN)
fail = partial(graded, Grade.FAIL)
skip = partial(graded, Grade.SKIP)


def not_checked(why: object, advice: str = "run doctor as a cluster admin") -> Diagnosis:
    return warn(f"not checked: {why}", advice)


def first_few(items: list[str]) -> str:
    return ", ".join(items[:5]) + (f" and {len(items) - 5} more" if len(items) > 5 else "")
