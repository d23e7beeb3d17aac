"""What `zones` finds and advises, from Services and slices alone."""

import re
import shlex

import pytest

from tests.zones.report.situations import CLOSE, EVEN, GUARDED, LABEL, LABEL_APP, ON, app, one, read, shown
from webhook import names
from webhook.config import Config
from webhook.kube.objects import MANAGED_BY
from webhook.zones.proxies import NodeProxy, Proxies
from webhook.zones.report.model import Setup
from webhook.zones.report.summary import figures, next_steps, verdict
from webhook.zones.rules.ceilings import LEFT_OUT
from webhook.zones.rules.settings import OUR_TOPOLOGY_MODE, TOPOLOGY_MODE

OLD, CILIUM = {"proxies": Proxies(30)}, {"proxies": Proxies(node_proxy=NodeProxy.CILIUM_WITH_TOPOLOGY)}
AUTO = {TOPOLOGY_MODE: "Auto"}
OUR_MODE = f".*annotate service app {TOPOLOGY_MODE}={OUR_TOPOLOGY_MODE}"


def words(estimate):
    return " ".join(figures(estimate))


def said(traffic):
    return " ".join(traffic.advice)


@pytest.mark.parametrize(
    ("servers", "spread", "close", "guarded"),
    [
        ((3, 3, 2), (1, 1, 1), "0% 1.3x", "0% 1.3x"),
        ((1, 4, 4), (1, 1, 1), "0% 3.0x", "17% 1.5x"),
        ((5, 12, 13), (1, 1, 1), "0% 2.0x", "10% 1.4x"),
        ((4, 4, 4), (8, 1, 1), "0% 2.4x", "34% 1.4x"),
        ((0, 3, 3), (1, 1, 1), "33% 1.0x", "33% 1.0x"),
    ],
)
def test_the_figures_today_and_when_guarded(servers, spread, close, guarded):
    plain, preferring = one(app(servers), spread=spread), one(app(servers, hinted=True, **CLOSE), spread=spread)
    found = [words(each) for each in (plain.today, preferring.today, plain.guarded, preferring.guarded)]
    assert found == ["67% 1.0x", close, guarded, guarded]
    assert (plain.routing, preferring.routing) == ("none", "PreferClose")
    assert plain.next_steps and bool(preferring.next_steps) == (close != guarded)
    assert sum(plain.guarded.flows.values()) == pytest.approx(1)


@pytest.mark.parametrize(
    ("service", "cluster", "cause"),
    [
        ({"named": False}, {}, "name the clients"),
        ({}, {"spread": (0, 0, 0)}, "no such pod"),
        ({}, {"spread": None}, "may not list"),
        ({"annotations": {names.CLIENTS: "a b"}}, {}, "not a label selector"),
        ({"type": "NodePort"}, {}, "even if you name them"),
        ({"type": "LoadBalancer"}, {"clients": "a=b"}, "even if you name them"),
    ],
)
def test_unknown_clients_get_the_worst_case_and_its_cause(service, cluster, cause):
    traffic = one(app((3, 3, 3), **service), **cluster)
    assert (traffic.clients, words(traffic.guarded), words(traffic.preferring_zone)) == (
        "unknown",
        "50% 1.5x",
        "0% 3.0x",
    )
    assert cause in said(traffic) and ["label" in step.words for step in traffic.next_steps] == [True]


def test_unknown_clients_may_be_in_a_zone_without_servers():
    traffic = one(app((2, 0, 0), named=False), nodes={"node-a": "a", "node-b": "b"})
    assert words(traffic.today) == "100% 1.0x" and "Any clients in b have no ready endpoint" in said(traffic)


def test_podwrights_record_stands_in_for_hidden_clients():
    traffic = one(app((2, 2, 2), hinted=True, record=EVEN), spread=None, labels=GUARDED)
    assert (traffic.clients, words(traffic.today), traffic.next_steps) == ("named", "0% 1.0x", [])
    assert "podwright's record" in said(traffic)


@pytest.mark.parametrize(("value", "guarded", "note"), [("3", "0% 3.0x", "limit is 3x"), ("x", "17% 1.5x", "a number")])
def test_a_services_own_limit_wins(value, guarded, note):
    traffic = one(app((1, 4, 4), hinted=True, annotations={names.MAX_LOAD: value}, **CLOSE))
    assert words(traffic.guarded) == guarded and note in said(traffic)
    assert traffic.would_gain == (value == "x")


