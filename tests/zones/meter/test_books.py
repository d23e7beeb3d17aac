"""The totals, and when and how they are stored."""

import pytest

from webhook.kube.queue import Key
from webhook.zones.meter.books import FEW_RECORDS, Books
from webhook.zones.meter.coverage import Answer
from webhook.zones.meter.directory import Destination
from webhook.zones.meter.stores import KnownNode, KnownService
from webhook.zones.rules.measured import Route, TrafficRecord

APP = Key("shop", "app")
NODES = {zone: KnownNode(zone, True, ()) for zone in "abc"}
EVEN = {(Route.SERVICE, zone, "a"): (1000, 1000) for zone in "abc"}


class Leader:
    def __init__(self, stored=None, now=1_000_000):
        self.now, self.stored, self.writes = now, dict(stored or {}), 0
        self.books = Books(3600, self.stored, "own", now)

    def run(self, rounds=1, flows=EVEN, keys=(APP,), uid="1", is_routed=False, meters="abc"):
        for _ in range(rounds):
            self.now += 10
            service = KnownService(uid, (), (), False, False)
            counted = {key: (Destination(key, service, is_routed=is_routed), flows) for key in keys}
            self.books.end_round(counted, NODES, dict.fromkeys(meters, Answer(True)), 10, self.now)
            for namespace, record in self.books.due_records(self.now):
                self.stored[namespace] = TrafficRecord.model_validate_json(record.as_json())
                self.writes += 1
        return self.stored["shop"].services.get("app") if "shop" in self.stored else None

    @property
    def measured(self):
        return self.books.measured(self.now)[APP]


def test_the_totals_cover_between_half_a_window_and_a_whole_one():
    leader = Leader()
    leader.run(200)
    for _ in range(10):
        counts = leader.run(50)
        assert 1800 <= counts.seconds <= 3600 and sum(each.bytes for each in counts.flows) == 300 * counts.seconds


@pytest.mark.parametrize("meters", ["abc", ""])
def test_the_first_figures_come_at_once_and_then_every_five_minutes(meters):
    leader = Leader()
    assert leader.run().seconds == 10 and leader.run(2).seconds == 30
    leader.run(100, meters=meters)
    leader.writes = 0
    leader.run(120, meters=meters)
    assert leader.writes == 4


def test_a_rise_is_stored_at_once_and_the_next_leader_goes_on_from_it():
    leader = Leader()
    leader.run(100)
    counts = leader.run(flows={(Route.SERVICE, "a", "a"): (1000, 1000)})
    successor = Leader(leader.stored, leader.now + 20)
    assert counts.ceilings["a"] == 1 and successor.measured == leader.measured
    assert successor.run().seconds == counts.seconds + 10 and successor.measured.ceilings["a"] == 1


@pytest.mark.parametrize(("namespace", "unknown"), [("own", ["a"]), ("tenant", [])])
def test_only_our_own_record_tells_the_next_leader_of_gaps(namespace, unknown):
    record = TrafficRecord(written_at=1, expires_at=9, nodes=3, unknown_zones=["a"])
    assert Leader({namespace: record}, 5).books.coverage.unknown_zones == unknown


def test_a_leader_after_a_long_outage_trusts_nothing():
    leader = Leader()
    leader.run(10)
    assert Leader(leader.stored, leader.now + 1000).books.measured(leader.now + 1000) == {}


def test_new_routing_restarts_the_totals_but_not_the_rates():
    leader = Leader()
    leader.run(100)
    leader.run(is_routed=True)
    assert leader.measured.rates == dict.fromkeys("abc", 100) and leader.measured.is_enough
    assert leader.run(is_routed=True).seconds == 10


def test_a_service_that_is_made_again_starts_from_nothing():
    leader = Leader()
    leader.run(100)
    assert leader.run(flows={}, uid="2").seconds == 10 and not leader.measured.is_enough


def test_a_time_without_meters_does_not_water_down_the_totals_and_old_totals_go():
    leader = Leader()
    leader.run(10)
    assert leader.run(100, flows={}, meters="").seconds == 100
    assert leader.run(300, flows={}, meters="").seconds == 0


def test_meters_that_start_one_by_one_leave_no_high_ceiling():
    leader = Leader()
    leader.run(15, flows={(Route.SERVICE, "a", "a"): (1000, 1000)}, meters="a")
    assert leader.measured.ceilings["a"] == 1
    leader.run()
    assert leader.measured.ceilings == dict.fromkeys("abc", 0.37)


def test_a_namespace_that_loses_its_services_gets_one_empty_record():
    leader = Leader()
    leader.run()
    assert leader.run(100, keys=()) is None and leader.writes == 2


def test_many_namespaces_take_turns_to_be_written():
    leader, keys = Leader(), [Key(str(at), "app") for at in range(3 * FEW_RECORDS)]
    leader.run(keys=keys)
    assert len(leader.stored) == FEW_RECORDS
    leader.run(2, keys=keys)
    assert len(leader.stored) == len(keys)


def test_a_record_always_fits_into_etcd():
    zones = [f"northamerica-northeast1-{each}" for each in "abc"]
    flows = {(route, client, server): (10**14, 10**9) for route in Route for client in zones for server in zones}
    leader = Leader()
    leader.run(keys=[Key("shop", f"{at:063}") for at in range(400)], flows=flows)
    assert 100 < len(leader.stored["shop"].services) < 400 and len(leader.stored["shop"].as_json()) < 1_200_000
