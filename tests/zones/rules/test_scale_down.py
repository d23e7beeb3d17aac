from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.objects import make_pod
from webhook import names
from webhook.zones.rules.scale_down import DELETION_COST, Replica, cost_changes, replica_of

places = st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 3), st.integers(-6, 0)), max_size=24)


def settled(replicas):
    changes = cost_changes(replicas)
    return [each._replace(cost=changes.get(each.name, each.cost)) for each in replicas]


@given(places)
def test_each_pod_goes_from_the_fullest_zone_and_node_and_a_second_pass_writes_nothing(places):
    left = settled([Replica(f"p{n}", zone, f"{zone}{node}", cost) for n, (zone, node, cost) in enumerate(places)])
    left.sort(key=lambda each: -each.cost)
    while left:
        assert cost_changes(left) == {}
        zones = Counter(each.zone for each in left)
        nodes = Counter(each.node for each in left if each.zone == left[-1].zone)
        going = left.pop()
        assert (zones[going.zone], nodes[going.node]) == (max(zones.values()), max(nodes.values()))


def test_a_replacement_on_the_same_node_costs_at_most_one_write():
    replicas = settled([Replica(f"p{n}", "a", f"n{n % 3}", 0) for n in range(9)])
    for gone in replicas:
        after = [each for each in replicas if each != gone] + [gone._replace(name="new", cost=0)]
        assert cost_changes(after) == ({"new": gone.cost} if gone.cost else {})


def test_someone_elses_cost_stays_and_a_protected_pod_still_counts():
    replicas = [Replica("kept", "a", "n", 100, False), Replica("first", "a", "n", -9, False), Replica("p", "a", "n", 0)]
    assert cost_changes(replicas) == {"p": -1}


def test_a_pod_that_stops_asking_loses_its_cost_and_still_counts():
    replicas = [Replica("out", "a", "n", -1, balanced=False), Replica("p", "a", "n", 0)]
    assert cost_changes(replicas) == {"out": 0, "p": -1}


@pytest.mark.parametrize(
    ("annotations", "cost", "ours"),
    [
        ({}, 0, True),
        ({DELETION_COST: "-2", names.OUR_COST: "-2"}, -2, True),
        ({names.OUR_COST: "-2"}, 0, True),
        ({DELETION_COST: "100"}, 100, False),
        ({DELETION_COST: "100", names.OUR_COST: "-2"}, 100, False),
    ],
)
def test_a_cost_is_ours_unless_someone_else_set_it(annotations, cost, ours):
    pod = make_pod(annotations=annotations | {names.SCALE_DOWN: "balanced"}, spec={"nodeName": "n"})
    assert replica_of(pod, "a") == Replica("app", "a", "n", cost, ours, balanced=True)


@pytest.mark.parametrize("annotations", [{}, {names.SCALE_DOWN: "true"}])
def test_only_a_pod_that_asks_is_balanced(annotations):
    assert not replica_of(make_pod(annotations=annotations, spec={"nodeName": "n"}), "a").balanced
