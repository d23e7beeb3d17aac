import random

import pytest

from webhook.core.rehearsal.proof import rehearse
from webhook.core.rules.parts import NOTHING, Part
from webhook.kube.client.errors import ApiError

PROBES, TOPOLOGY, BOTH = Part.PROBES, Part.TOPOLOGY, Part.PROBES | Part.TOPOLOGY
ERRORS = {
    "R": ApiError({"code": 422, "message": "house rules"}),
    "F": ApiError({"code": 500, "message": "failed calling webhook"}),
    "W": ApiError({"code": 403, "message": 'admission webhook "rules.example" denied the request: no'}),
    "X": ApiError({"code": 403, "message": 'admission webhook "dice.example" denied the request: no'}),
    "Q": ApiError({"code": 403, "message": "exceeded quota: pods"}),
    "T": ApiError({"code": 429, "message": "too many requests"}),
    ".": None,
}


@pytest.mark.parametrize("refused", [NOTHING, PROBES, TOPOLOGY, BOTH])
@pytest.mark.parametrize("error", "RF")
def test_only_what_is_refused_is_left_out(refused, error):
    assert rehearse(lambda without: None if refused in without else ERRORS[error], BOTH).without == refused


def test_a_part_that_must_stay_is_never_left_out():
    assert (
        rehearse(lambda without: None if TOPOLOGY in without else ERRORS["R"], PROBES | Part.STEERING).without is None
    )


@pytest.mark.parametrize("error", "RF")
@pytest.mark.parametrize("clears_after", range(1, 12))
@pytest.mark.parametrize("refused", [NOTHING, PROBES])
def test_trouble_that_clears_at_any_moment_proves_nothing_more(error, clears_after, refused):
    trouble = iter([ERRORS[error]] * clears_after)
    outcome = rehearse(lambda without: next(trouble, None if refused in without else ERRORS["R"]), BOTH)
    assert outcome.without in (None, refused)


@pytest.mark.parametrize(
    ("answers", "proved_webhook", "want"),
    [
        ("R. R. R", "", PROBES),
        ("R. R. .", "", None),
        ("R. RX R. R", "", PROBES),
        ("R." + " RR" * 6, "", None),
        ("RR. .", "", None),
        ("W." + " W." * 12 + " W", "", PROBES),
        ("W." + " W." * 12 + " .", "", None),
        ("W. W. W", "rules.example", PROBES),
        ("X. X. X. .", "rules.example", None),
        ("F. F. F. F. .", "", None),
        ("Q", "", None),
        ("R. Q", "", None),
        ("T", "", None),
    ],
)
def test_the_two_are_tried_in_turns(answers, proved_webhook, want):
    script = iter(answers.replace(" ", ""))
    assert rehearse(lambda _: ERRORS[next(script)], BOTH, proved_webhook).without == want
    assert next(script, None) is None


@pytest.mark.parametrize("share", [0.1, 0.5, 0.7, 0.9])
def test_a_webhook_that_refuses_at_random_proves_nothing(share):
    rng = random.Random(1)
    outcomes = (rehearse(lambda _: ERRORS["X"] if rng.random() < share else None, BOTH) for _ in range(5000))
    assert {each.without for each in outcomes} == {None, NOTHING}


def test_a_real_policy_is_found_beside_such_a_webhook():
    rng = random.Random(1)

    def dry_run(without):
        return ERRORS["X"] if rng.random() < 0.5 else None if TOPOLOGY in without else ERRORS["W"]

    assert {rehearse(dry_run, BOTH).without for _ in range(200)} == {None, TOPOLOGY}
