import pytest

from tests.objects import make_pod
from tests.support import Space
from tests.support.in_process import controlling, synced_view
from tests.support.interceptor import Interceptor
from webhook.kube.client.errors import Conflict
from webhook.topology.controller import LabelController


def test_hooks_run_around_matching_requests_only(plane):
    space, client = Space(plane), Interceptor(plane.kubeconfig)
    url = space.url("pods", "app")
    client.before("GET", url, lambda _: space.create(make_pod()))
    client.after("GET", url, lambda _: space.cluster.send("DELETE", url, {"gracePeriodSeconds": 0}))
    client.fail("PATCH", url, 409)
    assert client.find(url) and not client.find(url)
    with pytest.raises(Conflict):
        client.merge(url, {})
    assert [request.method for request in client.requests(url=url)] == ["GET", "GET", "PATCH"]


def test_a_controller_runs_in_process_and_outlives_a_failure(plane):
    space, client = Space(plane), Interceptor(plane.kubeconfig)
    failure = client.fail("PATCH", space.url("pods", "app"), times=1)
    with synced_view(client) as view, controlling(view, LabelController):
        space.create(make_pod(spec={"nodeName": "worker-a"}))
        space.labelled()
    assert len(failure.seen) == 1
