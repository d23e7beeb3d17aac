"""Stores that share an informer, on a real control plane."""

import pytest

from tests.support import Space
from tests.support.interceptor import Interceptor
from webhook.demo.process import wait_for
from webhook.kube import informer as informer_module
from webhook.kube.informer import Informer, NamespaceLimit, Store
from webhook.kube.supervisor import running


@pytest.fixture
def client(bare_plane):
    return Interceptor(bare_plane.kubeconfig)


@pytest.fixture
def space(bare_plane):
    return Space(bare_plane, {})


@pytest.fixture
def informer(client, space):
    return Informer(client, "configmaps", {"labelSelector": f"test={space.name}"})


def add(space, name, value="x", test=None):
    body = {"metadata": {"name": name, "labels": {"test": test or space.name}}, "data": {"value": value}}
    space.cluster.send("POST", space.url("configmaps"), body=body)


def edit(space, name, value):
    space.cluster.merge(space.url("configmaps", name), {"data": {"value": value}})


def value_of(config_map):
    return config_map["data"]["value"]


def test_stores_share_one_watch_which_ends_with_the_last(client, space, informer):
    add(space, "early")
    first, second = Store(informer, value_of), Store(informer, lambda each: value_of(each).upper())
    with running([first]):
        wait_for("the first store", first.is_synced)
        watch = informer.watch
        with running([second]):
            wait_for("the second store", second.is_synced)
            assert (first.get(space.name, "early"), second.get(space.name, "early")) == ("x", "X")
        add(space, "late")
        wait_for("the event", lambda: first.get(space.name, "late"))
        assert not second.is_synced() and not second.get(space.name, "late")
    assert len(client.requests("WATCH")) == 1
    wait_for("the watch to end", lambda: watch._response is None, 10)


def test_a_watch_of_metadata_changes_over_for_a_store_that_needs_more(space, informer):
    add(space, "app")
    has_data, whole = Store(informer, lambda each: "data" in each, metadata=True), Store(informer, value_of)
    with running([has_data]):
        wait_for("the first store", has_data.is_synced)
        assert has_data.get(space.name, "app") is False
        with running([whole]):
            wait_for("the second store", whole.is_synced)
            edit(space, "app", "new")
            wait_for("the whole event", lambda: whole.get(space.name, "app") == "new", 10)
            assert not whole.problem


def test_an_index_follows_its_items(space, informer):
    store = Store(informer, value_of, index=str)
    with running([store]):
        add(space, "one", "a")
        add(space, "two", "a")
        edit(space, "two", "b")
        wait_for("the move", lambda: store.indexed(space.name, "b"))
        assert store.indexed(space.name, "a") == ["a"]
        space.cluster.send("DELETE", space.url("configmaps", "one"))
        wait_for("the deletion", lambda: store.index_keys() == {(space.name, "b")})


def test_a_limit_holds_for_one_namespace_and_one_store_until_there_is_room(space, informer, monkeypatch):
    monkeypatch.setattr(informer_module, "RELIST_FULL_EVERY", 0.2)
    limited, unlimited, other = (
        Store(informer, value_of, limit=NamespaceLimit(3, len)),
        Store(informer, value_of),
        Space(space.plane, {}),
    )
    with running([limited, unlimited]):
        add(space, "first", "xx")
        add(space, "second", "xx")
        add(other, "first", "xx", test=space.name)
        wait_for("all three", lambda: len(unlimited.items) == 3 and limited.get(other.name, "first"))
        wait_for("the limit", lambda: space.name in limited.full)
        assert list(limited.full) == [space.name] and not limited.get(space.name, "second")
        space.cluster.send("DELETE", space.url("configmaps", "first"))
        wait_for("the room to be used", lambda: limited.get(space.name, "second") and not limited.full, 10)


def test_objects_that_went_unseen_do_not_keep_a_namespace_full(space, informer):
    add(space, "old")
    store = Store(informer, value_of, limit=NamespaceLimit(1))
    with running([store]):
        wait_for("the first sync", store.is_synced)
    space.cluster.send("DELETE", space.url("configmaps", "old"))
    add(space, "new")
    with running([store]):
        wait_for("the new object", lambda: list(store.items) == [f"{space.name}/new"] and not store.full, 10)


def test_a_listing_that_begins_as_a_store_stops_does_not_leave_it_synced(informer, monkeypatch):
    def list_and_detach(store):
        informer.fill()
        Informer.detach(informer, store)

    staying, leaving = Store(informer, value_of), Store(informer, value_of)
    with running([staying]):
        wait_for("the first store", staying.is_synced)
        with running([leaving]):
            wait_for("the second store", leaving.is_synced)
            monkeypatch.setattr(informer, "detach", list_and_detach)
        wait_for("it to be out of date", lambda: not leaving.is_synced(), 5)


def test_a_subscriber_hears_of_new_objects_that_are_not_kept(space, informer):
    store, heard = Store(informer, lambda _: None), []
    store.subscribe(on_added=lambda _: 1 / 0)
    store.subscribe(on_added=lambda each: heard.append(value_of(each)))
    with running([store]):
        wait_for("the first sync", store.is_synced)
        add(space, "first", "a")
        edit(space, "first", "b")
        add(space, "second", "c")
        wait_for("the last event", lambda: "c" in heard, 10)
    assert heard == ["a", "c"]


def test_a_listing_does_not_undo_what_the_watch_brought_meanwhile(client, space, informer):
    def change_both(_request):
        assert not store.is_synced(space.name) and store.is_synced("another")
        edit(space, "edited", "new")
        add(space, "added")
        wait_for("the events", lambda: store.get(space.name, "added"))

    add(space, "edited", "old")
    store = Store(informer, value_of)
    with running([store]):
        wait_for("the first sync", store.is_synced)
        client.after("GET", space.url("configmaps"), change_both)
        store.relist(space.name)
        wait_for("the listing", lambda: store.is_synced(space.name))
        assert len(client.requests("GET", space.url("configmaps"))) == 1
        assert (store.get(space.name, "edited"), store.get(space.name, "added")) == ("new", "x")


def test_a_transform_or_a_subscriber_that_fails_holds_up_no_other(space, informer):
    broken, working, heard = Store(informer, lambda each: each["absent"]), Store(informer, value_of), []
    working.subscribe(lambda *_: 1 / 0)
    working.subscribe(lambda *change: heard.append(change))
    add(space, "app")
    with running([broken, working]):
        wait_for("both stores", lambda: broken.is_synced() and working.is_synced(), 10)
    assert heard == [(f"{space.name}/app", None, "x")]


def test_a_store_that_cannot_list_says_so_and_spares_the_others(client, informer):
    first, second = Store(informer, value_of), Store(informer, value_of)
    with running([first]):
        wait_for("the first store", first.is_synced)
        outage = client.fail("GET", ".*/configmaps")
        with running([second]):
            assert "injected" in wait_for("the problem", lambda: second.problem, 10) and not first.problem
            outage.remove()
            wait_for("the second store", lambda: second.is_synced() and not second.problem)
