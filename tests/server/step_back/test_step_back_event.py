"""The Event and the metric that tell of stepping back."""

import pytest
from prometheus_client import REGISTRY

from tests.objects import make_pod, owned_by
from tests.support import Space
from tests.support.interceptor import Interceptor
from webhook.core.checks.events import Events
from webhook.core.rules.parts import NOTHING, Part
from webhook.server.step_back.refusals import announce


def announced(client, space, without, refusal):
    """How much the alert's metric rose."""
    pod = make_pod(namespace=space.name, ownerReferences=owned_by("a"))
    before = REGISTRY.get_sample_value("podwright_refused_pods_total")
    announce(client, pod, without, refusal)
    return REGISTRY.get_sample_value("podwright_refused_pods_total") - before


@pytest.mark.parametrize(
    ("without", "refusal", "cause"),
    [
        (Part.PROBES, "no grpc", "probes. The refusal: no grpc"),
        (Part.PROBES, "", "probes. A dry run is accepted"),
        (Part.TOPOLOGY, "no env", "its env. The refusal: no env"),
    ],
)
def test_the_event_gives_the_cause_and_is_counted_once(plane, without, refusal, cause):
    space = Space(plane)
    assert [announced(plane.cluster, space, without, refusal) for _ in range(2)] == [1, 0]
    [event] = plane.cluster.list(space.url("events"))
    assert cause in event["message"]
    events = Events()
    events.add(event)
    del event["metadata"]["annotations"]  # as an older release wrote it
    events.add(event)
    assert [step_back.left_out for step_back in events.step_backs["a"]] == [without, ~NOTHING]


def test_the_alert_fires_though_the_event_is_refused(plane):
    client = Interceptor(plane.kubeconfig)
    client.fail("POST|PUT|PATCH", ".*/events.*", 403)
    assert announced(client, Space(plane), Part.PROBES, "no grpc") == 1
