"""What the rules on zone routing advise, for clusters that the sandbox cannot be."""

import re
from collections import Counter

import pytest

from webhook import names
from webhook.core.install.find import Install
from webhook.kube.workloads import Owner
from webhook.zones.audit.guarded import GuardedNamespace, GuardedService, zone_routing
from webhook.zones.audit.per_zone import zone_services
from webhook.zones.audit.services import NamespaceServices, slim_service
from webhook.zones.proxies import NodeProxy, Unread
from webhook.zones.rules.ceilings import LEFT_OUT
from webhook.zones.rules.clients import ClientPod, Clients, ceilings_by
from webhook.zones.rules.managed_services import wanted_service
from webhook.zones.rules.measured import measured_clients
from webhook.zones.rules.service import RoutedService
from webhook.zones.rules.settings import OUR_TOPOLOGY_MODE, LeftAlone, Settings
from webhook.zones.rules.slices import Server, Slice
from webhook.zones.survey import Unmeasured

OWNER = Owner("shop", "Service", "app", "v1")
VIEW = Install().of_namespace({"metadata": {"name": "shop"}})


def named(ready, starting=""):
    """Each letter is a client pod in that zone."""
    pods = Counter([*(ClientPod(zone, True, zone) for zone in ready), *(ClientPod(z, False, z) for z in starting)])
    return Clients(ceilings_by(pods, lambda pod: pod.zone), pods)


def measured(rates, ceilings, named=None):
    """For the zones a, b and c, in percent."""
    shares = {zone: each / 100 for zone, each in zip("abc", ceilings, strict=True)}
    clients = measured_clients(named or Clients(), shares, True, (), dict(zip("abc", rates, strict=True)))
    return {"clients": clients, "unmeasured": None}


def assess(zones="aaabbbccc", clients=None, settings=None, record=None, own_label=False, **survey):
    """Each letter of `zones` is a server. A capital is one that is not ready."""
    servers = tuple(Server(str(at), zone.lower(), ready=zone.islower()) for at, zone in enumerate(zones))
    slices = [Slice("app", "app-1", "1", "IPv4", (), servers, record, False)]
    routed = RoutedService(settings or Settings(), slices, clients or Clients(), 1.5)
    namespace = GuardedNamespace(VIEW, True, labels={OWNER: "guarded"} if own_label else {})
    namespace.services.append(GuardedService(OWNER, routed, **survey))
    return list(zone_routing.check(namespace))


@pytest.mark.parametrize(
    ("case", "wanted"),
    [
        ({"zones": "abbbbcccc"}, ["pass guarded"]),
        ({"zones": "abbbbcccc", "clients": named("abc")}, ["warn always-borrows"]),
        ({"zones": "aAAbbbccc", "clients": named("abc")}, ["pass guarded"]),
        ({"zones": "aabbcc", "clients": named("a", starting="bc")}, ["pass guarded"]),
        ({"zones": "aabbcc", "clients": Clients(dict.fromkeys("abc", 0.3334), are_hidden=True)}, ["pass guarded"]),
        ({"clients": Clients(are_hidden=True)}, ["skip clients-hidden"]),
        ({"zones": "abbbbcccc"} | measured((33, 33, 33), (41, 41, 41)), ["warn always-borrows"]),
        (measured((33, 33, 33), (90, 41, 41)), ["pass guarded"]),  # one burst
        (measured((70, 15, 15), (41, 41, 41)), ["pass guarded"]),  # the other zones were not seen for a while
        ({"zones": "aaabbb"} | measured((50, 50, 0), (58, 58, 3)), ["pass guarded"]),
        ({"zones": "aaabbb"} | measured((50, 50, 0), (58, 58, 3), named("abc")), ["pass guarded"]),
        (
            {"clients": Clients({"a": 0.9, "b": 0.3}, are_hidden=True), "unmeasured": Unmeasured.HIDDEN},
            ["skip clients-hidden"],
        ),
        (
            {"clients": Clients({"a": 0.9, "b": 0.3}, are_hidden=True), "unmeasured": Unmeasured.NO_RECORD},
            ["skip clients-hidden"],
        ),
        ({"zones": "abbbbcccc", "clients": named("abc"), "unmeasured": Unmeasured.BYPASSED}, ["warn always-borrows"]),
        ({"zones": "a", "clients": named("abc")}, ["skip no-gain"]),
        ({"zones": "aaa"}, ["skip no-gain"]),
        ({"zones": "aaa", "settings": Settings(prefers_close=True)}, ["skip no-gain"]),
        ({"zones": "ABC"}, ["skip no-gain"]),
        ({"record": LEFT_OUT}, ["warn over-max-slices"]),
        ({"wants_topology_mode": NodeProxy.KUBE_PROXY}, ["warn old-kube-proxy"]),
        ({"wants_topology_mode": NodeProxy.CILIUM_WITH_TOPOLOGY}, ["warn needs-topology-mode"]),
        ({"unread": Unread.ISTIO, "wants_topology_mode": NodeProxy.KUBE_PROXY}, ["warn hints-unread"]),
        ({"unread": Unread.INGRESS}, ["skip hints-unread"]),
        ({"unread": Unread.INGRESS, "own_label": True}, ["warn hints-unread"]),
        ({"unread": Unread.CILIUM}, ["warn hints-unread"]),
        ({"unread": Unread.CILIUM, "may_be_read": True}, ["skip hints-unread"]),
    ],
    ids=str,
)
def test_results(case, wanted):
    assert [f"{each.result} {each.code}" for each in assess(**case)] == wanted


