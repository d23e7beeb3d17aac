"""What `zones` finds and advises, from Services and slices alone."""

import re
import shlex
from html.parser import HTMLParser

import pytest

from tests.objects import make_service
from webhook.cluster.provenance import Provenance
from webhook.kube.slices import KUBERNETES_CONTROLLER, MANAGED_BY, SERVICE_NAME
from webhook.policy import names
from webhook.policy.config import Config
from webhook.policy.routing.settings import OUR_TOPOLOGY_MODE, TOPOLOGY_MODE
from webhook.zones.estimate import Clients, Place
from webhook.zones.formats import render
from webhook.zones.model import ClusterZones, Question, Setup
from webhook.zones.summary import figures, next_steps
from webhook.zones.traffic import traffic_of

ON = Setup(True, Config.model_validate({"zones": {"routing": True}}))
ENABLED, GUARDED = {names.ENABLED: "true"}, {names.ZONE_ROUTING: "guarded"}
CLOSE = {"trafficDistribution": "PreferClose"}
LABEL = "kubectl label namespace shop podwright.dev/zone-routing=guarded"
PROVENANCE = Provenance("test", "https://127.0.0.1", None)


def clients(*counts):
    return Clients(Place(zone) for zone, count in zip("abc", counts, strict=True) for _ in range(count))


def app(servers, name="app", *, hinted=False, record=None, labels=None, annotations=None, zones="abc", **spec):
    """A Service and its slice."""
    service = make_service(name, **spec)
    service["metadata"] |= {"namespace": "shop", "labels": labels or {}, "annotations": annotations or {}}
    endpoints = [
        {"addresses": [f"10.0.{row}.{at}"], "zone": zone, "nodeName": f"node-{zone}"}
        | ({"hints": {"forZones": [{"name": zone}]}} if hinted else {})
        for row, (zone, count) in enumerate(zip(zones, servers, strict=True))
        for at in range(count)
    ]
    metadata = {
        "name": name,
        "namespace": "shop",
        "labels": {SERVICE_NAME: name, MANAGED_BY: KUBERNETES_CONTROLLER},
        "annotations": {names.CLIENTS_RECORD: record} if record else {},
    }
    return service, {"metadata": metadata, "addressType": "IPv4", "endpoints": endpoints}


def read(*apps, spread=(1, 1, 1), minor=34, setup=ON, namespace=ENABLED, nodes=None, **question):
    namespaces = {} if namespace is None else {"shop": {"metadata": {"name": "shop", "labels": namespace}}}
    cluster = ClusterZones(minor, nodes or {}, clients(*spread), Question(**question), setup, namespaces)
    return traffic_of([service for service, _ in apps], [each for _, each in apps], cluster)


def one(*apps, **cluster):
    [traffic] = read(*apps, **cluster).parents
    return traffic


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
    found = [" ".join(figures(each)) for each in (plain.today, preferring.today, plain.guarded, preferring.guarded)]
    assert found == ["67% 1.0x", close, guarded, guarded]
    assert (plain.routing, preferring.routing) == ("none", "PreferClose")
    assert plain.next_steps and bool(preferring.next_steps) == (close != guarded)
    assert sum(plain.guarded.flows.values()) == pytest.approx(1)


@pytest.mark.parametrize(
    ("service", "cluster", "wanted"),
    [
        ({}, {}, [LABEL]),
        ({}, {"service": "app"}, ["kubectl -n shop label service app podwright.dev/zone-routing=guarded"]),
        (
            {},
            {"setup": Setup(), "namespace": {}},
            ["helm install .*routing=true", ".*shop podwright.dev/enabled=true podwright.dev/probes=keep$", LABEL],
        ),
        ({}, {"namespace": {names.PROBES: "verified"}}, [".*shop podwright.dev/enabled=true$", LABEL]),
        ({}, {"setup": Setup(True)}, ["helm upgrade .* --reuse-values --set config.zones.routing=true$", LABEL]),
        ({}, {"setup": Setup(None)}, ["helm upgrade .*# unless it is set already", LABEL]),
        ({}, {"max_load": 2.5}, ["helm upgrade .*values --set-json config.zones.maxLoad=2.5$", LABEL]),
        ({}, {"minor": 30}, [f".*annotate service app {TOPOLOGY_MODE}={OUR_TOPOLOGY_MODE}$", LABEL]),
        ({"annotations": {TOPOLOGY_MODE: OUR_TOPOLOGY_MODE}}, {"minor": 30}, [LABEL]),
        ({"annotations": {TOPOLOGY_MODE: "Auto"}}, {}, [f".*annotate service app {TOPOLOGY_MODE}-$", LABEL]),
        ({"annotations": {TOPOLOGY_MODE: "Auto"}}, {"minor": 30}, [f".*={OUR_TOPOLOGY_MODE} --overwrite", LABEL]),
        ({}, {"clients": "a=b", "clients_namespace": "web"}, [".*/clients=a=b .*/clients-namespace=web$", LABEL]),
        ({"labels": {names.ZONE_ROUTING: "gaurded"}}, {}, [".*label service app .*=guarded --overwrite"]),
        ({}, {"namespace": ENABLED | GUARDED}, ["podwright doctor"]),
        ({"labels": {names.ZONE_ROUTING: "none"}}, {}, []),
        ({}, {"spread": (1, 0, 0), "max_load": 1}, []),
    ],
)
def test_the_next_commands_are_those_that_are_missing(service, cluster, wanted):
    steps = next_steps(read(app((1, 4, 4), **service), **cluster))
    assert len(steps) == len(wanted) and all(map(re.match, wanted, steps)), steps


