"""When a cache is enough, and when the API server must be asked."""

import asyncio
from types import SimpleNamespace

import pytest

from tests.objects import make_pod, owned_by
from webhook import names
from webhook.config import Config
from webhook.core import trim
from webhook.core.view import ClusterView
from webhook.kube.client.errors import ClusterError
from webhook.server.reader import OPTIONAL_SECONDS, PER_SECOND, CacheReader, Lookup, Lookups, NotKnownYet
from webhook.server.step_back.refusals import Refusals
from webhook.topology.rules.ownership import UNREADABLE_OWNER

WHOLE, PARTIAL = {names.ZONE: "a", names.REGION: "r"}, {names.REGION: "r"}
FACTS = Config().facts_of(WHOLE)
POD = make_pod(namespace="shop", uid="1", resourceVersion="1")


def labelled(name, labels):
    return {"metadata": {"name": name, "labels": labels}}


@pytest.fixture
def reader():
    view = ClusterView(None, Config(), "podwright")
    view.namespaces.items.update(shop=labelled("shop", {names.ENABLED: "true"}), out=labelled("out", {}))
    view.nodes.items.update(whole=WHOLE, partial=PARTIAL)
    view.unscheduled.items["shop/app"] = trim.pod_summary(POD, ())
    return CacheReader(view, Refusals(view))


def test_a_cache_that_has_the_whole_answer_is_enough(reader):
    assert reader.namespace_view("shop").namespace["metadata"]["name"] == "shop"
    assert reader.node_facts("whole") == FACTS
    assert reader.unscheduled_pod("shop", "app", "1")["metadata"]["uid"] == "1"
    assert reader.owner_of(POD, "shop") is None


@pytest.mark.parametrize(
    ("question", "arguments", "resource", "optional", "after_a_failure"),
    [
        ("namespace_view", ["new"], "namespaces", False, None),
        ("namespace_view", ["out"], "namespaces", False, None),
        ("node_facts", ["new"], "nodes", False, None),
        ("node_facts", ["partial"], "nodes", True, Config().facts_of(PARTIAL)),
        ("unscheduled_pod", ["shop", "new", "1"], "pods", False, None),
        ("unscheduled_pod", ["shop", "app", "2"], "pods", False, None),
        ("unscheduled_pod", ["shop", "app", None], "pods", False, None),
        ("owner_of", [make_pod(ownerReferences=owned_by("a")), "shop"], "owners", False, UNREADABLE_OWNER),
    ],
)
def test_anything_else_is_looked_up_once(reader, question, arguments, resource, optional, after_a_failure):
    with pytest.raises(NotKnownYet) as caught:
        getattr(reader, question)(*arguments)
    assert (caught.value.needed.resource, caught.value.needed.optional) == (resource, optional)
    reader.looked_up[resource] = None
    assert getattr(reader, question)(*arguments) == after_a_failure


def test_what_was_looked_up_wins_over_the_cache(reader):
    reader.looked_up.update(nodes=labelled("partial", WHOLE), namespaces=labelled("out", {names.ENABLED: "true"}))
    assert reader.node_facts("partial") == FACTS
    assert reader.namespace_view("out")


@pytest.mark.parametrize(("uid", "found"), [("1", POD), (None, POD), ("2", None)])
def test_a_pod_of_the_same_name_is_not_taken_for_the_one_that_is_bound(reader, uid, found):
    reader.looked_up["pods"] = POD
    assert reader.unscheduled_pod("other", "app", uid) == found


@pytest.mark.parametrize("name", ["", "../secrets", "a?b", "A", "a" * 254, 1])
def test_a_name_that_no_object_can_have_is_not_looked_up(reader, name):
    assert reader.node_facts(name) is None


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=100, monotonic=lambda: clock.now)
    monkeypatch.setattr("webhook.server.reader.time", clock)
    return clock


def timeouts_given(lookups, count, deadline, optional=False):
    """None for each look-up that was not made."""

    async def run_all():
        return [await lookups.run(Lookup("nodes", lambda timeout: timeout, optional), deadline) for _ in range(count)]

    return asyncio.run(run_all())


@pytest.mark.parametrize(("optional", "budget"), [(False, PER_SECOND), (True, PER_SECOND // 2)])
def test_each_second_has_a_budget(clock, optional, budget):
    lookups = Lookups()
    for clock.now in 100, 101:
        assert timeouts_given(lookups, budget + 3, 200, optional).count(None) == 3


@pytest.mark.parametrize(
    ("deadline", "optional", "timeout"), [(102, False, 2), (102, True, OPTIONAL_SECONDS), (100, False, None)]
)
def test_a_look_up_gets_the_time_that_is_left(clock, deadline, optional, timeout):
    assert timeouts_given(Lookups(), 1, deadline, optional) == [timeout]


@pytest.mark.parametrize(("error", "traceback"), [(ClusterError("down"), False), (KeyError("a bug"), True)])
def test_a_failure_is_logged_and_counts_as_not_found(clock, caplog, error, traceback):
    def fail(timeout):
        raise error

    assert asyncio.run(Lookups().run(Lookup("nodes", fail, False), 110)) is None
    assert [bool(record.exc_info) for record in caplog.records] == [traceback]
