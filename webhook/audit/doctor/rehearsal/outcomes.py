"""Putting the outcome of a dry run into words."""

from collections.abc import Callable

from webhook.kube.client.errors import ApiError
from webhook.reports.diagnosis import Diagnosis, Grade


def error_of(request: Callable[[], object]) -> ApiError | None:
    try:
        request()
    except ApiError as error:
        return error
    return None


def refused(grade: Grade, what: str, error: ApiError, fix: str) -> Diagnosis:
    if not error.is_refusal:
        return Diagnosis(Grade.WARN, f"not checked: {error}", "run doctor again")
    return Diagnosis(grade, f"{what}: {error}", fix)


def not_checked(what: str, error: ApiError) -> Diagnosis:
    message = f"not checked: {what} fails without podwright's changes too: {error}"
    return Diagnosis(Grade.WARN, message, "mend that, or run doctor as someone who may create and patch these pods")
