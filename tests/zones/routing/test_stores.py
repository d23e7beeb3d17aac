"""The webhook changes a slice only while its stores can be trusted."""

from contextlib import contextmanager
from functools import partial

import pytest

from tests.support.in_process import controlling, synced_view
from tests.support.interceptor import Interceptor
from tests.support.routing import add_pods, add_service, guarded_space
from tests.support.services import slices
from webhook import names
from webhook.config import Config
from webhook.demo.process import wait_for
from webhook.kube.supervisor import running
from webhook.zones.admission import hint_slice
from webhook.zones.routing import stores as stores
from webhook.zones.routing.controller import RoutingController
from webhook.zones.routing.stores import RoutingStores
from webhook.zones.rules.ceilings import UNKNOWN, write_record


@pytest.fixture
def client(bare_plane):
    return Interceptor(bare_plane.kubeconfig)


@contextmanager
def replica(client):
    with synced_view(client, {"zones": {"routing": True}}) as view, running([view.shared(RoutingStores).task]):
        yield view


def write_of(plane, counts=(1, 1, 1)):
    """A review of a guarded Service's slice, as after the leader has recorded the clients."""
    space = guarded_space(plane)
    add_pods(space, counts)
    add_service(space)
    [written] = wait_for("the slice", lambda: [e for e in slices(space) if len(e["endpoints"] or ()) == sum(counts)])
    written["metadata"]["annotations"] = {names.CLIENTS_RECORD: write_record(UNKNOWN)}
    return {"object": written, "oldObject": written, "namespace": space.name}


def review(request, view):
    return hint_slice(request, view, partial(view.shared(RoutingStores).stored_slices, timeout=5))


def wait_until_hinted(request, view):
    wait_for("hints", lambda: review(request, view).operations, 30)


def test_the_slices_own_label_opts_out_before_the_watch_does(bare_plane, client):
    request = write_of(bare_plane)
    with replica(client) as view:
        wait_until_hinted(request, view)
        request["object"]["metadata"]["labels"][names.ZONE_ROUTING] = "none"
        assert not review(request, view).operations


def test_a_watch_that_fails_stops_the_hints_but_not_the_replica(bare_plane, client):
    request = write_of(bare_plane)
    with replica(client) as view:
        wait_until_hinted(request, view)
        failure = client.fail("WATCH", ".*/endpointslices", 403)
        view.slices.watch.wake()
        wait_for("the failure", lambda: failure.seen and view.slices.watch.problem, 30)
        assert not review(request, view).operations and not view.shared(RoutingStores).waiting_for()
        failure.remove()
        wait_until_hinted(request, view)


def test_changes_do_not_pile_up_in_a_leader_that_cannot_list_slices(bare_plane, client):
    client.fail("GET", ".*/endpointslices", 403)
    space = guarded_space(bare_plane)
    with replica(client) as view, controlling(view, RoutingController) as [controller]:
        wait_for("the controller to start", lambda: len(controller._queue))
        add_service(space)
        wait_for("the Service", lambda: view.shared(RoutingStores).services.get(space.name, "app"))
        wait_for("the changes to be taken", controller._changed.empty, 10)


def test_a_full_namespace_is_left_alone_and_holds_up_no_other(bare_plane, client, monkeypatch):
    monkeypatch.setattr(stores, "MOST_ENDPOINTS", 8)
    large, small = write_of(bare_plane, (2, 2)), write_of(bare_plane)
    with replica(client) as view:
        wait_until_hinted(small, view)
        assert not review(large, view).operations


def test_nothing_is_watched_until_the_config_asks(bare_plane, client):
    request = write_of(bare_plane)
    with synced_view(client) as view, running([view.shared(RoutingStores).task]):
        assert not view.shared(RoutingStores).waiting_for() and not client.requests(url=".*/endpointslices")
        view.reconfigure(Config.model_validate({"zones": {"routing": True}}))
        wait_until_hinted(request, view)
        view.reconfigure(Config())
        assert not review(request, view).operations
        wait_for("the watch to end", lambda: not view.slices.watch.synced.is_set(), 30)
