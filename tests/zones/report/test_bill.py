"""The figures of the bill, and its words, from made-up records. Each record covers a day unless it says otherwise."""

import json
import re

import pytest

from tests.zones.report.situations import (
    CLOSE,
    EVEN,
    GUARDED,
    LABEL,
    app,
    counts,
    evenly,
    flow,
    metered,
    one,
    read,
    shown,
)
from webhook import names
from webhook.config import Config
from webhook.zones.proxies import NodeProxy, Proxies
from webhook.zones.report import amounts
from webhook.zones.report.model import Setup
from webhook.zones.rules.ceilings import LEFT_OUT
from webhook.zones.rules.measured import Gap, GapCause, Route
from webhook.zones.survey import Metering

LOCAL = [flow(zone, zone, 3) for zone in "abc"]
IS_GUARDED = {"hinted": True, "record": EVEN, "labels": GUARDED}


def unnamed(name="app", servers=(3, 3, 3), **settings):
    return app(servers, name, named=False, **settings)


def words(reading, output="table"):
    return " ".join(shown(reading, output).split())


def data(reading):
    return json.loads(shown(reading, "json"))


def gigabytes(traffic):
    """Now, without routing, and when guarded."""
    return tuple(round(each / 1e9, 2) for each in traffic.per_day[:3])


@pytest.mark.parametrize(
    ("settings", "flows", "expected"),
    [
        ({}, evenly(), (6, 6, 0)),
        ({"servers": (1, 4, 4)}, evenly((1, 4, 4)), (6, 6, 2)),
        ({}, [flow("a", "b", 9)], (9, 6, 0)),
        ({}, [*evenly(), flow("a", "b", 5, Route.DIRECT), flow("a", "a", 7, Route.DIRECT)], (11, 11, 5)),
        ({}, [*evenly(), flow("", "b", 5), flow("a", "", 5), flow("", "", 5)], (6, 6, 0)),
        ({"servers": (0, 0, 0)}, evenly(), (6, 6, 6)),
        ({"zones": ["a", "b", ""]}, [flow("a", "b", 4), flow("a", "", 4)], (4, 2, 4)),
        ({"hinted": True, **CLOSE}, LOCAL, (0, 6, 0)),
        (IS_GUARDED, LOCAL, (0, 6, 0)),
        (IS_GUARDED, [*LOCAL, flow("a", "b", 3, Route.OLD_CONNECTION, 0)], (3, 8, 0)),
        (IS_GUARDED, [flow("a", "a", 3), *(flow("a", zone, 3, Route.IGNORED_HINTS) for zone in "bc")], (6, 6, 6)),
        (IS_GUARDED, [*LOCAL, flow("a", "b", 3, Route.IGNORED_HINTS, 5)], (3, 8, 0)),  # only a trace of connections
        (IS_GUARDED, [*LOCAL, flow("a", "b", 0.05)], (0.05, 6.03, 0.05)),  # too little to call a saving
        ({"clusterIP": "None"}, evenly(route=Route.DIRECT), (6, 6, 6)),
        ({"internalTrafficPolicy": "Local"}, LOCAL, (0, 0, 0)),
        ({"type": "NodePort", "externalTrafficPolicy": "Local", "hinted": True, **CLOSE}, LOCAL, (0, 0, 0)),
        ({"sessionAffinity": "ClientIP"}, evenly(), (6, 6, 6)),
        ({"labels": {names.ZONE_ROUTING: "none"}}, evenly(), (6, 6, 6)),
        ({"labels": GUARDED, "record": LEFT_OUT}, evenly(), (6, 6, 6)),
    ],
)
def test_the_three_figures_of_a_service(settings, flows, expected):
    reading = read(unnamed(**settings), metering=metered(counts(flows)), price=1)
    assert gigabytes(reading.parents[0]) == expected
    assert "without routing" in words(reading, "wide") and "Without routing" in words(reading, "html")


def test_an_old_connection_that_crosses_is_no_loss_from_guarding():
    flows = [flow("a", "b", 9, Route.OLD_CONNECTION, 0)]
    assert one(unnamed(**IS_GUARDED), metering=metered(counts(flows, is_routed=True))).per_day.already_saved == 0


def test_the_picks_of_a_proxy_that_ignores_hints_stay_unrouted_when_the_hints_change():
    flows = [flow("a", "a", 1), *(flow("a", zone, 4, Route.IGNORED_HINTS) for zone in "bc")]
    assert gigabytes(one(unnamed(servers=(1, 4, 4), **IS_GUARDED), metering=metered(counts(flows)))) == (8, 8, 8)


