"""The rule of zone routing, against known answers and an exhaustive search."""

import random
from collections import Counter

import pytest

from tests.support.exhaustive import least_crossing
from tests.support.kube_proxy import load_by_walking, shares, spreads_under
from webhook.zones.rules import lending
from webhook.zones.rules.ceilings import UNKNOWN
from webhook.zones.rules.layout import NO_ZONE, Limit, Routes, without_hints

EVEN = 1, 1, 1


def by_zone(counts):
    return dict(zip("abcdefghijkl", counts, strict=False))


def lend(servers, clients, max_load, fewest_servers=1):
    return lending.lend(without_hints(servers), shares(clients), Limit(max_load, fewest_servers))


def result(servers, clients, max_load=1.5, fewest_servers=1):
    layout = lend(servers, clients, max_load, fewest_servers)
    return Routes(layout or without_hints(servers), shares(clients)).outcome()


@pytest.mark.parametrize(
    ("servers", "clients", "cross_zone", "busiest"),
    [
        ((3, 3, 2), EVEN, 0, 4 / 3),
        ((1, 4, 4), EVEN, 1 / 6, 1.5),
        ((5, 12, 13), EVEN, 2 / 21, 10 / 7),
        ((4, 4, 4), (8, 1, 1), 0.8 * 3 / 7, 9.6 / 7),
        ((0, 3, 3), EVEN, 1 / 3, 1),
        ((0, 10, 10), EVEN, 1 / 3, 1),
        ((1, 2, 2), EVEN, 2 / 9, 25 / 18),  # no zone can give up a server, so they share
        ((4, 4, 4), (1, 0, 0), 1 / 2, 1.5),
    ],
)
def test_known_layouts(servers, clients, cross_zone, busiest):
    assert result(by_zone(servers), by_zone(clients)) == pytest.approx((cross_zone, busiest))


@pytest.mark.parametrize(
    ("servers", "width", "mean_crossing"),
    [((3, 3, 3), 6, 1 / 2), ((3, 3, 2), 6, 5 / 9), ((1, 4, 4), 6, 1 / 2), ((1, 1, 1), 2, 1 / 2), ((3, 3), 4, 1 / 4)],
)
def test_with_unknown_clients_each_zone_uses_two_thirds_of_the_servers(servers, width, mean_crossing):
    routes = Routes(lend(by_zone(servers), UNKNOWN, 1.5), UNKNOWN)
    assert {routes.widths[zone] for zone in by_zone(servers)} == {width}
    assert routes.mean_crossing() == pytest.approx(mean_crossing)
    assert routes.outcome().busiest == pytest.approx(sum(servers) / width)


def test_a_zone_uses_a_second_server_unless_one_is_accepted():
    assert result(by_zone((1, 1, 1)), by_zone(EVEN), fewest_servers=2) == pytest.approx((1 / 2, 1))
    assert result(by_zone((1, 1, 1)), by_zone(EVEN), fewest_servers=1) == pytest.approx((0, 1))


@pytest.mark.parametrize(
    ("servers", "clients"),
    [
        ({}, {"a": 1}),
        ({"a": 3}, {"a": 1, "b": 1}),  # nothing to gain
        ({"a": 3, "b": 3}, {NO_ZONE: 1}),
        ({"a": 3, "b": 3, NO_ZONE: 1}, {"a": 1, "b": 1}),
        ({"a": 1, "b": 1}, {"a": 1}),
    ],
)
def test_no_hints(servers, clients):
    assert lend(servers, clients, 1.5) is None


def test_a_hint_names_at_most_eight_zones():
    """The API server refuses more, and the slice with them."""
    clients = by_zone([9, 9] + [1] * 10)
    layout = lend({"a": 1, "b": 1}, clients | {"a": 30}, 1.0001) or {}
    assert all(len(hint) <= 8 for hints in layout.values() for hint in hints)
    assert lend({"a": 1, "b": 1}, by_zone([50, 30] + [1] * 10), 1.12) is None
    assert lend({"a": 1, "b": 1}, by_zone([50, 30] + [2] * 5), 1.12)


def random_case(rng, zones, most_servers):
    servers = by_zone(rng.randint(0, most_servers) for _ in range(zones))
    clients = by_zone(rng.choice([1, 1, rng.randint(0, 10), rng.randint(0, 100)]) for _ in range(zones))
    return servers | {"a": max(1, servers["a"])}, clients | {"b": max(1, clients["b"])}


def test_no_spread_under_the_ceilings_passes_the_limit():
    rng, hinted = random.Random(1), 0
    for _ in range(1200):
        servers, clients = random_case(rng, rng.randint(2, 6), rng.choice([2, 5, 30]))
        clients[NO_ZONE], slack = rng.choice([0, 0, 0, 1, 20]), rng.choice([0, 0, 0.1, 0.4])
        ceilings = {zone: min(1, share + slack * rng.random()) for zone, share in shares(clients).items()}
        ceilings = UNKNOWN if rng.random() < 0.2 else ceilings
        limit = Limit(rng.choice([1.05, 1.2, 1.5, 1.5, 2, 3]), rng.choice([1, 2]))
        if layout := lending.lend(without_hints(servers), ceilings, limit):
            hinted += 1
            hints = [hint for each in layout.values() for hint in each]
            assert {zone: len(each) for zone, each in layout.items() if each} == +Counter(servers)
            assert all(hint and NO_ZONE not in hint for hint in hints)
            assert min(Counter(zone for hint in hints for zone in hint).values()) >= limit.fewest_servers
            for spread in spreads_under(ceilings, [*servers, NO_ZONE, "empty"], rng):
                assert load_by_walking(hints, spread) <= limit.max_load + 1e-9, (servers, ceilings, limit)
    assert hinted > 800


def test_small_layouts_are_within_five_points_of_the_best():
    rng = random.Random(2)
    for _ in range(400):
        zones = rng.choice([2, 3, 3, 4])
        servers, clients = random_case(rng, zones, 2 if zones == 4 else 4)
        max_load = rng.choice([1.1, 1.2, 1.5, 1.5, 2])
        gap = result(servers, clients, max_load).cross_zone - least_crossing(servers, clients, max_load)
        assert -1e-9 <= gap <= 0.05, (servers, clients, max_load)
