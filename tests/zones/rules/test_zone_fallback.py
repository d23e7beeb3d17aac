import pytest

from webhook.zones.rules.fallback import Timers, Want, Zone, plan_zone

REMOVE_AFTER = 600
PINNED = Zone(pinned=True, ready_here=True, ready_anywhere=True)
STARVED = Zone(pinned=True, starved=True, ready_anywhere=True)
FALLBACK = Zone(pinned=False, ready_anywhere=True)
RECOVERING = FALLBACK._replace(ready_here=True)
SCALED_TO_ZERO = Zone(pinned=False)
LETTERS = {Want.NO_SERVICE: "-", Want.PINNED: "P", Want.ALL_ZONES: "A"}


def history(moments, has_ready_pods=True):
    """A letter for each plan, and ! where it warns."""
    timers, seen = Timers(), ""
    for now, zone in moments.items():
        plan = plan_zone(zone, timers, now, REMOVE_AFTER, lambda: has_ready_pods)
        timers, seen = plan.timers, seen + LETTERS[plan.want] + "!" * plan.warn
    return seen


@pytest.mark.parametrize(
    ("moments", "want"),
    [
        ({0: Zone()}, "P"),
        ({0: PINNED, 1: STARVED, 1.1: FALLBACK, 2: FALLBACK, 99: FALLBACK}, "PAAA!A"),
        ({0: STARVED, 0.1: RECOVERING, 1: FALLBACK}, "AAA!"),
        ({0: STARVED, 0.1: FALLBACK, 0.5: SCALED_TO_ZERO, 99: SCALED_TO_ZERO}, "AAAA"),
        ({0: SCALED_TO_ZERO, 1: FALLBACK, 5: RECOVERING, 14: RECOVERING, 15: RECOVERING}, "AAAAP"),
        ({0: FALLBACK, 9: FALLBACK, 10: FALLBACK}, "AAA!"),
        ({0: RECOVERING, 9: FALLBACK, 10: RECOVERING, 19: RECOVERING, 20: RECOVERING}, "AAAAP"),
        ({0: STARVED._replace(strict=True), 99: FALLBACK._replace(strict=True)}, "PP"),
        ({now: Zone(pinned=False, in_use=False) for now in (0, 599, 600)}, "AA-"),
        ({0: Zone(pinned=False, in_use=False), 1: SCALED_TO_ZERO, 600: Zone(pinned=False, in_use=False)}, "AAA"),
        ({0: Zone(in_use=False)}, "-"),
    ],
    ids=[
        "a new Service is pinned before its parent has slices",
        "a fallback warns once",
        "even if the pod flaps",
        "a scale-down to zero does not",
        "nor does a scale-up",
        "but a zone that stays empty does",
        "a fallback ends after ten steady seconds",
        "strict",
        "a zone that has gone",
        "a zone that came back",
        "a zone that never was",
    ],
)
def test_histories(moments, want):
    assert history(moments) == want


def test_pods_without_the_label_pin_nothing():
    assert history({0: Zone(), 1: RECOVERING, 11: RECOVERING}, has_ready_pods=False) == "AAA"


@pytest.mark.parametrize(
    ("zone", "pause"),
    [
        (PINNED, None),
        (STARVED, None),
        (SCALED_TO_ZERO, None),
        (FALLBACK, 10),
        (RECOVERING, 10),
        (Zone(False, False, False), 600),
    ],
)
def test_when_to_look_again_and_that_pods_are_not_listed(zone, pause):
    assert plan_zone(zone, Timers(), 5, REMOVE_AFTER, pytest.fail).look_again_after == pause
