"""Ceilings from measured traffic."""

import random
from collections import Counter

import pytest

from webhook.zones.rules.peaks import Peaks, Traffic

HOUR, ROUND, ZONES = 3600, 10, "abc"
EVEN = dict.fromkeys(ZONES, 1000)


class Clock:
    def __init__(self):
        self.peaks, self.now = Peaks(HOUR), 1_000_000

    def run(self, connections=None, sizes=None, seconds=ROUND, direct=None):
        """Gives the ceilings. `sizes` are in connections' worth of bytes."""
        for _ in range(seconds // ROUND):
            self.now += ROUND
            self.peaks.expire(self.now)
            everything = Counter(connections) + Counter(direct) if direct else {}
            self.peaks.add(Traffic(connections or {}, sizes or {}, everything, {}), ZONES, self.now)
        return self.peaks.ceilings

    @property
    def is_known(self):
        return self.peaks.is_known(self.now)


@pytest.mark.parametrize(
    ("connections", "sizes", "ceilings"),
    [
        (EVEN, {}, {"a": 0.37, "b": 0.37, "c": 0.37}),
        ({}, EVEN, {"a": 0.37, "b": 0.37, "c": 0.37}),
        ({"a": 200, "b": 100, "c": 100}, {}, {"a": 0.58, "b": 0.32, "c": 0.32}),
        ({"a": 1000}, {}, {"a": 1, "b": 0.03, "c": 0.03}),
        (EVEN, {"b": 9000, "c": 1000}, {"a": 0.37, "b": 0.93, "c": 0.37}),
    ],
    ids=["connections", "long connections", "a small sample", "one zone", "the higher of both"],
)
def test_a_ceiling_is_the_share_with_a_margin(connections, sizes, ceilings):
    clock = Clock()
    assert clock.run(connections, sizes) == pytest.approx(ceilings, abs=0.011) and clock.is_known


def test_too_little_traffic_leaves_the_clients_unknown():
    clock = Clock()
    clock.run({"a": 1}, seconds=3 * HOUR)
    assert not clock.is_known
    assert clock.peaks.ceilings == {"a": 0.9}  # which named clients may not go below
    assert clock.run(seconds=HOUR + ROUND) == {}


def test_quiet_rounds_add_up_to_a_sample():
    clock = Clock()
    clock.run(dict.fromkeys(ZONES, 2), seconds=660)
    assert not clock.is_known
    assert clock.run(dict.fromkeys(ZONES, 2)) == dict.fromkeys(ZONES, 0.41) and clock.is_known


def test_the_clients_are_unknown_again_once_the_traffic_has_stopped():
    clock = Clock()
    clock.run(EVEN)
    assert clock.run(seconds=HOUR - ROUND) and clock.is_known
    assert clock.run(seconds=2 * ROUND) == {} and not clock.is_known


@pytest.mark.parametrize(("rate", "rounds"), [(3000, 1), (30, 1), (10, 2), (3, 6)])
def test_a_ceiling_rises_at_once_even_on_a_quiet_service(rate, rounds):
    clock = Clock()
    clock.run(EVEN)
    assert clock.run({"a": rate}, seconds=rounds * ROUND)["a"] == 1


def test_it_falls_only_when_the_peak_has_left_the_window():
    clock = Clock()
    clock.run({"a": 3000})
    assert clock.run(EVEN, seconds=HOUR - ROUND)["a"] == 1
    assert clock.run(EVEN, seconds=HOUR // 4 + 2 * ROUND) == dict.fromkeys(ZONES, 0.37)


def test_direct_dials_raise_a_ceiling_but_do_not_make_the_clients_known():
    clock = Clock()
    assert clock.run(direct={"a": 1000}) == {} and not clock.is_known
    assert clock.run(EVEN, direct={"a": 7000})["a"] == pytest.approx(0.83, abs=0.011)


def test_a_service_near_the_threshold_stays_known():
    clock = Clock()
    clock.run(EVEN)
    for at in range(6 * HOUR // ROUND):
        clock.run({ZONES[at % 3]: 1})  # 360 connections an hour
        assert clock.is_known


@pytest.mark.parametrize("rate", [5, 50, 500])
def test_chance_alone_hardly_moves_the_ceilings(rate):
    rng, clock, seen = random.Random(rate), Clock(), []
    for _ in range(3 * HOUR // ROUND):
        ceilings = clock.run(Counter(rng.choices(ZONES, k=rate)))
        if clock.is_known and ceilings not in seen[-1:]:
            seen.append(ceilings)
    assert 1 <= len(seen) <= 6 and max(seen[-1].values()) <= 0.5


def test_no_full_sample_of_the_last_window_is_above_its_ceiling():
    rng, clock, history = random.Random(1), Clock(), []
    weights = [1, 1, 1]
    for _ in range(1500):
        if rng.random() < 0.004:
            weights = [rng.random() ** 3 for _ in ZONES]
        counts = Counter(rng.choices(ZONES, weights, k=400))
        ceilings, history = clock.run(counts), [*history[1 - HOUR // ROUND :], counts]
        assert all(max(each[zone] for each in history) / 400 <= ceilings[zone] for zone in ZONES)