def test_guarding_that_is_not_advised_is_not_in_the_bill():
    traffic = one(unnamed(hinted=True, **CLOSE), metering=metered(counts(LOCAL, ceilings={})))
    assert (traffic.guarded.cross_zone, traffic.next_steps, gigabytes(traffic)) == (0.5, [], (0, 6, 0))


def test_no_saving_is_promised_where_hints_may_not_be_read():
    behind_ingress = Proxies(ingress_backends={("shop", "app")})
    assert gigabytes(one(unnamed(), metering=metered(counts(evenly())), proxies=behind_ingress)) == (6, 6, 6)


def test_only_the_services_that_max_slices_has_room_for_promise_a_saving():
    setup = Setup(True, Config.model_validate({"zones": {"routing": True, "maxSlices": 1}}))
    metering = metered(counts(evenly(), "app"), counts(evenly(clients=(30, 30, 30)), "busy"))
    reading = read(unnamed(), unnamed("busy"), metering=metering, setup=setup)
    assert [gigabytes(each) for each in reading.parents] == [(60, 60, 0), (6, 6, 6)]


def test_the_bill_comes_first_and_rows_go_by_their_saving_before_anything_has_opted_in():
    metering = metered(
        counts(evenly(), "app", seconds=3600),
        counts(evenly(clients=(30, 30, 30)), "busy", seconds=1800),
        counts(evenly(clients=(90, 90, 90), route=Route.DIRECT), "db", seconds=3600),
        counts([], "idle", ceilings={}, seconds=3600),
    )
    apps = unnamed(), unnamed("busy"), unnamed("db", clusterIP="None"), unnamed("idle")
    reading = read(*apps, metering=metering, setup=Setup(True), namespace="shop", price=0.02)
    text = words(reading)
    assert [each.name for each in reading.parents] == ["busy", "app", "db", "idle"]
    assert shown(reading).splitlines()[2].startswith("CROSSES ZONES")
    assert "now 7,344 146.88 4,406.40 measured" in text and "would save 3,024 60.48 1,814.40 worked out" in text
    assert "busy 30 min 2,880 2,880 0 2,880 1,728.00" in text and "extrapolated from 30 min to 60 min" in text
    assert "Clients that dial pods: 4,320 GB a day (db)" in text
    assert "No traffic was seen for idle." in text and "idle 3/3/3 unknown none ~67% 1.0x" in text
    assert "config.zones.routing=true" in text and LABEL in text
    assert "at least" not in text and "Not counted" not in text
    bill = data(reading)["bill"]
    assert (bill["bytesPerDay"]["now"], bill["costPerDay"]["wouldSave"]) == (7344e9, pytest.approx(60.48))
    assert (bill["isComplete"], bill["notSeen"], bill["shortestSeconds"]) == (True, [], 1800)


def test_old_connections_show_in_todays_share_and_need_no_new_hints():
    flows = [flow("a", "a", 25), flow("a", "b", 35, Route.OLD_CONNECTION, 0)]
    reading = read(unnamed(**IS_GUARDED), metering=metered(counts(flows, is_routed=True)), namespace="shop")
    text = words(reading)
    assert "app 3/3/3 measured guarded 58% 1.1x 0% 1.1x" in text
    assert "Old connections: 35.00 GB a day (app)" in text and "comes as clients reconnect" in text
    assert "Guarding saves 5.00 GB a day: 58% of its traffic crosses zones, against 67% without routing." in text
    assert reading.parents[0].next_steps == []


@pytest.mark.parametrize(
    ("flows", "is_routed", "answer", "saved"),
    [
        (LOCAL, True, "Guarding saves 6.00 GB a day: 0% of its traffic", 6e9),
        (evenly(), True, "Guarding has saved nothing so far", 0),
        ([flow("a", "b", 9)], False, "from before it was guarded", 0),
    ],
)
def test_a_guarded_service_says_whether_that_has_helped(flows, is_routed, answer, saved):
    reading = read(unnamed(**IS_GUARDED), metering=metered(counts(flows, is_routed=is_routed)))
    assert answer in words(reading) and answer in words(reading, "html")
    assert data(reading)["bill"]["bytesPerDay"]["alreadySaved"] == saved


@pytest.mark.parametrize(("connections", "is_alarm"), [(1000, True), (50, False), (0, False)])
def test_a_trace_of_ignored_hints_is_no_cause_for_alarm(connections, is_alarm):
    flows = [*LOCAL, flow("a", "b", 1, Route.IGNORED_HINTS, connections)]
    reading = read(unnamed(**IS_GUARDED), metering=metered(counts(flows, is_routed=True)))
    assert ("A proxy that ignores hints: 1.00 GB a day" in words(reading)) == is_alarm
    assert ("ignores hints" in words(reading, "html")) == is_alarm


