"""Finding the least that podwright must leave out of a pod for the API server to accept it."""

from collections.abc import Callable
from typing import NamedTuple

from webhook.cluster.errors import ApiError
from webhook.policy.parts import NOTHING, Part

DryRun = Callable[[Part], ApiError | None]  # of the pod without those parts; None means accepted

_SMALLEST_LOSS_FIRST = (
    NOTHING,
    Part.STEERING,
    Part.PROBES,
    Part.STEERING | Part.PROBES,
    Part.TOPOLOGY,
    Part.TOPOLOGY | Part.PROBES,
)
ROUNDS_FOR_A_REFUSAL = 2
ROUNDS_FOR_A_FAILURE = 5  # a webhook may crash on our change, but more often it fails at random


class Outcome(NamedTuple):
    without: Part | None  # what must be left out. None if the dry runs prove nothing.
    errors: dict[Part, ApiError]  # by what was left out


def rehearse(dry_run: DryRun, parts: Part, proved_before: Part = NOTHING) -> Outcome:
    """`parts` are those that may be left out. `proved_before` is an earlier result, which counts as one round."""
    choices = [each for each in _SMALLEST_LOSS_FIRST if each in parts]
    first = _round(dry_run, choices)
    if not first.without:
        return first
    refused = all(error.is_refusal for error in first.errors.values())
    rounds = ROUNDS_FOR_A_REFUSAL if refused else ROUNDS_FOR_A_FAILURE
    done = 2 if first.without == proved_before else 1
    agree = all(_round(dry_run, choices).without == first.without for _ in range(done, rounds))
    return first if agree else Outcome(None, first.errors)


def _round(dry_run: DryRun, choices: list[Part]) -> Outcome:
    """Leave out more until the pod is accepted. Then go back up, so that trouble which has cleared proves nothing."""
    errors: dict[Part, ApiError] = {}
    for without in choices:
        if (error := dry_run(without)) is None:
            still_refused = all(_may_be_our_doing(dry_run(larger)) for larger in reversed(errors))
            return Outcome(without if still_refused else None, errors)
        errors[without] = error
        if not _may_be_our_doing(error):
            break
    return Outcome(None, errors)


def _may_be_our_doing(error: ApiError | None) -> bool:
    """podwright adds nothing that a quota counts, and a busy quota fills and empties between two dry runs."""
    if error is None or error.code in (401, 409, 429):
        return False
    return "exceeded quota" not in str(error)