def test_only_clients_that_can_be_named_are_asked_for():
    assert re.search(f"meter.enabled=true, or .*{names.CLIENTS}$", assess()[0].next_step.advice)
    assert assess(settings=Settings(is_external=True))[0].next_step.advice.endswith("meter.enabled=true")
    assert "meter" not in assess(may_offer_meter=False)[0].next_step.advice
    for zones in "aaabbbccc", "aaa":
        [found] = assess(zones, **measured((33, 33, 33), (41, 41, 41)))
        assert "name" not in f"{found.cause} {found.next_step}"


@pytest.mark.parametrize(
    ("unmeasured", "cause", "advice"),
    [
        (Unmeasured.NO_RECORD, "no recent measurements", "podwright doctor"),
        (Unmeasured.UNSEEN_NODES, "some nodes", "podwright doctor"),
        (Unmeasured.BYPASSED, "bypasses the meter", names.CLIENTS),
        (Unmeasured.TOO_LITTLE_TRAFFIC, "too little traffic", "wait for more traffic"),
    ],
)
def test_with_the_meter_on_it_says_why_clients_are_unknown(unmeasured, cause, advice):
    [found] = assess(unmeasured=unmeasured)
    assert found.result == "pass" and cause in found.cause
    assert advice in found.next_step.advice and "meter.enabled" not in found.next_step.advice


@pytest.mark.parametrize(
    ("zones", "rates", "ceilings", "still_borrows"),
    [
        ("aaabbbccc", (67, 17, 16), (75, 23, 22), False),
        ("abbbbcccc", (34, 33, 33), (42, 41, 41), False),
        ("aabbbb", (100, 0, 0), (100, 3, 3), False),
        ("aaabbbccc", (67, 17, 16), (100, 60, 60), True),  # no layout meets these ceilings
    ],
)
def test_the_advice_on_measured_traffic_cures_the_finding(zones, rates, ceilings, still_borrows):
    [found] = assess(zones, **measured(rates, ceilings))
    assert found.cause.startswith(f"{rates[0]}% of the measured traffic came from a, which has")
    added = "".join(zone * int(count) for count, zone in re.findall(r"(\d+) more in (\w)", found.next_step.advice))
    assert set(added) == {"a"}
    [cured] = assess(zones + added, **measured(rates, ceilings))
    assert (cured.result, "borrow" in cured.cause) == ("pass", still_borrows)


def test_cilium_is_given_our_annotation():
    [found] = assess(wants_topology_mode=NodeProxy.CILIUM_WITH_TOPOLOGY)
    assert found.next_step.advice.endswith(OUR_TOPOLOGY_MODE)


@pytest.mark.parametrize("unread", [Unread.INGRESS, Unread.BACKENDS_UNKNOWN])
def test_auto_is_kept_behind_an_ingress(unread):
    settings = Settings(LeftAlone.TOPOLOGY_MODE)
    assert assess(settings=settings)[0].next_step.advice.startswith("drop that setting")
    [found] = assess(settings=settings, unread=unread)
    assert "change" not in found.next_step.advice and "keep topology-mode: auto" in found.next_step.advice.lower()


@pytest.mark.parametrize(
    ("annotations", "spec", "advice"),
    [
        ({}, {}, f"name them with the annotation {names.CLIENTS}"),
        ({names.CLIENTS: "a in ("}, {}, "correct the annotation"),
        ({names.CLIENTS: "app=web"}, {"type": "NodePort"}, "to a ClusterIP Service"),
        ({names.CLIENTS: f"app in ({', '.join(['web'] * 30)})"}, {}, "add or spread replicas"),
    ],
)
def test_a_guarded_parent_is_told_why_it_serves_all_zones(annotations, spec, advice):
    metadata = {"name": "app", "uid": "1", "annotations": {names.PER_ZONE: "guarded"} | annotations}
    parent = {"metadata": metadata, "spec": {"selector": {"app": "app"}, "ports": [{"port": 80}]} | spec}
    services = {OWNER: parent, OWNER._replace(name="app-a"): wanted_service(parent, "a", False, VIEW.config.zones)}
    slim = {owner: slim_service(owner.name, service) for owner, service in services.items()}
    namespace = NamespaceServices(VIEW, slim, in_scope=True, live=True, zones={"a"})
    namespace.ready_pods["app"]["a"] = 3
    [found] = zone_services.check(namespace)
    assert found.code == "zone-guarded" and advice in found.next_step.advice
