"""A server that says when to try again."""

import pytest

from tests.kube.client.middlemen import Gateway, serving
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.errors import ApiError
from webhook.kube.client.paths import path

AT_ONCE = {"Retry-After": "0"}


@pytest.fixture
def gateway(machine, plane):
    with serving(Gateway, plane.directory, plane=plane, refusals=[]) as gateway:
        machine.write({"server": f"https://127.0.0.1:{gateway.port}/k8s/one"})
        yield gateway


@pytest.fixture
def pauses(monkeypatch):
    asked = []
    monkeypatch.setattr("webhook.kube.client.cluster.sleep", asked.append)
    return asked


@pytest.mark.parametrize(
    ("refusals", "calls"),
    [
        ([(429, AT_ONCE)] * 10, 11),
        ([(429, AT_ONCE)] * 11, 11),
        ([(503, AT_ONCE)], 2),
        ([(429, {})], 1),
        ([(400, AT_ONCE)], 1),
    ],
)
def test_as_many_tries_as_kubectl(machine, gateway, refusals, calls):
    outcomes = []
    for ask in (machine.kubectl_says, machine.podwright_says):
        gateway.refusals, gateway.calls = list(refusals), 0
        outcomes.append((ask(), gateway.calls))
    assert outcomes[0] == outcomes[1] and gateway.calls == calls


def test_each_page_has_its_own_tries_and_waits_as_asked(gateway, pauses):
    pages = Cluster().pages(path("namespaces"), {"limit": 1})
    for _ in range(3):
        gateway.refusals = [(429, {"Retry-After": "7"})] * 10
        assert len(next(pages)["items"]) == 1
    assert pauses == [7] * 30


@pytest.mark.parametrize(("method", "timeout"), [("POST", 30), ("GET", 2)])
def test_serve_does_not_wait_in_a_write_or_past_a_deadline(gateway, pauses, method, timeout):
    gateway.refusals = [(429, {"Retry-After": "7"})]
    with pytest.raises(ApiError) as caught:
        Cluster(serving=True).send(method, path("namespaces"), timeout=timeout)
    assert caught.value.retry_after == 7 and not pauses
