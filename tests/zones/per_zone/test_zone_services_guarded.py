"""`per-zone: guarded`, with the real EndpointSlice controller, and without zone routing."""

import json
import threading
import time

import pytest
from prometheus_client import REGISTRY

from tests.objects import make_pod, make_service
from tests.support.in_process import controlling, synced_view
from tests.support.interceptor import Interceptor
from tests.support.services import children, endpoints, events, set_ready, slices, wait_until_reconciled
from webhook import names
from webhook.demo.process import wait_for
from webhook.zones.per_zone import guard
from webhook.zones.per_zone.controller import ZoneServiceController
from webhook.zones.per_zone.stores import ready_nodes, summarise_slice
from webhook.zones.rules import guarded_fallback as zone_guard
from webhook.zones.rules.managed_services import is_pinned


@pytest.fixture
def client(plane, monkeypatch):
    monkeypatch.setattr(zone_guard, "STEADY_SECONDS", 1)
    monkeypatch.setattr(guard, "ASK_AGAIN_AFTER", 0.5)
    client = Interceptor(plane.kubeconfig)
    with (
        synced_view(client, {"zones": {"services": True}}) as view,
        controlling(view, ZoneServiceController) as running,
    ):
        [client.controller] = running
        yield client


def add_pods(space, *pods, app="app", labelled=True):
    """A pod's name starts with its zone's letter."""
    for name in pods:
        labels = {"app": app} | ({names.ZONE: f"eu-west-1{name[0]}"} if labelled else {})
        space.create(make_pod(name, command=None, labels=labels, spec={"nodeName": f"worker-{name[0]}"}))
        set_ready(space, name)


def add_parent(space, mode="guarded", **spec):
    service = make_service(**spec)
    service["metadata"]["annotations"] = {names.PER_ZONE: mode, names.CLIENTS: "app=web"}
    add_pods(space, "a-web", "b-web", "c-web", app="web")
    space.create(service)


def annotate(space, annotations):
    space.cluster.merge(space.url("services", "app"), {"metadata": {"annotations": annotations}})


def wait_until_pinned(space, zones):
    def pinned():
        return {name[-1]: is_pinned(child) for name, child in children(space).items()}

    wait_for(f"only {zones!r} to be pinned", lambda: pinned() == {zone: zone in zones for zone in "abc"}, 30)


def wait_for_event(space, words, reason="ZoneFallback"):
    wait_for(f"an Event with {words!r}", lambda: any(words in each for each in events(space, reason)), 30)


def node_stores():
    return sum(thread.name == "store of nodes" for thread in threading.enumerate())


def test_overload_spreads_and_ends(client, space):
    add_pods(space, "a1", "a2", "b1", "b2", "c1", "c2")
    add_parent(space, "fallback")
    wait_until_pinned(space, "abc")
    assert node_stores() == 1
    fallbacks = REGISTRY.get_sample_value("podwright_zone_fallbacks_total")
    annotate(space, {names.PER_ZONE: "guarded"})
    wait_for("the store of whole Nodes", lambda: node_stores() == 2)
    writes = len(client.writes())
    add_pods(space, "a-other", app="other")
    set_ready(space, "a-other", False)
    add_pods(space, "c3")
    wait_for("the new server", lambda: len(endpoints(space, "app-eu-west-1c")) == 3)
    wait_until_reconciled(space, client.controller)
    assert len(client.writes()) == writes  # 2/2/3 is healthy

    add_pods(space, "b3", "c4", "c5")
    wait_until_pinned(space, "bc")
    wait_for_event(space, "eu-west-1a has 33% of the clients and 2 of 10 ready endpoints. Each would get 1.67 times")
    add_pods(space, "c6")
    wait_until_pinned(space, "c")
    wait_for_event(space, "which also serve clients from eu-west-1a")
    assert REGISTRY.get_sample_value("podwright_zone_fallbacks_total") == fallbacks + 2
    assert REGISTRY.get_sample_value("podwright_zones_in_fallback") == 2
    findings = json.loads(space.podwright("audit", "-o", "json").stdout)["findings"]
    found = [(each["result"], each["reason"]) for each in findings if each["rule"] == "zone-services"]
    assert found == [("warn", "zone-guarded")] * 2

    add_pods(space, "a3", "a4", "b4")  # as the audit advises
    wait_until_pinned(space, "abc")
    wait_for("both Events", lambda: len(events(space, "ZoneFallbackEnded")) == 2, 30)
    assert not events(space, "PerZoneMisspelt")
    annotate(space, {names.PER_ZONE: "fallback"})
    wait_for("that store to end", lambda: node_stores() == 1)


