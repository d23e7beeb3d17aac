"""`doctor` as a table or as JSON."""

from collections import Counter

from webhook.kube.objects import Object
from webhook.kube.provenance import Provenance
from webhook.reports.diagnosis import Diagnosis, Grade
from webhook.reports.layout import stdout_width, wrap


def as_row(diagnosis: Diagnosis) -> str:
    width = stdout_width()
    fix = wrap(diagnosis.next_step, width, f"{'':<19}fix: ") if any(diagnosis.next_step) else ""
    return wrap(diagnosis.message, width, f"{diagnosis.grade:<6}{diagnosis.code:<13}") + fix


def first_row(provenance: Provenance) -> str:
    """Not a heading, since scripts read a grade from every row."""
    return as_row(Diagnosis(grade=Grade.OK, code="cluster", cause=provenance.description))


def as_data(diagnoses: list[Diagnosis], provenance: Provenance) -> Object:
    counts = Counter(diagnosis.grade for diagnosis in diagnoses)
    return {
        "version": 1,
        **provenance.as_data(),
        "checks": [
            {"check": each.code, "grade": each.grade, "message": each.message}
            | ({"fix": str(each.next_step)} if any(each.next_step) else {})
            for each in diagnoses
        ],
        "summary": {grade.value: counts[grade] for grade in Grade},
    }
