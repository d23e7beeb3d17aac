"""Which Services get a part of `zones.maxSlices`."""

import random
from collections import Counter

import pytest

from tests.support.slice_writes import make_slice, pods
from webhook.zones.routing.reconciler import Budget
from webhook.zones.rules.budget import Claim, claim_of, share_out
from webhook.zones.rules.clients import Clients
from webhook.zones.rules.service import RoutedService
from webhook.zones.rules.settings import Settings
from webhook.zones.rules.slices import read_slice


def claim(saving=1, slices=1, routed=False, overload=False, measured=False):
    return Claim(slices, routed, overload, saving, measured)


def saves(size, **rest):
    return claim(size, measured=True, **rest)


@pytest.mark.parametrize(
    ("claims", "slices", "granted"),
    [
        ({"x1": claim(1), "x2": claim(3), "x3": claim(2)}, 2, "x2 x3"),
        ({"x1": claim(9), "x2": claim(8), "y1": claim(1)}, 2, "x1 y1"),
        ({"x1": claim(9), "x2": claim(0, overload=True)}, 1, "x2"),
        ({"x1": claim(1.1), "x2": claim(1, routed=True)}, 1, "x2"),
        ({"x1": claim(2), "x2": claim(1, routed=True)}, 1, "x1"),
        ({"x1": claim(99, slices=3), "x2": claim(1)}, 2, "x2"),
        ({"x1": claim(1), "x2": claim(1), "y1": claim(0)}, 2, "x1 x2"),
        ({"x1": claim(1)}, 0, ""),
        ({"x1": saves(9), "x2": saves(8), "y1": saves(1)}, 2, "x1 x2"),
        ({"x1": saves(1), "y1": claim(99), "z1": saves(0)}, 2, "x1 y1"),
        ({"x1": saves(9), "y1": claim(0, overload=True)}, 1, "y1"),
        ({"x1": saves(1.1), "y1": saves(1, routed=True)}, 1, "y1"),
    ],
    ids=[
        "gain",
        "fair",
        "overload first",
        "no flapping",
        "a clear gain",
        "too large",
        "no gain comes last",
        "none",
        "most bytes",
        "measured first",
        "overload before bytes",
        "no flapping by bytes",
    ],
)
def test_who_is_served(claims, slices, granted):
    chosen = share_out({tuple(name): each for name, each in claims.items()}, slices)
    assert " ".join(sorted(map("".join, chosen))) == granted


def test_the_limit_holds_and_a_crowded_namespace_starves_no_other():
    rng = random.Random(1)
    for _ in range(100):
        sizes, slices = {"crowded": 300, "x": rng.randint(1, 9), "y": rng.randint(1, 40)}, rng.randint(30, 90)
        claims = {
            (name, str(at)): claim(rng.random() + 9 * (name == "crowded"))
            for name in sizes
            for at in range(sizes[name])
        }
        held = Counter(namespace for namespace, _ in share_out(claims, slices))
        assert held.total() == slices and all(held[name] >= min(sizes[name], slices // 3) for name in sizes)


def test_a_claim_tells_what_routing_would_save_or_prevent():
    def of(servers, rates=None, **settings):
        slices = [read_slice(make_slice(pods(*servers)))]
        return claim_of(RoutedService(Settings(**settings), slices, Clients(rates=rates), 1.5))

    assert of((3, 3, 3)) == (1, False, False, pytest.approx(9 / 6), False)
    assert of((3, 3, 3), rates={"a": 600}) == (1, False, False, pytest.approx(100), True)
    assert of((3, 3, 3), prefers_close=True) == (1, False, True, 0, False)
    assert of((3, 3, 3), rates={}, prefers_close=True) == (1, False, False, 0, False)  # the meter finds it idle


def test_a_new_leader_gives_out_nothing_that_its_predecessor_gave_out():
    budget, old, new = Budget(1), ("x", "old"), ("x", "new")
    budget.reserve({old: 1})
    assert budget.claim(new, claim()) is None
    assert budget.decide() == {new} and budget.claim(new, claim()) is False
    budget.release(old)
    assert budget.decide() == {new} and budget.claim(new, claim()) is True
