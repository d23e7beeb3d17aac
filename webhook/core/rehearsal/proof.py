"""Finding the least that podwright must leave out of a request for the API server to accept it.

One refusal with our change and one acceptance without it prove nothing: trouble comes and goes, and some webhooks
refuse at random. So the two are tried in turns. A single acceptance with the change ends the proof.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from webhook.core.rules.parts import METADATA, NOTHING, Part
from webhook.kube.client.errors import ApiError

DryRun = Callable[[Part], ApiError | None]  # of the request without those parts; None means accepted

_SMALLEST_LOSS_FIRST = (
    NOTHING,
    Part.STEERING,
    Part.PROBES,
    Part.STEERING | Part.PROBES,
    Part.TOPOLOGY,
    Part.TOPOLOGY | Part.PROBES,
    Part.LABELS,
    METADATA,
)
# How often the request must be accepted without our change. A webhook that refuses half of all requests at random
# gets through the longer proof about once in a million times.
ACCEPTANCES, ACCEPTANCES_FOR_A_WEBHOOK = 2, 13
MOST_REFUSALS_IN_A_ROW = 6  # without our change
_WEBHOOK = re.compile(r'webhook "([^"]{1,253})"')


class Outcome(NamedTuple):
    without: Part | None  # what must be left out. None if the dry runs prove nothing.
    errors: dict[Part, ApiError]  # by what was left out
    webhook: str = ""  # that was proved to refuse our change


def rehearse(dry_run: DryRun, parts: Part, proved_webhook: str = "") -> Outcome:
    """`parts` are those that may be left out. `proved_webhook` is known not to refuse at random."""
    errors: dict[Part, ApiError] = {}
    for without in (each for each in _SMALLEST_LOSS_FIRST if each in parts):
        if (error := dry_run(without)) is None:
            return _confirm(dry_run, without, errors, proved_webhook) if without else Outcome(NOTHING, errors)
        errors[without] = error
        if not _may_be_our_doing(error):
            break
    return Outcome(None, errors)


def _confirm(dry_run: DryRun, without: Part, errors: dict[Part, ApiError], proved_webhook: str) -> Outcome:
    smaller = [each for each in errors if each in without]
    next_smaller = [each for each in smaller if not any(each != other and each in other for other in smaller)]
    accepted, refused_in_a_row, needed, webhooks = 1, 0, ACCEPTANCES, set()
    while refused_in_a_row < MOST_REFUSALS_IN_A_ROW:
        for error in map(dry_run, next_smaller):
            if error is None or not _may_be_our_doing(error):
                return Outcome(None, errors)
            webhooks.add(webhook := _webhook_in(error))
            if not error.is_refusal or webhook not in ("", proved_webhook):
                needed = ACCEPTANCES_FOR_A_WEBHOOK
        if accepted >= needed:
            return Outcome(without, errors, webhooks.pop() if len(webhooks) == 1 else "")
        if dry_run(without) is None:
            accepted, refused_in_a_row = accepted + 1, 0
        else:
            refused_in_a_row += 1
    return Outcome(None, errors)


def _webhook_in(error: ApiError) -> str:
    match = _WEBHOOK.search(str(error))
    return match[1] if match else ""


def _may_be_our_doing(error: ApiError) -> bool:
    """podwright adds nothing that a quota counts, and a busy quota fills and empties between two dry runs."""
    return error.code not in (401, 404, 409, 429) and "exceeded quota" not in str(error)
