import pytest

from webhook.cluster.errors import ApiError
from webhook.policy.parts import NOTHING, Part
from webhook.rehearsal.proof import rehearse

PROBES, TOPOLOGY, BOTH = Part.PROBES, Part.TOPOLOGY, Part.PROBES | Part.TOPOLOGY
ERRORS = {
    "R": ApiError({"code": 422, "message": "house rules"}),
    "F": ApiError({"code": 500, "message": "failed calling webhook"}),
    "Q": ApiError({"code": 403, "message": "exceeded quota: pods"}),
    "T": ApiError({"code": 429, "message": "too many requests"}),
    ".": None,
}


@pytest.mark.parametrize("refused", [NOTHING, PROBES, TOPOLOGY, BOTH])
@pytest.mark.parametrize("error", "RF")
def test_only_what_is_refused_is_left_out_and_the_whole_change_is_tried_last(refused, error):
    tried = []

    def dry_run(without):
        tried.append(without)
        return None if refused in without else ERRORS[error]

    assert rehearse(dry_run, BOTH).without == refused and tried[-1] == NOTHING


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
    ("answers", "proved_before", "want"),
    [
        ("R.R R.R", NOTHING, PROBES),
        ("R.R .", NOTHING, None),
        ("R.R RR.RR", NOTHING, None),
        ("R.R", PROBES, PROBES),
        ("R.R .", TOPOLOGY, None),
        ("RR..", NOTHING, None),
        ("F.F F.F F.F F.F .", NOTHING, None),
        ("Q", NOTHING, None),
        ("R.Q", NOTHING, None),
        ("T", NOTHING, None),
    ],
)
def test_rounds_must_agree(answers, proved_before, want):
    script = iter(answers.replace(" ", ""))
    assert rehearse(lambda _: ERRORS[next(script)], BOTH, proved_before).without == want
    assert next(script, None) is None
