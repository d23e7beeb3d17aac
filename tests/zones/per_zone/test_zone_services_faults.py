"""Per-zone Services when writes fail, the IP range is full, or a namespace has too many."""

import pytest

from tests.objects import make_pod, make_service
from tests.support import Space
from tests.support.in_process import controlling, synced_view
from tests.support.interceptor import Interceptor
from tests.support.services import (
    ALL_ZONES,
    EVEN,
    add_pod,
    children,
    deploy,
    events,
    set_ready,
    wait_until_reconciled,
    wait_until_serving,
)
from webhook import names
from webhook.demo.binaries import control_plane_binaries
from webhook.demo.control_plane import ControlPlane
from webhook.demo.process import wait_for
from webhook.demo.story import add_nodes
from webhook.kube import queue
from webhook.kube.client.errors import ApiError
from webhook.topology.controller import LabelController
from webhook.zones.per_zone import stores, writer
from webhook.zones.per_zone.controller import ZoneServiceController

C_FALLS_BACK = EVEN | {"app-eu-west-1c": set("ab")}


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(control_plane_binaries(), ["--service-cluster-ip-range=10.96.0.0/26"]) as plane:
        add_nodes(plane)
        yield plane


@pytest.fixture
def client(plane):
    return Interceptor(plane.kubeconfig)


@pytest.fixture
def view(client, monkeypatch):
    """Pauses are a hundredth of the real ones, so three seconds stand for five minutes."""
    monkeypatch.setattr(queue, "LONGEST_PAUSE", queue.LONGEST_PAUSE / 100)
    monkeypatch.setattr(writer, "RETRY_REFUSED_AFTER", writer.RETRY_REFUSED_AFTER / 100)
    with synced_view(client, {"zones": {"services": True}}) as view:
        yield view


@pytest.fixture
def leader(view):
    with controlling(view, LabelController, ZoneServiceController) as (_, controller):
        yield controller


def deploy_labelled(space, mode="fallback"):
    for zone in "abc":
        add_pod(space, zone)
        space.labelled(zone)
    deploy(space, mode, "")
    wait_until_serving(space, EVEN)


@pytest.mark.parametrize("code", [500, 403])
def test_writes_are_tried_until_they_succeed_and_then_nothing_is_written(client, space, leader, code):
    deploy_labelled(space)
    outage = client.fail("POST|PATCH|DELETE", ".*/services.*", code)
    space.cluster.send("DELETE", space.url("services", "app-eu-west-1a"))
    set_ready(space, "c", False)
    wait_for("many failures", lambda: len(outage.seen) > 40)
    outage.remove()
    wait_until_serving(space, C_FALLS_BACK)
    wait_for("the warning", lambda: events(space, "ZoneFallback"))
    wait_until_reconciled(space, leader)
    writes = len(client.writes())
    leader._resync()
    wait_until_reconciled(space, leader)
    assert len(client.writes()) == writes


def test_a_full_ip_range_holds_up_no_other_zone(space, leader):
    deploy_labelled(space)
    with pytest.raises(ApiError, match="range is full"):
        for index in range(100):
            space.create(make_service(f"filler-{index}"))
    space.plane.add_node("sorts-first", {names.ZONE: "aa"})
    assert "range is full" in wait_for("the Event", lambda: events(space, "PerZoneFailed"))[0]
    set_ready(space, "c", False)
    wait_until_serving(space, C_FALLS_BACK)
    space.cluster.send("DELETE", space.url("services", "filler-0"))
    wait_until_serving(space, C_FALLS_BACK | {"app-aa": set("ab")})
    space.plane.kubectl("delete", "node", "sorts-first")


def test_a_refused_port_does_not_cost_the_fallback(client, space, leader):
    def refuse_ports(request):
        if "ports" in request.body["spec"]:
            raise ApiError({"code": 422, "message": "no such port"})

    deploy_labelled(space)
    client.before("PATCH", ".*/services/.*", refuse_ports, times=float("inf"))
    set_ready(space, "c", False)
    wait_until_serving(space, C_FALLS_BACK)


def test_an_opt_out_while_no_replica_led_is_noticed(view, space):
    with controlling(view, LabelController, ZoneServiceController):
        deploy_labelled(space)
    space.label({names.ENABLED: "false"})
    with controlling(view, ZoneServiceController):
        wait_until_serving(space, ALL_ZONES)


def test_a_service_that_replaced_ours_is_not_deleted(client, space, leader):
    def replace(_request):
        space.cluster.send("DELETE", space.url("services", "app-eu-west-1a"))
        space.create(make_service("app-eu-west-1a"))

    deploy_labelled(space)
    race = client.before("DELETE", ".*/services/app-eu-west-1a", replace)
    space.kubectl("annotate", "service", "app", f"{names.PER_ZONE}-")
    wait_for("the removal", lambda: len(client.requests("DELETE", ".*/services/.*")) >= 3)
    assert race.seen and space.cluster.find(space.url("services", "app-eu-west-1a"))


def test_limits_are_per_namespace_and_nothing_is_kept_of_one_that_is_not_in_scope(view, space, monkeypatch):
    monkeypatch.setattr(stores, "MOST_PARENTS", 2)
    noisy, outsider = Space(space.plane), Space(space.plane, {})
    for each in noisy, outsider:
        each.create(make_pod(command=None))
        for index in range(5):
            metadata = {"name": f"app{index}", "annotations": {names.PER_ZONE: "fallback"}}
            each.create(make_service(clusterIP="None") | {"metadata": metadata})
    with controlling(view, LabelController, ZoneServiceController) as (_, controller):
        deploy_labelled(space)
        [report] = wait_for("the report", lambda: events(noisy, "PerZoneLimit"))
        assert "at most 2 Services" in report and wait_for("its share", lambda: len(children(noisy)) == 6)
        kept = {key.partition("/")[0] for store in controller._stores.all for key in list(store.items)}
        assert outsider.name not in kept and not children(outsider) and not events(outsider, "PerZoneLimit")
        outsider.label({names.ENABLED: "true"})
        wait_for("the opt-in", lambda: len(children(outsider)) == 6)
