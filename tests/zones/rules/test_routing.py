"""From slices to hints: what is left alone, what stays put, and the patch."""

import random

import pytest

from tests.objects import make_service
from tests.support.kube_proxy import shares
from tests.support.slice_writes import NAMED, NO_NODES, admitted, hints_in, make_slice, pods
from webhook import names
from webhook.zones.rules.ceilings import LEFT_OUT, UNKNOWN, read_record, write_record
from webhook.zones.rules.clients import ClientPod, Clients, clients_from
from webhook.zones.rules.layout import Limit
from webhook.zones.rules.patches import hint_operations
from webhook.zones.rules.service import RoutedService
from webhook.zones.rules.settings import TOPOLOGY_MODE, LeftAlone, NamedClients, Settings, read_settings
from webhook.zones.rules.slices import read_slice

EVEN = shares(dict.fromkeys("abc", 1))
RECORD = write_record(EVEN)
CLOSE = NAMED._replace(prefers_close=True)


def routed(*slices, ceilings=EVEN, settings=NAMED):
    return RoutedService(settings, [read_slice(each) for each in slices], Clients(ceilings), 1.5)


def settings_of(annotations=None, **spec):
    service = make_service(**spec)
    service["metadata"] |= {"namespace": "shop", "annotations": annotations or {}}
    return read_settings(service)


def test_the_order_and_the_split_into_slices_change_nothing():
    rng, every_pod = random.Random(1), pods(5, 12, 13)
    expected = routed(make_slice(every_pod)).hints
    for _ in range(20):
        rng.shuffle(every_pod)
        cut = rng.randint(1, 28)  # one pod is in both, as while Kubernetes moves it
        assert routed(make_slice(every_pod[cut:], "app-2"), make_slice(every_pod[: cut + 1])).hints == expected


@pytest.mark.parametrize("ceilings", [EVEN, UNKNOWN], ids=["named", "unknown"])
def test_one_pod_moves_few_hints(ceilings):
    rng, moved, record = random.Random(2), [], write_record(ceilings)
    for _ in range(100):
        servers = pods(rng.randint(3, 12), rng.randint(15, 40), rng.randint(15, 40))
        before = admitted(*[make_slice(servers, record=record)] * 2)
        changed = rng.choice([rng.sample(servers, len(servers) - 1), [f"{rng.choice('abc')}-new", *servers]])
        old, new = hints_in(before), hints_in(admitted(make_slice(changed, record=record), before))
        moved.append(sum(not set(old[pod]) <= set(new[pod]) for pod in old.keys() & new.keys()))
    assert max(moved) <= 3 and sum(moved) / len(moved) < 1


def test_a_lent_server_stays_lent_while_it_is_needed():
    stored = admitted(*[make_slice(pods(1, 5, 5), record=RECORD)] * 2)
    lent = {pod for pod, hint in hints_in(stored).items() if "a" in hint}
    for newcomer in "b", "c", "b-", "c-":  # their names sort before the others
        servers = [*hints_in(stored), newcomer]
        stored = admitted(make_slice(servers, record=RECORD), stored)
        assert lent <= {pod for pod, hint in hints_in(stored).items() if "a" in hint}


def test_a_share_near_a_threshold_does_not_flap():
    """With 4/4/4, a zone needs a fifth server once it has more than half of the clients."""
    servers, record, seen = pods(4, 4, 4), None, []
    for in_a in 49, 51, 50, 51, 49, 52, 48, 40:
        clients = shares({"a": in_a, "b": 25, "c": 75 - in_a})
        service = routed(make_slice(servers, record=record), ceilings=clients).steadied()
        record = write_record(service.clients.ceilings)
        seen.append(sum("a" in hint for hint in service.hints.values()))
        assert service.limit.allows(service.outcome.busiest)
    assert seen == [4, 5, 5, 5, 5, 5, 5, 4]