def test_a_selector_stays_one_word_of_its_command():
    annotate, _ = next_steps(read(app((1, 4, 4)), clients="tier in (a, b),!x"))
    assert shlex.split(annotate)[-1] == f"{names.CLIENTS}=tier in (a, b),!x"


@pytest.mark.parametrize(
    ("spec", "setup", "routing", "reason"),
    [
        ({"clusterIP": "None"}, ON, "headless", "headless"),
        ({"internalTrafficPolicy": "Local"}, ON, "Local", "Local"),
        ({"trafficDistribution": "PreferSameNode"}, ON, "PreferSameNode", "PreferSameNode"),
        ({"selector": None}, ON, "none", "no selector"),
        ({}, ON._replace(namespace="shop"), "none", "never acts"),
        ({}, Setup(True, Config.model_validate({"excludeNamespaces": ["sh*"]})), "none", "excludeNamespaces"),
    ],
)
def test_what_is_left_alone_gets_a_reason_and_no_promise(spec, setup, routing, reason):
    traffic = one(app((1, 4, 4), **spec), setup=setup)
    assert (traffic.routing, traffic.guarded.cross_zone, traffic.next_steps) == (routing, None, [])
    assert reason in traffic.left_alone and reason in " ".join(traffic.advice)


def test_another_controllers_slice_leaves_it_alone():
    service, each = app((1, 4, 4))
    each["metadata"]["labels"][MANAGED_BY] = "mesh"
    assert "another controller" in one((service, each)).left_alone


@pytest.mark.parametrize(("annotations", "share"), [({}, "67%"), ({TOPOLOGY_MODE: OUR_TOPOLOGY_MODE}, "0%")])
def test_an_old_kube_proxy_follows_hints_only_with_the_annotation(annotations, share):
    guarded = app((2, 2, 2), hinted=True, record='{"a":1,"b":1,"c":1}', annotations=annotations)
    traffic = one(guarded, minor=30, namespace=ENABLED | GUARDED)
    assert figures(traffic.today)[0] == share
    assert ("ignores hints" in " ".join(traffic.advice)) == bool(traffic.next_steps) == (not annotations)


@pytest.mark.parametrize(
    ("cluster", "routing"),
    [
        ({"namespace": ENABLED | GUARDED}, "guarded"),
        ({"namespace": None, "setup": Setup(None)}, "guarded"),
        ({"namespace": ENABLED | GUARDED, "setup": Setup()}, "none"),
        ({}, "none"),
    ],
)
def test_a_mark_that_podwright_left_behind_is_not_guarding(cluster, routing):
    assert one(app((2, 2, 2), record='{"a":1,"b":1,"c":1}'), **cluster).routing == routing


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
        ((1, 4, 4), {}, "PreferClose alone would give one server 3.0"),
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
        (app((0, 3, 3)), (1, 1, 1), None),
        (app((1, 4, 4, 1), zones=["a", "b", "c", ""]), (1, 1, 1), None),
        (app((1, 4, 4), labels={names.ZONE_ROUTING: "none"}), (1, 1, 1), None),
        (app((1, 4, 4), annotations={TOPOLOGY_MODE: "Auto"}), (1, 1, 1), None),
    ],
)
def test_a_zone_that_borrows_is_told_how_many_servers_it_needs(service, spread, cure):
    said = re.findall(r"Too few servers .* or run (.*)\.", "\n".join(one(service, spread=spread).advice))
    assert said == ([cure] if cure else [])


def test_a_node_that_was_labelled_late_counts_in_its_zone():
    traffic = one(app((1, 1, 1), zones=["", "b", "c"]), nodes={"node-": "a"})
    assert [figures(each)[0] for each in (traffic.today, traffic.guarded)] == ["67%", "0%"]
    assert traffic.servers == dict.fromkeys("abc", 1)


def test_the_page_compares_a_guarded_service_with_no_routing():
    reading = read(app((2, 2, 2), hinted=True, record='{"a":1,"b":1,"c":1}'), namespace=ENABLED | GUARDED)
    page = render(reading, PROVENANCE, "html", one_line=False)
    assert re.findall('class="when">(.*?)<', page) == ["With no routing", "Today: guarded"]


def test_the_worst_service_comes_first():
    reading = read(app((1, 1, 1), "even"), app((0, 0, 0), "idle"), app((1, 1, 1), "close", hinted=True))
    assert [traffic.title for traffic in reading.services] == ["shop/idle", "shop/even", "shop/close"]


def tags_of(page):
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(page)
    return tags


def test_the_page_draws_each_flow_and_loads_nothing():
    reading = read(app((1, 4, 4), hinted=True, **CLOSE), app((0, 0, 0), "idle"))
    tags = tags_of(render(reading, PROVENANCE, "html", one_line=False))
    assert [each["class"] for tag, each in tags if tag == "path"] == ["stays"] * 6 + ["crosses"]
    assert sum(tag == "g" and each.get("class") == "over" for tag, each in tags) == 1
    assert not any("src" in each or not each.get("href", "#").startswith("#") for _, each in tags)


def test_users_text_stays_text():
    text = '"><script>\x1b[2J'
    odd = app((1, 1, 1), zones=[text, "", "c"], annotations={names.CLIENTS: text})
    reading = read(odd, app((0, 0, 0), "far", type="ExternalName", externalName=text))
    page = render(reading, PROVENANCE, "html", one_line=False)
    assert "&lt;script&gt;" in page and "script" not in dict(tags_of(page))
    assert "\x1b" not in render(reading, PROVENANCE, "wide", one_line=False)