@pytest.mark.parametrize(
    ("service", "cluster", "wanted"),
    [
        ({}, {}, [LABEL]),
        ({}, {"service": "app"}, [LABEL_APP]),
        ({}, {"labels": None}, [LABEL_APP]),
        ({}, {"setup": Setup()}, ["helm install .*routing=true", LABEL]),
        ({}, {"setup": Setup(True)}, ["helm upgrade .* --reuse-values --set config.zones.routing=true$", LABEL]),
        ({}, {"setup": Setup(None)}, ["helm upgrade .*# unless it is set already", LABEL]),
        ({}, {"max_load": 2.5}, ["helm upgrade .*values --set-json config.zones.maxLoad=2.5$", LABEL]),
        ({}, OLD, [f"{OUR_MODE}$", LABEL]),
        ({}, CILIUM, [f"{OUR_MODE}$", LABEL]),
        ({"annotations": {TOPOLOGY_MODE: OUR_TOPOLOGY_MODE}}, OLD, [LABEL]),
        ({"annotations": AUTO}, {}, [f".*annotate service app {TOPOLOGY_MODE}-$", LABEL]),
        ({"annotations": AUTO}, OLD, [f"{OUR_MODE} --overwrite", LABEL]),
        (
            {"named": False},
            {"clients": "a=b", "clients_namespaces": ("jobs", "web")},
            [".*/clients=a=b .*/clients-namespace=jobs,web$", LABEL_APP],
        ),
        ({"named": False}, {"clients": "a=b", "spread": (0, 0, 0)}, [LABEL_APP]),
        ({"labels": {names.ZONE_ROUTING: "gaurded"}}, {}, [f"{LABEL_APP} --overwrite"]),
        ({}, {"labels": GUARDED}, ["podwright doctor"]),
        ({"named": False, "hinted": True, **CLOSE}, {"labels": GUARDED}, ["podwright doctor"]),
        ({"labels": {names.ZONE_ROUTING: "none"}}, {}, []),
        ({}, {"spread": (1, 0, 0), "max_load": 1}, []),
    ],
)
def test_the_next_commands_are_those_that_are_missing(service, cluster, wanted):
    steps = next_steps(read(app((1, 4, 4), **service), **cluster))
    assert len(steps) == len(wanted) and all(map(re.match, wanted, steps)), steps


def test_a_selector_stays_one_word_of_its_command():
    annotate, _ = next_steps(read(app((1, 4, 4), named=False), clients="tier in (a, b),!x"))
    assert shlex.split(annotate)[-1] == f"{names.CLIENTS}=tier in (a, b),!x"


@pytest.mark.parametrize("routing", [CLOSE, {"annotations": AUTO}])
def test_more_crossing_is_not_advised_while_the_clients_are_unknown(routing):
    traffic = one(app((3, 3, 3), named=False, hinted=True, **routing))
    assert (words(traffic.today), words(traffic.guarded), traffic.next_steps) == ("0% 3.0x", "50% 1.5x", [])
    assert "raise its crossing from 0% to 50%. Measure or name its clients first" in said(traffic)


@pytest.mark.parametrize(
    ("neighbour", "is_spared"),
    [
        (app((3, 3, 3), "other", named=False, hinted=True, **CLOSE), True),
        (app((0, 0, 0), "other", named=False, **CLOSE), True),
        (app((3, 3, 3), "front"), True),
        (app((3, 3, 3), "front", hinted=True, annotations=AUTO), False),
        (app((3, 3, 3), "front", labels={names.ZONE_ROUTING: "none"}), False),
        (app((3, 3, 3), "other", hinted=True, **CLOSE), False),
    ],
)
def test_the_namespace_is_not_labelled_if_that_could_harm_a_neighbour(neighbour, is_spared):
    proxies = Proxies(ingress_backends={("shop", "front")})
    steps = next_steps(read(app((3, 3, 3)), app((3, 3, 3), "cart"), neighbour, proxies=proxies))
    assert steps == [LABEL_APP.replace("app", "app cart") if is_spared else LABEL]


