"""What holds across slices and across Services, with the real EndpointSlice controller."""

import threading

import pytest

from tests.support import Space, metric
from tests.support.kube_proxy import load_by_walking
from tests.support.routing import (
    GUARDED,
    add_pods,
    add_service,
    add_service_with_even_clients,
    hints_of,
    install_routing,
    records,
    wait_for_hints,
    wait_for_outcome,
    wait_until_quiet,
)
from tests.support.services import events, set_ready, slices
from webhook import names
from webhook.demo.binaries import control_plane_binaries
from webhook.demo.control_plane import ControlPlane
from webhook.demo.process import wait_for
from webhook.demo.story import add_nodes
from webhook.kube.informer import Informer, Store
from webhook.kube.supervisor import Supervisor
from webhook.zones.rules.ceilings import LEFT_OUT
from webhook.zones.rules.slices import read_slice

EVEN = {f"eu-west-1{zone}": 1 / 3 for zone in "abc"}


@pytest.fixture(scope="module")
def install():
    with ControlPlane(control_plane_binaries()) as plane:
        add_nodes(plane)
        yield install_routing(plane, zones={"routing": True, "maxSlices": 4})


@pytest.fixture
def new_space(install):
    spaces = []
    yield lambda: spaces.append(Space(install.plane, GUARDED)) or spaces[-1]
    for space in spaces:
        space.cluster.send("DELETE", space.url("services"))
        space.cluster.send("DELETE", space.url("endpointslices"))


def test_every_state_that_kube_proxy_sees_keeps_the_limit(new_space):
    space, loads, seen, lock = new_space(), [], {}, threading.Lock()
    add_pods(space, (0, 55, 55))
    add_service_with_even_clients(space)
    wait_for_outcome(space, 1 / 3, 1)
    assert len(slices(space)) > 1

    def note_load(_key, old, new):
        with lock:
            seen[(new or old).name] = new.servers if new else ()
            loads.append(
                load_by_walking([each.hint for servers in seen.values() for each in servers if each.ready], EVEN)
            )

    watched = Store(Informer(space.cluster, "endpointslices", namespace=space.name), read_slice)
    watching = Supervisor([watched])
    seen |= {each["metadata"]["name"]: read_slice(each).servers for each in slices(space)}
    watched.subscribe(note_load)
    watching.start()
    try:
        wait_for("the first sync", watched.is_synced)
        add_pods(space, (1,))
        wait_for_outcome(space, 24 / 75, 111 / 75)
        set_ready(space, "app-a0", False)
        wait_for_outcome(space, 1 / 3, 1)
        set_ready(space, "app-a0")
        wait_for_outcome(space, 24 / 75, 111 / 75)
    finally:
        watching.stop()
    assert len(loads) > 6 and 1.4 < max(loads) <= 1.5


def test_the_limit_on_slices_is_shared_fairly_and_spent_where_it_gains_most(install, new_space):
    def routed(space):
        found = {
            each["metadata"]["labels"]["kubernetes.io/service-name"]: read_slice(each)
            for each in space.cluster.list(space.url("endpointslices"))
        }
        return {name for name, each in found.items() if each.is_routed and all(server.hint for server in each.servers)}

    crowded, other = new_space(), new_space()
    for size in range(1, 6):
        add_pods(crowded, (size, size, size), f"app-{size}")
        add_service(crowded, f"app-{size}", selector={"app": f"app-{size}"})
    wait_for("the four largest", lambda: routed(crowded) == {"app-2", "app-3", "app-4", "app-5"}, 30)

    add_pods(other, (1, 1, 1))
    add_service(other)
    wait_for("a fair share", lambda: routed(other) and routed(crowded) == {"app-3", "app-4", "app-5"}, 30)
    wait_for("the metric", lambda: metric(install, "podwright_routed_services", state="over-limit") == 2, 30)
    assert records(crowded, "app-2") == [LEFT_OUT] and hints_of(crowded, "app-2") == {"a>": 2, "b>": 2, "c>": 2}
    assert any("zones.maxSlices (4)" in each for each in events(crowded, "ZoneRoutingLimit"))
    assert not events(other, "ZoneRoutingLimit")

    add_service(crowded, "late", selector={"app": "app-1"})
    wait_for("it to be left out", lambda: records(crowded, "late") == [LEFT_OUT], 30)
    assert slices(crowded, "late")[0]["metadata"]["generation"] == 1  # so Kubernetes has no cause to write it again

    other.label({names.ZONE_ROUTING: None})
    wait_for("the freed slice to be used", lambda: "app-2" in routed(crowded), 30)


def test_a_restart_moves_no_hint_and_replaces_the_record_of_the_last_release(install, new_space):
    space = new_space()
    add_pods(space, (3, 3, 3))
    add_service_with_even_clients(space, "named")
    add_service(space)
    wait_for_hints(space, {"a>a": 3, "b>b": 3, "c>c": 3}, "named")
    wait_for("the leader", lambda: all(records(space) or [None]), 30)
    wait_until_quiet(install)
    before, safe_hints, record = slices(space, "named"), hints_of(space), records(space)
    install.stop()
    [stored] = slices(space)
    for each in stored["endpoints"]:
        each["hints"] = {"forZones": [{"name": each["zone"]}]}
    stored["metadata"]["annotations"][names.CLIENTS_RECORD] = '{"eu-west-1a":1,"eu-west-1b":1,"eu-west-1c":1}'
    space.cluster.send("PUT", space.url("endpointslices", stored["metadata"]["name"]), body=stored)
    install.process = install.plane.run("again", install.serve_command(install.port, install.metrics_port))
    install.wait_until_working()
    wait_for_hints(space, safe_hints, seconds=60)
    wait_for("the leader", lambda: metric(install, "podwright_routed_services", state="hinted") == 2, 60)
    assert (records(space), slices(space, "named")) == (record, before)