def test_named_clients(client, space):
    add_pods(space, "a1", "a2", "b1", "b2", "c1", "c2")
    add_pods(space, "a-client", app="client")
    add_parent(space)
    wait_until_pinned(space, "abc")
    annotate(space, {names.CLIENTS: "app=client"})
    wait_until_pinned(space, "bc")
    add_pods(space, "b-client", "c-client", app="client")
    wait_until_pinned(space, "abc")
    annotate(space, {names.CLIENTS: "app in ("})
    wait_for_event(space, "count as unknown", "ZoneRoutingClients")
    wait_until_pinned(space, "")


def test_with_unknown_clients_every_zone_is_served_and_the_event_says_why(client, space):
    add_pods(space, "a1", "a2", "b1", "b2", "c1", "c2")
    add_parent(space)
    wait_until_pinned(space, "abc")
    annotate(space, {names.CLIENTS: None})
    wait_until_pinned(space, "")
    wait_for_event(space, "The clients are unknown (name them with podwright.dev/clients)")
    annotate(space, {names.MAX_LOAD: "4"})
    wait_until_pinned(space, "abc")


def test_a_headless_zone_needs_two_servers_that_have_the_label(client, space):
    add_pods(space, "a1", "a2", "b1", "b2", "c1")
    add_pods(space, "c2", labelled=False)
    add_parent(space, clusterIP="None")
    wait_until_pinned(space, "ab")
    time.sleep(2)  # past the holding time
    writes = client.writes(f".*/{space.name}/services(/.*)?")
    assert "eu-west-1c" not in {each.body["spec"]["selector"].get(names.ZONE) for each in writes}
    space.kubectl("label", "pod", "c2", f"{names.ZONE}=eu-west-1c")
    wait_until_pinned(space, "abc")

    space.cluster.send("DELETE", space.url("pods", "a2"))  # with no kubelet, it stays terminating
    wait_until_pinned(space, "bc")
    wait_for_event(space, "eu-west-1a has only one ready endpoint, and its clients need a second")

    client.fail("GET", ".*/pods")
    space.kubectl("label", "pod", "b2", f"{names.ZONE}-")
    wait_until_pinned(space, "c")


def test_clients_are_counted_by_the_zone_that_the_config_gives(plane, space):
    config = {"zones": {"services": True}, "facts": {names.ZONE: {"from": ["kubernetes.io/hostname"]}}}
    for name in "a1", "b1", "b2", "b3", "c1", "c2", "c3":
        add_pods(space, name)
        space.cluster.merge(space.url("pods", name), {"metadata": {"labels": {names.ZONE: f"worker-{name[0]}"}}})
    add_parent(space)
    with synced_view(plane.cluster, config) as view, controlling(view, ZoneServiceController):
        wait_for("a Service for each node", lambda: len(children(space)) == 4, 30)
    assert [name for name, child in children(space).items() if is_pinned(child)] == ["app-worker-b", "app-worker-c"]


def test_a_dual_stack_server_counts_once(space):
    add_pods(space, "a1", "a2")
    space.create(make_service())
    [ipv4] = wait_for("the slice", lambda: [each for each in slices(space) if len(each["endpoints"] or ()) == 2])
    both = [summarise_slice(ipv4 | {"addressType": family}) for family in ("IPv4", "IPv6")]
    assert ready_nodes(both) == ["worker-a", "worker-a"]