@pytest.mark.parametrize(("size", "connections", "waits"), [(3, 0, True), (3, 1000, False), (0.001, 0, False)])
def test_a_saving_that_needs_clients_to_reconnect_says_so(size, connections, waits):
    flows = evenly(clients=(size,) * 3, connections=connections)
    text = words(read(unnamed(), metering=metered(counts(flows, seconds=3600))), "wide")
    assert ("Connections that seldom close" in text) == ("few new connections: 0 in 60 min" in text) == waits


def test_per_zone_services_count_with_their_parent_once():
    child = unnamed("app-a", (3, 0, 0), labels={names.ZONE_OF: "app", names.ZONE: "a"})
    metering = metered(counts([flow("b", "c", 9)]), counts([flow("a", "a", 3)], "app-a", seconds=43_200))
    reading = read(unnamed(), child, metering=metering)
    assert [gigabytes(each) for each in reading.parents] == [(9, 10, 9)]
    found = data(reading)
    assert found["bill"]["bytesPerDay"]["now"] == 9e9 and found["bill"]["measuredServices"] == 1
    assert [(each["measured"]["seconds"], each["measured"]["bytes"]) for each in found["services"]] == [
        (43_200, 7.5e9),
        (43_200, 3e9),
    ]


def test_bytes_of_an_unknown_zone_are_never_local():
    reading = read(unnamed(), metering=metered(counts([flow("", "", 2), flow("a", "", 3)])), namespace="shop")
    [service] = data(reading)["services"]
    assert (service["crossZoneShare"], service["measured"]["unknownZoneBytes"]) == (None, 5e9)
    assert "5.00 GB a day has an unknown zone" in words(reading) and "now, at least 0" in words(reading)
    assert "app 24.0 h ? ? ? ?" in words(reading) and "zones unknown" in words(reading, "html")


def test_a_few_bytes_of_an_unknown_zone_leave_the_total_whole():
    text = words(read(unnamed(), metering=metered(counts([*evenly(), flow("a", "", 0.001)]))))
    assert "<0.01 GB a day has an unknown zone" in text and "at least" not in text


def gap(cause, last_seen=0):
    return {"gaps": [Gap(cause=cause, zone="b", nodes=2, last_seen=last_seen)]}


@pytest.mark.parametrize(
    ("fields", "others", "cause", "said"),
    [
        (gap(GapCause.NO_METER), {}, "no-meter", "No meter reported from 2 nodes in b"),
        (gap(GapCause.NO_METER, 1_699_999_000), {}, "no-meter", "is missing. That ended at 21:56 UTC."),
        (gap(GapCause.NO_METER, 1_700_000_000), {}, "no-meter", "is missing. See podwright doctor."),
        (gap(GapCause.BYPASSED), {}, "bypassed", "bypass netfilter on 2 nodes in b"),
        (gap(GapCause.TOO_MANY_SERVICE_PAIRS), {}, "too-many-service-pairs", "no room for all the Services"),
        (gap(GapCause.TOO_MANY_DIRECT_DIALS), {}, "too-many-direct-dials", "scanning addresses"),
        ({"unknown_zones": ["b"]}, {}, "unknown-zones", "Until all nodes in b are seen"),
        ({}, {"proxies": Proxies(node_proxy=NodeProxy.CILIUM_WITH_TOPOLOGY)}, "data-plane", "runs Cilium"),
    ],
)
def test_what_was_not_seen_makes_the_total_a_lower_bound(fields, others, cause, said):
    reading = read(unnamed(), metering=metered(counts(evenly()), **fields), **others)
    assert "now, at least 6.00 measured" in words(reading) and said in words(reading)
    assert "at least </small>6.00 GB" in words(reading, "html") and said in words(reading, "html")
    assert [each["cause"] for each in data(reading)["bill"]["notSeen"]] == [cause]


def test_a_service_without_counts_is_missing_from_the_total_unless_it_is_only_a_name():
    alias = unnamed("alias", (0, 0, 0), type="ExternalName", externalName="db.example")
    assert "at least" not in words(read(unnamed(), alias, metering=metered(counts(evenly()))))
    text = words(read(unnamed(), unnamed("new"), metering=metered(counts(evenly()))))
    assert "now, at least 6.00" in text and "no counts for shop/new." in text


