import pytest

from tests.objects import make_pod, owned_by
from webhook import names
from webhook.server.step_back.retries import MOST_CONTROLLERS, CreateRequests, WhenToRehearse

LETTERS = {WhenToRehearse.NEVER: "-", WhenToRehearse.IN_THE_BACKGROUND: "b", WhenToRehearse.BEFORE_ANSWERING: "W"}


def rehearsals(*moments, rewrote=False):
    """A number is a request at that time. A pair is a pod that appears, with its labels."""
    now, seen = 0, ""
    requests = CreateRequests(lambda: now)
    for moment in moments:
        if isinstance(moment, tuple):
            now, labels = moment
            requests.pod_appeared(make_pod(namespace="shop", ownerReferences=owned_by("a"), labels=labels))
        else:
            now = moment
            history, when = requests.count("shop", "a")
            history.rewrote, seen = rewrote, seen + LETTERS[when]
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
def test_when_to_rehearse(moments, want):
    assert rehearsals(*moments) == want


@pytest.mark.parametrize(("labels", "want"), [({}, "-W"), ({names.REWRITTEN: "true"}, "--")])
def test_a_pod_with_exec_probes_does_not_answer_a_request_that_was_rewritten(labels, want):
    assert rehearsals(0, (0.1, labels), 1, rewrote=True) == want


def test_a_flood_of_controllers_is_forgotten():
    requests = CreateRequests(lambda: 0)
    first, _ = requests.count("shop", "a")
    for index in range(MOST_CONTROLLERS):
        requests.count("shop", str(index))
    assert requests.count("shop", "a")[0] is not first
