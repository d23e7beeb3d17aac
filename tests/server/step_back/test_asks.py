import pytest

from tests.objects import make_pod, owned_by
from webhook import names
from webhook.server.step_back.asks import MOST_CONTROLLERS, Asks, Look

LETTERS = {Look.NO: "-", Look.IN_THE_BACKGROUND: "b", Look.BEFORE_ANSWERING: "W"}


def looks(*moments, rewrote=False):
    """A number is an ask at that time. A pair is a pod that appears, with its labels."""
    now, seen = 0, ""
    asks = Asks(lambda: now)
    for moment in moments:
        if isinstance(moment, tuple):
            now, labels = moment
            asks.pod_appeared(make_pod(namespace="shop", ownerReferences=owned_by("a"), labels=labels))
        else:
            now = moment
            history, look = asks.count("shop", "a")
            history.rewrote, seen = rewrote, seen + LETTERS[look]
    return seen


@pytest.mark.parametrize(
    ("moments", "want"),
    [
        ([0, 0.01, 0.02, 0.04, 0.3, 1], "--b-WW"),
        ([0, (0.1, {}), 60, (60.1, {}), 120], "---"),
        ([0, 0.01, 0.02, (0.1, {}), 1, 1.01, 1.02], "--b---"),
        ([0, 0.01, 0.02, 0.04, (0.5, {}), 0.6], "--b-b"),
    ],
    ids=["refused", "one pod at a time", "a scale-up", "a pod that came late"],
)
def test_when_to_look(moments, want):
    assert looks(*moments) == want


@pytest.mark.parametrize(("labels", "want"), [({}, "-W"), ({names.REWRITTEN: "true"}, "--")])
def test_a_pod_with_exec_probes_does_not_answer_an_ask_that_was_rewritten(labels, want):
    assert looks(0, (0.1, labels), 1, rewrote=True) == want


def test_a_flood_of_controllers_is_forgotten():
    asks = Asks(lambda: 0)
    first, _ = asks.count("shop", "a")
    for index in range(MOST_CONTROLLERS):
        asks.count("shop", str(index))
    assert asks.count("shop", "a")[0] is not first