@pytest.mark.parametrize(
    ("servers", "ceiling", "are_measured", "recorded"),
    [
        ((3, 3, 3), 0.47, True, 0.4),
        ((3, 4, 4), 0.47, True, 0.47),
        ((6, 4, 4), 0.6, True, 0.6),
        ((3, 3, 3), 0.47, False, 0.47),
    ],
    ids=["the hints bear it", "the hints do not", "a large rise", "named clients"],
)
def test_a_small_rise_of_a_measured_ceiling_is_written_only_if_needed(servers, ceiling, are_measured, recorded):
    before = {"a": 0.4, "b": 0.4, "c": 0.4}
    slices = [read_slice(make_slice(pods(*servers), record=write_record(before)))]
    clients = Clients(before | {"a": ceiling}, are_measured=are_measured)
    assert RoutedService(NAMED, slices, clients, 1.5).steadied().clients.ceilings["a"] == recorded


def test_a_port_that_only_some_pods_have_must_be_safe_too():
    old, new = make_slice(["a0", "b0", "b1", "b2", "b3", "c0"], ports=("grpc", "admin")), ["a1", "a2", "a3", "c1", "c2"]
    assert routed(old, make_slice(new, "app-2", ports=("grpc", "admin"))).hints
    assert not routed(old, make_slice(new, "app-2")).hints


def test_a_new_slice_takes_the_record_from_the_others_and_starts_without_hints():
    stored = make_slice(pods(0, 4, 4), record=RECORD)
    result = admitted(make_slice(["a0"], "", own_hints=True), None, stored)
    assert result["metadata"]["annotations"] == stored["metadata"]["annotations"]
    assert hints_in(result) == {"a0": ()}


def test_a_slice_gets_no_hints_if_the_others_cannot_be_read():
    written = make_slice(pods(3, 3, 3), record=RECORD, own_hints=True)
    assert {each["op"] for each in hint_operations(written, written, None, CLOSE, NO_NODES, 1.5)} == {"remove"}


def test_endpoints_that_are_not_ready_are_hinted_but_not_counted():
    written = make_slice(pods(2, 4, 4), record=RECORD, unready=["a0"])
    result = admitted(written, written)
    assert result["endpoints"][0]["hints"] == {"forZones": [{"name": "a"}]}
    assert sorted(hints_in(result).values()) == [("a",)] * 2 + [("b",)] * 3 + [("c",)] * 4


def test_hints_of_kubernetes_that_would_overload_a_server_are_removed():
    written = make_slice(pods(1, 1), record=write_record({"a": 1}), own_hints=True)
    assert set(hints_in(admitted(written, written, settings=CLOSE)).values()) == {()}


@pytest.mark.parametrize("record", [None, LEFT_OUT])
def test_a_service_that_the_leader_has_not_taken_on_is_not_changed(record):
    written = make_slice(pods(1, 4, 4), record=record, own_hints=True)
    assert admitted(written, written, settings=CLOSE) == written


@pytest.mark.parametrize(
    "record",
    [
        '{"a":1,"b":1,"c":1}',  # as 0.2.0 wrote it, perhaps from the nodes
        "x",
        "[]",
        '{"version":3,"ceilings":{"a":1}}',
        '{"version":2,"ceilings":{"a":0.3,"b":0.3}}',
        '{"version":2,"ceilings":{"a":2,"b":-1}}',
        '{"version":2,"ceilings":{"a":"1"}}',
    ],
)
def test_any_other_record_means_unknown_clients(record):
    assert read_record(record) == UNKNOWN
    written = make_slice(pods(3, 3, 3), record=record)
    assert sum("a" in hint for hint in hints_in(admitted(written, written)).values()) == 6


def test_the_record_does_not_count_once_the_service_names_no_clients():
    written = make_slice(pods(3, 3, 3), record=RECORD)
    assert sum("a" in hint for hint in hints_in(admitted(written, written, settings=Settings())).values()) == 6


@pytest.mark.parametrize(
    ("servers", "settings", "is_needed"),
    [((3,), NAMED, False), ((1, 1), NAMED, False), ((3, 3), NAMED, True), ((3,), CLOSE, True), ((), CLOSE, False)],
)
def test_hints_that_gain_nothing_are_not_needed(servers, settings, is_needed):
    assert routed(make_slice(pods(*servers)), ceilings=UNKNOWN, settings=settings).needs_routing == is_needed


