import pytest

from webhook.zones.meter.coverage import Answer, Coverage, Use
from webhook.zones.meter.stores import KnownNode
from webhook.zones.rules.measured import GapCause, TrafficRecord

WHOLE, ONLY_PEAKS, SKIPPED = Use(True, True), Use(False, True), Use(False, False)


class Rounds:
    """A node's name begins with its zone."""

    def __init__(self, nodes="a1 b1 c1", earlier=None, warm=True):
        self.nodes = {name: KnownNode(name[0], True, ()) for name in nodes.split()}
        self.now, self.coverage = 0, Coverage(3600, 300, earlier, 0)
        if warm:
            assert self.run() == [WHOLE]

    def run(self, times=1, silent="", **answers):
        kinds = []
        for _ in range(times):
            self.now += 10
            given = {name: Answer(True) for name in self.nodes if name not in silent.split()} | answers
            kinds.append(self.coverage.end_round(self.nodes, given, self.now))
        return kinds

    @property
    def gaps(self):
        return [(each.cause, each.zone, each.nodes) for each in self.coverage.gaps]


def test_a_meter_that_restarts_costs_the_totals_its_rounds_but_does_not_stop_the_ceilings():
    rounds = Rounds()
    assert rounds.run(3, silent="a1") + rounds.run(a1=Answer(False)) + rounds.run() == [ONLY_PEAKS] * 4 + [WHOLE]
    assert not rounds.gaps and not rounds.coverage.unknown_zones


def test_a_silent_meter_makes_its_zone_unknown_until_five_minutes_after_it_is_back():
    rounds = Rounds()
    assert rounds.run(4, silent="a1")[-1] == WHOLE
    assert rounds.coverage.unknown_zones == ["a"] and rounds.gaps == [(GapCause.NO_METER, "a", 1)]
    assert rounds.run(29)[-1] == WHOLE and rounds.coverage.unknown_zones == ["a"]
    assert rounds.run() and not rounds.coverage.unknown_zones and rounds.gaps
    assert rounds.run(330) and not rounds.gaps


def test_one_silent_node_of_many_spoils_no_round_but_is_a_gap():
    rounds = Rounds(" ".join(f"a{at}" for at in range(20)) + " b1")
    assert rounds.run(4, silent="a1") == [WHOLE] * 4 and rounds.coverage.unknown_zones == ["a"]


@pytest.mark.parametrize(
    "answers", [{"silent": "a1 b1 c1"}, dict.fromkeys(["a1", "b1", "c1"], Answer(True, GapCause.BYPASSED))]
)
def test_when_nothing_is_seen_no_round_counts_as_zero_traffic(answers):
    rounds = Rounds()
    assert not any(each.totals for each in rounds.run(20, **answers)) and rounds.coverage.unknown_zones == [
        "a",
        "b",
        "c",
    ]


@pytest.mark.parametrize(
    ("gap", "unknown"),
    [(GapCause.BYPASSED, ["a"]), (GapCause.TOO_MANY_SERVICE_PAIRS, ["a"]), (GapCause.TOO_MANY_DIRECT_DIALS, [])],
)
def test_what_a_meter_missed_is_noted_and_a_scan_undoes_no_routing(gap, unknown):
    rounds = Rounds()
    rounds.run(a1=Answer(True, gap))
    assert rounds.gaps == [(gap, "a", 1)] and rounds.coverage.unknown_zones == unknown


def test_nodes_that_join_fail_and_leave_are_no_gap():
    rounds = Rounds()
    rounds.nodes |= {"a2": KnownNode("a", True, ()), "b2": KnownNode("b", False, ())}
    assert set(
        rounds.run(9, silent="a2 b2") + rounds.run(silent="b2", a2=Answer(False)) + rounds.run(50, silent="b2")
    ) == {WHOLE}
    rounds.run(2, silent="a2 b2")
    del rounds.nodes["a2"]
    assert rounds.run(10, silent="b2")[-1] == WHOLE and not rounds.gaps


def test_a_new_node_that_gets_no_meter_is_a_gap():
    rounds = Rounds()
    rounds.nodes["a2"] = KnownNode("a", True, ())
    rounds.run(11, silent="a2")
    assert rounds.coverage.unknown_zones == ["a"]


def test_meters_that_take_turns_to_fail_cannot_stop_the_measuring():
    rounds = Rounds()
    kinds = [kind for _ in range(10) for silent in ("a1", "b1") for kind in rounds.run(silent=silent)]
    assert kinds[-1] == WHOLE


@pytest.mark.parametrize(("is_first_leader", "patience"), [(True, 10), (False, 4)])
def test_a_new_leader_waits_for_the_meters_and_keeps_the_unknown_zones(is_first_leader, patience):
    earlier = None if is_first_leader else TrafficRecord(written_at=0, expires_at=9, nodes=3, unknown_zones=["c"])
    rounds = Rounds(earlier=earlier, warm=False)
    assert set(rounds.run(patience, silent="a1")) == {SKIPPED}
    assert rounds.coverage.unknown_zones == ([] if is_first_leader else ["c"])
    assert rounds.run(silent="a1") == [WHOLE] and "a" in rounds.coverage.unknown_zones


def test_a_node_that_has_died_leaves_its_zone_known_again_at_once():
    rounds = Rounds("a1 a2 b1")
    rounds.run(5, silent="a2")
    assert rounds.coverage.unknown_zones == ["a"]
    rounds.nodes["a2"] = KnownNode("a", False, ())
    assert rounds.run(silent="a2") == [WHOLE] and not rounds.coverage.unknown_zones


def test_meters_that_come_back_one_by_one_from_an_outage_raise_no_ceiling():
    rounds = Rounds()
    rounds.run(9, silent="a1 b1 c1")
    assert not any(each.peaks for each in rounds.run(2, silent="b1 c1") + rounds.run(c1=Answer(False)))
    assert rounds.run() == [WHOLE]
