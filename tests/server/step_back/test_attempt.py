import pytest

from tests.objects import admitted, make_pod, make_view, owned_by
from webhook import names
from webhook.config import Config
from webhook.core.rules.parts import NOTHING, Part
from webhook.kube.objects import seconds
from webhook.server.step_back.attempt import Attempt

NOW, EARLIER = "2030-01-01T00:00:10Z", "2030-01-01T00:00:00Z"


def pod(name="new", owner="a", created=NOW):
    return make_pod(name, ownerReferences=owned_by(owner), creationTimestamp=created)


def kept_exec(pod):
    return admitted(pod, make_view(labels={names.PROBES: "keep"}))


@pytest.mark.parametrize(
    ("found", "left_a_pod", "stepped_back"),
    [
        (admitted(pod()), True, NOTHING),
        (pod(), True, Part.PROBES | Part.TOPOLOGY),  # as when a call is lost
        (kept_exec(pod()), False, Part.PROBES),
        (pod(created=EARLIER), False, NOTHING),
        (pod(owner="b"), False, NOTHING),
        (pod("asked", created=EARLIER), True, NOTHING),  # so the attempt failed on its name
    ],
)
def test_what_came_of_an_attempt(found, left_a_pod, stepped_back):
    assert Attempt.of(pod("asked"), "shop", NOTHING, seconds(NOW)).left_a_pod([found], Config()) == left_a_pod
    for part in Part.PROBES, Part.TOPOLOGY:
        attempt = Attempt.of(pod("asked"), "shop", part, seconds(NOW))
        assert bool(attempt.stepped_back_pod([found], Config())) == (part in stepped_back)
