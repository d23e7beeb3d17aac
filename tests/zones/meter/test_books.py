"""The totals, and when and how they are stored."""

import pytest

from webhook.kube.queue import Key
from webhook.zones.meter.books import FEW_RECORDS, Books
from webhook.zones.meter.coverage import Answer
from webhook.zones.meter.directory import Destination
from webhook.zones.meter.rounds import Counted
from webhook.zones.meter.stores import KnownNode, KnownService
from webhook.zones.rules.measured import Route, TrafficRecord
from webhook.zones.rules.slices import Server

APP = Key("shop", "app")
NODES = {zone: KnownNode(zone, True, ()) for zone in "abc"}
SERVERS = {str(at): Server(str(at)) for at in range(9)}
EVEN = {(Route.SERVICE, zone, "a"): (1000, 1000) for zone in "abc"}


class Leader:
    def __init__(self, stored=None, now=1_000_000):
        self.now, self.stored, self.writes = now, dict(stored or {}), 0
        self.books = Books(3600, self.stored, "own", now)

    def run(self, rounds=1, flows=EVEN, keys=(APP,), uid="1", is_routed=False, meters="abc", assumed=None):
        for _ in range(rounds):
            self.now += 10
            service = KnownService(uid, (), (), False, False)
            destinations = {key: Destination(key, service, SERVERS, is_routed=is_routed) for key in keys}
            counted = Counted(dict.fromkeys(meters, Answer(True)), dict.fromkeys(keys, flows), {APP: assumed or {}})
            self.books.end_round(destinations, NODES, counted, 10, self.now)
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


def test_what_a_missing_meter_sent_last_steadies_the_ceilings_and_stays_out_of_the_totals():
    leader, from_a = Leader(), {(Route.SERVICE, "a", "a"): (1000, 1000)}
    before = leader.run()
    leader.run(flows={key: each for key, each in EVEN.items() if key not in from_a}, meters="bc", assumed=from_a)
    assert leader.measured.ceilings == before.ceilings and leader.measured.rates == dict.fromkeys("abc", 100)
    leader.run(flows={(Route.SERVICE, "b", "a"): (9000, 9000)}, meters="bc", assumed=from_a)
    assert leader.measured.ceilings["b"] > 0.9


@pytest.mark.parametrize(("direct", "raises"), [((900_000, 9), False), ((90_000_000, 9), True), ((1000, 500), True)])
def test_clients_that_dial_pods_raise_a_ceiling_but_scrapes_do_not(direct, raises):
    leader, quiet = Leader(), dict.fromkeys(EVEN, (1000, 3))
    leader.run()
    leader.run(300, flows=quiet | {(Route.DIRECT, "a", "b"): direct})
    assert (leader.measured.ceilings["a"] > 0.5) == raises


def test_the_guesses_for_quiet_services_cause_no_writes():
    leader = Leader()
    leader.run(100, flows={})
    leader.writes = 0
    leader.run(300, flows={(Route.SERVICE, "a", "a"): (100, 1)})
    assert leader.measured.ceilings and leader.writes == 10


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
    leader.run(keys=[Key("shop", f"{at:063}") for at in range(1000)], flows=flows)
    assert 200 < len(leader.stored["shop"].services) < 1000 and len(leader.stored["shop"].as_json()) < 1_300_000