@pytest.mark.parametrize(
    ("metering", "said"),
    [
        (metered(counts(evenly()), expires_at=1), "namespace shop stopped at 2023-11-14 22:13 UTC"),
        (metered(counts(evenly(), "another")), "no counts for app"),
        (Metering(is_on=True), "no counts for app"),
        (Metering(is_on=True, records={"shop": None}), "namespace shop cannot be read"),
        (Metering(is_on=True, may_read=False), "kubectl -n shop create rolebinding"),
    ],
)
def test_no_counts_are_not_zero_traffic(metering, said):
    reading = read(unnamed(), metering=metering, namespace="shop", price=1)
    for text in words(reading), words(reading, "html"):
        assert said in text and "GB" not in text and "meter.enabled" not in text
    found = data(reading)
    assert (found["bill"]["bytesPerDay"], found["bill"]["isComplete"]) == (None, False)
    assert found["services"][0]["measured"] is None


@pytest.mark.parametrize(
    ("cluster", "said"),
    [
        ({}, "To gain more, turn the meter on with --set meter.enabled=true, or name the clients"),
        ({"proxies": Proxies(node_proxy=NodeProxy.CILIUM_WITH_TOPOLOGY)}, "app: To gain more, name the clients"),
        ({"metering": metered(counts(evenly(), ceilings={}))}, "under 400 connections and 100 MB in 60 min"),
        ({"metering": metered(counts(evenly()), unknown_zones=list("abc"))}, "missed traffic from some nodes"),
    ],
)
def test_unknown_clients_come_with_their_cause_and_cure(cluster, said):
    text = words(read(unnamed(annotations={"service.kubernetes.io/topology-mode": "podwright.dev/guarded"}), **cluster))
    assert "3/3/3 unknown" in text and said in text


def test_shares_come_from_the_counts_and_the_load_from_the_ceilings():
    metering = metered(counts(evenly((4, 4, 4), (8, 1, 1)), ceilings={"a": 0.86, "b": 0.15, "c": 0.15}))
    traffic = one(unnamed(servers=(4, 4, 4)), metering=metering)
    assert "The measured traffic to its address: 80% from a, 10% from b, 10% from c." in traffic.advice
    assert traffic.guarded.cross_zone == pytest.approx(0.8 * 3 / 7)  # a borrows three servers
    assert traffic.guarded.load == pytest.approx(0.86 * 12 / 7)


def test_the_margin_of_a_ceiling_is_no_shortage_of_servers():
    def advice(clients):
        flows = evenly(clients=clients)
        return " ".join(one(unnamed(), metering=metered(counts(flows, ceilings=dict.fromkeys("abc", 0.6)))).advice)

    assert "Too few servers" not in advice((3, 3, 3)) and "Too few servers are ready in a " in advice((6, 2, 2))


def test_clients_that_are_only_tried_do_not_hide_measured_traffic():
    metering = metered(counts(evenly(clients=(9, 0, 0)), ceilings={"a": 1, "b": 0.03, "c": 0.03}))
    traffic = one(unnamed(), metering=metering, clients="app=web", spread=(0, 1, 0))
    assert (traffic.clients, traffic.routed.clients.ceilings["a"]) == ("measured", 1)


def test_without_the_meter_there_is_no_bill():
    reading = read(app((3, 3, 3)), price=1)
    assert data(reading)["bill"] is None and "GB" not in shown(reading) + shown(reading, "html")


def test_the_page_puts_the_bill_before_the_diagrams_and_keeps_text_as_text():
    odd = "<script>\x1b[2J"
    metering = metered(counts([flow("a", "b", 3), flow(odd, "b", 1)], seconds=60), unknown_zones=[odd])
    reading = read(unnamed(), metering=metering, price=0.02)
    page = shown(reading, "html")
    assert re.findall("<h2>(.*?)<", page) == [
        "By Service",
        "What is not counted",
        "How the figures were made",
        "shop/app",
    ]
    assert "a to b: 75% of all bytes" in page and "Measured today" in page
    assert "<script" not in page and "\x1b" not in shown(reading, "wide")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (amounts.gigabytes(0), "0"),
        (amounts.gigabytes(1), "<0.01"),
        (amounts.gigabytes(-1), "-0.01"),
        (amounts.gigabytes(1234.4e9), "1,234"),
        (amounts.money(1e6, 0.02), "<0.01"),
        (amounts.money(1e9, 0.02, 30), "0.60"),
        (amounts.money(-1e9, 0), "0.00"),
        (amounts.percent(0.001), "<1%"),
        (amounts.duration(0.2), "1 s"),
    ],
)
def test_small_amounts_do_not_read_as_zero(text, expected):
    assert text == expected