@pytest.mark.parametrize(
    ("ready", "starting", "ceilings"),
    [
        ("", "", UNKNOWN),
        ("aab", "", {"a": 2 / 3, "b": 1 / 3}),
        ("ab", "cc", {"a": 1 / 2, "b": 1 / 2, "c": 1 / 2}),  # those in c may call, or not
        ("", "ab", {"a": 1 / 2, "b": 1 / 2}),
    ],
)
def test_the_ceilings_of_named_clients(ready, starting, ceilings):
    found = {ClientPod("", zones is ready, zone): zones.count(zone) for zones in (ready, starting) for zone in zones}
    clients = clients_from(found, NAMED.clients)
    assert clients.ceilings == ceilings and bool(clients.problem) == (not found)


@pytest.mark.parametrize(
    ("selector", "namespaces", "want"),
    [
        ("app=web", "", NamedClients(("shop",), "app=web")),
        ("", "jobs, front,jobs\n", NamedClients(("front", "jobs"), "")),
        ("app in web", "", "is not a label selector"),
        ("app=web", "Front", "'Front' is not a namespace's name"),
        ("", ",".join(f"n{at}" for at in range(11)), "at most 10"),
    ],
)
def test_naming_clients(selector, namespaces, want):
    settings = settings_of({names.CLIENTS: selector, names.CLIENTS_NAMESPACE: namespaces})
    assert (
        (want in settings.clients_problem and not settings.clients) if type(want) is str else settings.clients == want
    )


@pytest.mark.parametrize("spec", [{"type": "NodePort"}, {"type": "LoadBalancer"}, {"externalIPs": ["192.0.2.1"]}])
def test_traffic_from_outside_makes_the_clients_unknown(spec):
    assert settings_of({names.CLIENTS: "app=web"}, **spec).clients is None


@pytest.mark.parametrize(
    ("annotations", "spec", "limit"),
    [
        ({}, {}, Limit(1.5, 2)),
        ({}, {"trafficDistribution": "PreferClose"}, Limit(1.5, 1)),
        ({}, {"trafficDistribution": "PreferClose", "clusterIP": "None"}, Limit(1.5, 2)),
        ({names.MAX_LOAD: "2.5"}, {}, Limit(2.5, 2)),
    ],
)
def test_the_limit(annotations, spec, limit):
    assert settings_of(annotations, **spec).limit(1.5) == limit


@pytest.mark.parametrize("text", ["", "0.9", "101", "nan", "inf", "1,5", "150%"])
def test_a_bad_max_load_is_named_and_not_used(text):
    settings = settings_of({names.MAX_LOAD: text})
    assert settings.limit(1.5).max_load == 1.5 and repr(text) in settings.max_load_problem


@pytest.mark.parametrize(
    ("spec", "annotations", "reason"),
    [
        ({"trafficDistribution": "PreferSameZone", "sessionAffinity": "None"}, {}, None),
        ({"externalTrafficPolicy": "Local"}, {}, LeftAlone.EXTERNAL_LOCAL),
        ({"sessionAffinity": "ClientIP"}, {}, LeftAlone.SESSION_AFFINITY),
        ({"trafficDistribution": "PreferSameNode"}, {}, LeftAlone.OTHER_DISTRIBUTION),
        ({"type": "ExternalName"}, {}, LeftAlone.EXTERNAL_NAME),
        ({"selector": None}, {}, LeftAlone.NO_SELECTOR),
        ({"selector": {names.ZONE: "a"}}, {}, LeftAlone.PER_ZONE),
        ({}, {"service.kubernetes.io/topology-aware-hints": "auto"}, LeftAlone.TOPOLOGY_MODE),
        ({}, {TOPOLOGY_MODE: "Disabled"}, LeftAlone.TOPOLOGY_MODE),
    ],
)
def test_why_a_service_is_left_alone(spec, annotations, reason):
    assert settings_of(annotations, **spec).left_alone is reason


@pytest.mark.parametrize(("servers", "is_hinted"), [((1900, 1900, 1900), True), ((2000, 2000, 2000), False)])
def test_a_service_that_would_take_too_long_gets_no_hints(servers, is_hinted):
    written = make_slice(pods(*servers), record=RECORD)
    assert bool(hint_operations(written, written, [], NAMED, NO_NODES, 1.5)) == is_hinted
    # The leader must agree, or it would ask the webhook for hints without end.
    as_the_leader_sees_it = RoutedService(NAMED, [read_slice(written)], Clients(), 1.5)
    assert as_the_leader_sees_it.left_alone is (None if is_hinted else LeftAlone.TOO_LARGE)
