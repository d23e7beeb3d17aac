"""What routing takes from a traffic record."""

import json

import pytest

from webhook.zones.rules.ceilings import UNKNOWN
from webhook.zones.rules.clients import Clients
from webhook.zones.rules.measured import Flow, Period, Route, ServiceCounts, TrafficRecord, measured_clients

EVEN = dict.fromkeys("abc", 0.4)
NAMED = Clients({"a": 0.5, "b": 0.5})


@pytest.mark.parametrize(
    ("named", "ceilings", "is_enough", "unknown_zones", "result"),
    [
        (Clients(), EVEN, True, "", EVEN),
        (Clients(), {"a": 0.9}, False, "", UNKNOWN),
        (Clients(), {"a": 0.5}, True, "", UNKNOWN),
        (Clients(), EVEN, True, "c", EVEN | {"c": 1}),
        (Clients(), EVEN, True, "d", EVEN | {"d": 1}),
        (Clients(), EVEN, True, "abc", UNKNOWN),
        (NAMED, EVEN, True, "", {"a": 0.5, "b": 0.5, "c": 0.4}),
        (NAMED, {"c": 0.7}, False, "", {"a": 0.5, "b": 0.5, "c": 0.7}),
        (NAMED, {}, False, "abc", NAMED.ceilings),
    ],
    ids=[
        "measured",
        "too little",
        "a damaged record",
        "a zone with a gap",
        "a new zone with a gap",
        "no meters",
        "names raise and do not hide",
        "names do not hide a little",
        "names stand in for the meters",
    ],
)
def test_the_ceilings(named, ceilings, is_enough, unknown_zones, result):
    assert measured_clients(named, ceilings, is_enough, unknown_zones, {}).ceilings == result


def record():
    flows = [
        Flow(route=Route.SERVICE, client="a", server="b", bytes=3000, connections=1),
        Flow(route=Route.OLD_CONNECTION, client="b", server="a", bytes=1000, connections=0),
        Flow(route=Route.DIRECT, client="c", server="a", bytes=9000, connections=1),
    ]
    counts = ServiceCounts(uid="1", periods=[Period(seconds=10, flows=flows)], known_until=200, ceilings=EVEN)
    return TrafficRecord(written_at=100, expires_at=150, nodes=3, services={"app": counts})


def test_the_shares_are_of_the_bytes_through_the_service():
    clients = record().clients_of("app", "1", Clients(), 120)
    assert clients.are_measured and clients.ceilings == EVEN
    assert clients.rates == {"a": 300, "b": 100} and clients.measured_shares == {"a": 0.75, "b": 0.25}


@pytest.mark.parametrize(("name", "uid", "now"), [("other", "1", 120), ("app", "2", 120), ("app", "1", 151)])
def test_another_service_or_an_expired_record_tells_nothing(name, uid, now):
    assert record().clients_of(name, uid, Clients(), now) == Clients()


def test_version_1_opens_whole_and_is_written_the_same():
    period = {"seconds": 10.0, "flows": [["old-connection", "a", "b", 3000, 1]]}
    counts = {"uid": "1", "isRouted": True, "periods": [period], "earlierPeriods": [period], "knownUntil": 200.0}
    counts |= {"peaks": [{"until": 300.0, "shares": EVEN}], "ceilings": EVEN}
    stored = {"version": 1, "writtenAt": 100.0, "expiresAt": 150.0, "nodes": 3, "unknownZones": ["a"]}
    stored |= {"gaps": [{"cause": "no-meter", "zone": "a", "nodes": 1, "lastSeen": 90.0}], "services": {"app": counts}}
    opened = TrafficRecord.model_validate(stored)
    assert opened.services["app"].flows[0].bytes == 3000 and json.loads(opened.as_json()) == stored