@pytest.mark.parametrize(
    ("service", "proxies", "today", "cause"),
    [
        ({"annotations": AUTO, "hinted": True}, Proxies(ingress_backends={("shop", "app")}), "0%", "an Ingress"),
        ({"annotations": AUTO}, Proxies(backends_known=False), "67%", "may not list Ingresses"),
        ({}, Proxies(gateway_backends={("shop", "app")}), "67%", "a Gateway"),
        ({"record": EVEN, "hinted": True}, Proxies(istio_namespaces={"shop"}), "67%", "Istio"),
        ({"record": EVEN, "hinted": True}, Proxies(node_proxy=NodeProxy.OVN), "67%", "OVN"),
        ({"hinted": True, **CLOSE}, Proxies(node_proxy=NodeProxy.CILIUM), "67%", "Cilium"),
    ],
)
def test_no_gain_is_promised_where_hints_are_not_read(service, proxies, today, cause):
    reading = read(app((1, 4, 4), **service), proxies=proxies, labels=GUARDED)
    [traffic], table = reading.parents, shown(reading)
    assert (figures(traffic.today)[0], traffic.guarded.cross_zone, traffic.next_steps) == (today, None, [])
    assert "no promise" in table and cause in table and "no promise" in shown(reading, "html")


def test_the_mesh_that_counts_is_that_of_the_tried_clients():
    proxies = Proxies(istio_namespaces={"web"})
    assert one(app((2, 2, 2)), proxies=proxies, clients="a=b", clients_namespaces=("web",)).unread
    assert not one(app((2, 2, 2)), proxies=proxies).unread


def test_a_service_that_max_slices_leaves_out_is_told_the_cure():
    left_out = app((2, 2, 2), record=LEFT_OUT)
    traffic = one(left_out, labels=GUARDED)
    assert (traffic.routing, traffic.next_steps) == ("none", []) and "Raise config.zones.maxSlices" in said(traffic)
    assert "maxSlices" not in said(one(left_out))


@pytest.mark.parametrize("most", [1, 2])
def test_no_more_is_promised_than_max_slices_allows(most):
    setup = Setup(True, Config.model_validate({"zones": {"routing": True, "maxSlices": most}}))
    assert ("only 1 of the 2" in verdict(read(app((2, 2, 2)), app((2, 2, 2), "b"), setup=setup))) == (most == 1)


@pytest.mark.parametrize(
    ("service", "note"),
    [
        (app((4, 4, 1), hinted=True, **CLOSE), "These ready servers get no traffic from the named clients: 10.0.2.0."),
        (app((4, 4, 1)), "When guarded, these ready servers would get no traffic from the named clients: 10.0.2.0."),
        (app((4, 4, 1), named=False, hinted=True, **CLOSE), None),
    ],
)
def test_a_server_without_traffic_is_named(service, note):
    lines = shown(read(service, spread=(1, 1, 0), namespace="shop")).splitlines()
    assert [line for line in lines if "no traffic" in line] == ([f"app: {note}"] if note else [])


@pytest.mark.parametrize(
    ("spec", "cluster", "routing", "reason"),
    [
        ({"clusterIP": "None"}, {}, "headless", "headless"),
        ({"internalTrafficPolicy": "Local"}, {}, "Local", "Local"),
        ({"externalTrafficPolicy": "Local", "type": "NodePort"}, {}, "none", "externalTrafficPolicy"),
        ({"sessionAffinity": "ClientIP", "annotations": AUTO}, {}, "Auto", "sessionAffinity"),
        ({"trafficDistribution": "PreferSameNode"}, {}, "PreferSameNode", "PreferSameNode"),
        ({"selector": None}, {}, "none", "no selector"),
        ({}, {"setup": ON._replace(namespace="shop")}, "none", "never acts"),
        ({}, {"labels": {names.ENABLED: "false"}}, "none", "enabled=false"),
        ({}, {"setup": Setup(True, Config.model_validate({"excludeNamespaces": ["sh*"]}))}, "none", "excludeNames"),
    ],
)
def test_what_is_left_alone_gets_a_reason_and_no_promise(spec, cluster, routing, reason):
    traffic = one(app((1, 4, 4), **spec), **cluster)
    assert (traffic.routing, traffic.guarded.cross_zone, traffic.next_steps) == (routing, None, [])
    assert reason in traffic.left_alone and reason in said(traffic)


def test_a_headless_service_ignores_its_hints():
    assert words(one(app((2, 2, 2), hinted=True, clusterIP="None")).today) == "67% 1.0x"


@pytest.mark.parametrize("annotations", [{}, AUTO])
def test_another_controllers_slice_leaves_it_alone(annotations):
    service, each = app((1, 4, 4), annotations=annotations)
    each["metadata"]["labels"][MANAGED_BY] = "mesh"
    traffic = one((service, each))
    assert traffic.left_alone and not traffic.next_steps


