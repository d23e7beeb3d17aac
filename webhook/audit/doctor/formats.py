"""`doctor` as a table or as JSON."""

from collections import Counter

from webhook.kube.objects import Object
from webhook.kube.provenance import Provenance
from webhook.reports.diagnosis import Diagnosis, Grade
from webhook.reports.layout import stdout_width, wrap


def as_row(check: str, diagnosis: Diagnosis) -> str:
    width = stdout_width()
    fix = wrap(diagnosis.fix, width, f"{'':<19}fix: ") if diagnosis.fix else ""
    return wrap(diagnosis.message, width, f"{diagnosis.grade:<6}{check:<13}") + fix


def first_row(provenance: Provenance) -> str:
    """Not a heading, since scripts read a grade from every row."""
    return as_row("cluster", Diagnosis(Grade.OK, provenance.description))


def as_data(diagnoses: list[tuple[str, Diagnosis]], provenance: Provenance) -> Object:
    counts = Counter(diagnosis.grade for _, diagnosis in diagnoses)
    return {
        "version": 1,
        **provenance.as_data(),
        "checks": [
            {"check": check, "grade": grade, "message": message, **({"fix": fix} if fix else {})}
            for check, (grade, message, fix) in diagnoses
        ],
        "summary": {grade.value: counts[grade] for grade in Grade},
    }
