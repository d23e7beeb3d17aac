"""What a check says."""

from enum import StrEnum
from typing import NamedTuple

REINSTALL = "apply the chart or the manifests again"


class Grade(StrEnum):
    OK = "ok"
    WARN = "warn"
    FAIL = "fail"
    SKIP = "skip"


class Diagnosis(NamedTuple):
    grade: Grade
    message: str
    fix: str = ""


def not_checked(refusal: Exception) -> Diagnosis:
    return Diagnosis(Grade.WARN, f"not checked: {refusal}", "run doctor as a cluster admin")


def first_few(items: list[str]) -> str:
    return ", ".join(items[:5]) + (f" and {len(items) - 5} more" if len(items) > 5 else "")