@pytest.mark.parametrize("cluster", [OLD, CILIUM])
@pytest.mark.parametrize(("annotations", "share"), [({}, "67%"), ({TOPOLOGY_MODE: OUR_TOPOLOGY_MODE}, "0%")])
def test_some_proxies_follow_hints_only_with_the_annotation(cluster, annotations, share):
    traffic = one(app((2, 2, 2), hinted=True, record=EVEN, annotations=annotations), labels=GUARDED, **cluster)
    assert figures(traffic.today)[0] == share
    assert ("ignores hints" in said(traffic)) == bool(traffic.next_steps) == (not annotations)


@pytest.mark.parametrize(
    ("cluster", "routing"),
    [
        ({"labels": GUARDED}, "guarded"),
        ({"labels": None, "setup": Setup(None)}, "guarded"),
        ({"labels": GUARDED, "setup": Setup()}, "none"),
        ({"labels": GUARDED | {names.ENABLED: "false"}}, "none"),
        ({}, "none"),
    ],
)
def test_a_mark_that_podwright_left_behind_is_not_guarding(cluster, routing):
    assert one(app((2, 2, 2), record=EVEN), **cluster).routing == routing


@pytest.mark.parametrize(
    ("in_c", "today", "advice"),
    [((0, 0, 4), "0% 3.0x", "own name"), ((1, 4, 4), "19% 3.3x", "own name"), ((0, 0, 0), "0% 4.5x", "clients in c")],
)
def test_per_zone_services_count_with_their_parent(in_c, today, advice):
    children = [
        app(servers, f"app-{zone}", labels={names.ZONE_OF: "app", names.ZONE: zone})
        for zone, servers in zip("abc", [(1, 0, 0), (0, 4, 0), in_c], strict=True)
    ]
    traffic = one(app((1, 4, 4)), *children)
    assert (traffic.routing, " ".join(figures(traffic.today)), traffic.next_steps) == ("per-zone", today, [])
    assert advice in " ".join(traffic.advice)
    assert one(app((1, 4, 4)), *children, service="app-a").parent == "app"


@pytest.mark.parametrize(
    ("servers", "nodes", "advice"),
    [
        ((1, 0, 0), {}, "Clients in b, c have no ready endpoint"),
        ((1, 1, 1), {"node-a": "b"}, "still have the old zone of node-a"),
        ((1, 4, 4), {}, "PreferClose alone could give one server 3.0"),
    ],
)
def test_advice(servers, nodes, advice):
    assert advice in " ".join(one(app(servers), nodes=nodes).advice)


@pytest.mark.parametrize(
    ("service", "spread", "cure"),
    [
        (app((1, 4, 4)), (1, 1, 1), "2 more in a"),
        (app((4, 4, 4)), (8, 1, 1), "6 more in a"),
        (app((1, 1, 8)), (1, 1, 1), "3 more in a and 3 more in b"),
        (app((3, 3, 2)), (1, 1, 1), None),
        (app((1, 4, 4), named=False), (1, 1, 1), None),
        (app((0, 3, 3)), (1, 1, 1), None),
        (app((1, 4, 4, 1), zones=["a", "b", "c", ""]), (1, 1, 1), None),
        (app((1, 4, 4), labels={names.ZONE_ROUTING: "none"}), (1, 1, 1), None),
        (app((1, 4, 4), annotations={TOPOLOGY_MODE: "Auto"}), (1, 1, 1), None),
    ],
)
def test_a_zone_that_borrows_is_told_how_many_servers_it_needs(service, spread, cure):
    said = re.findall(r"Too few servers .* or run (.*)\.", "\n".join(one(service, spread=spread).advice))
    assert said == ([cure] if cure else [])


@pytest.mark.parametrize("named", [True, False])
def test_guarded_per_zone_services_need_named_clients(named):
    child = app((2, 2, 2), "app-a", labels={names.ZONE_OF: "app", names.ZONE: "a"})
    traffic = one(app((2, 2, 2), named=named, annotations={names.PER_ZONE: "guarded"}), child)
    assert ("serve all zones" in said(traffic)) != named


def test_a_node_that_was_labelled_late_counts_in_its_zone():
    traffic = one(app((2, 2, 2), zones=["", "b", "c"]), nodes={"node-": "a"})
    assert [figures(each)[0] for each in (traffic.today, traffic.guarded)] == ["67%", "0%"]
    assert traffic.routed.ready_by_zone == dict.fromkeys("abc", 2)
