import itertools
import random

import pytest

from tests.support.kube_proxy import shares
from webhook.zones.rules.clients import Clients
from webhook.zones.rules.fallback import Timers, Want, Zone, ZoneFitness, plan_zone
from webhook.zones.rules.guarded_fallback import GuardPlan, Situation, plan_guard, unfit_zones
from webhook.zones.rules.layout import Limit

LETTERS = {ZoneFitness.FIT: "P", ZoneFitness.RECOVERED: "R", ZoneFitness.UNFIT: "U", ZoneFitness.HELD: "H"}


def situation(servers, clients=(1, 1, 1), in_fallback="", fewest=1, max_load=1.5):
    """A count past the last zone is of those without a zone."""
    zones = "abcdef"[: min(len(servers), len(clients or servers))]
    servers, clients = (each and dict(zip([*zones, ""], each, strict=False)) for each in (servers, clients))
    return Situation(
        set(zones), set(in_fallback), servers, clients and Clients(shares(clients)), Limit(max_load, fewest)
    )


def unknown(servers, **settings):
    return situation(servers, **settings)._replace(clients=Clients())


@pytest.mark.parametrize(
    ("given", "want"),
    [
        (situation((3, 3, 2)), ""),
        (unknown((3, 3, 3)), "abc"),
        (unknown((3, 3, 3), max_load=3), ""),
        (situation((1, 1, 1)), ""),
        (situation((1, 4, 4)), "a"),
        (situation((5, 12, 13)), "a"),
        (situation((0, 3, 3)), "a"),
        (situation((0, 0, 0)), "abc"),
        (situation((2, 3, 4)), ""),  # exactly at the limit
        (situation((1, 4, 4), max_load=3), ""),
        (situation((4, 4, 4), (8, 1, 1)), "a"),
        (situation((1, 4, 4), (0, 1, 1)), ""),
        (situation((1, 3, 8)), "ab"),  # b has 1.33 of its own, and 0.33 from a
        (situation((1, 4, 4), (1, 1, 1, 9)), ""),  # clients without a zone call every server
        (situation((2, 2, 2, 4)), "abc"),  # servers without the label take no pinned traffic
        (situation((1, 1, 1), fewest=2), "abc"),
        (situation((1, 2, 2), max_load=9, fewest=2), "a"),
        (situation((2, 2, 2), fewest=2), ""),
        (situation((1, 4, 4), None), ""),
        (situation((1, 4, 4), None, fewest=2), "a"),
        (situation((2, 3, 4), in_fallback="a"), "a"),  # no room
        (situation((2, 3, 3), in_fallback="a"), ""),
        (situation((2, 2, 2), in_fallback="abc", max_load=1), ""),
    ],
)
def test_which_zones_fall_back(given, want):
    assert "".join(sorted(unfit_zones(given))) == want


@pytest.mark.parametrize(
    ("given", "zone", "words"),
    [
        (situation((0, 3, 3)), "a", "a has no ready endpoint"),
        (situation((0, 3, 3, 2)), "a", "no ready endpoint (ready pods without the zone label: 2)"),
        (situation((1, 1, 1), fewest=2), "b", "b has only one ready endpoint, and its clients need a second"),
        (situation((1, 3, 8)), "a", "33% of the clients and 1 of 12 ready endpoints. Each would get 4.00 times"),
        (situation((1, 3, 8)), "b", "also serve clients from a. Each would get 1.67 times an even share, over"),
        (situation((3, 5, 5), in_fallback="a"), "a", "1.44 times an even share, too close to the limit of 1.5"),
        (unknown((3, 3, 3)), "a", "clients are unknown (name them with podwright.dev/clients), so all may be in a"),
        (unknown((3, 3, 3))._replace(is_external=True), "a", "unknown (it takes traffic from outside the cluster)"),
    ],
)
def test_the_cause(given, zone, words):
    assert words in unfit_zones(given)[zone]


def follow(moments):
    """Each plan, with the zones in fallback as the plan before left them."""
    plan = GuardPlan()
    for now, given in moments:
        in_fallback = {zone for zone, verdict in plan.verdicts.items() if not verdict.pins} or given.in_fallback
        plan = plan_guard(given._replace(in_fallback=in_fallback), plan, now)
        yield plan


EVEN, LOW_A = situation((4, 4, 4)), situation((1, 4, 4))


@pytest.mark.parametrize(
    ("moments", "want"),
    [
        ({0: LOW_A, 1: EVEN, 10: EVEN, 11: EVEN, 12: EVEN}, "UPP HPP HPP RPP PPP"),
        ({0: LOW_A, 1: EVEN, 9: LOW_A, 10: EVEN, 19: EVEN, 20: EVEN}, "UPP HPP UPP HPP HPP RPP"),
        ({0: situation((0, 0, 0)), 1: EVEN, 11: EVEN}, "UUU HHH RRR"),
        ({0: LOW_A, 1: situation((4, 3, 5)), 10: situation((4, 3, 5))}, "UPP HUP HHP"),
        ({0: LOW_A, 1: situation((4, 4, 4), None), 99: situation((4, 4, 4), None), 100: EVEN}, "UPP HPP HPP HPP"),
    ],
    ids=[
        "a fallback ends after ten steady seconds",
        "which a relapse starts again",
        "zones that fit only together are pinned together",
        "a zone that is held still loads the others",
        "nothing is pinned until the clients are counted",
    ],
)
def test_histories(moments, want):
    plans = follow(moments.items())
    assert " ".join("".join(LETTERS[plan.verdicts[zone]] for zone in "abc") for plan in plans) == want


def test_a_held_zone_keeps_its_cause_and_says_when_to_look_again():
    unfit, held = follow([(0, LOW_A), (1, EVEN)])
    assert (held.causes, held.look_again_after, unfit.look_again_after) == (unfit.causes, 10, None)


@pytest.mark.parametrize(
    ("pinned", "want"),
    [(None, "PAAP-"), (True, "PAAPP"), (False, "AAAPA")],
)
def test_a_zone_follows_its_verdict(pinned, want):
    letters = {Want.NO_SERVICE: "-", Want.PINNED: "P", Want.ALL_ZONES: "A"}
    zones = (Zone(pinned=pinned, ready_here=True, ready_anywhere=True, verdict=each) for each in ZoneFitness)
    assert "".join(letters[plan_zone(zone, Timers(), 0, 600, pytest.fail).want] for zone in zones) == want


@pytest.mark.parametrize(("verdict", "warns"), [(ZoneFitness.UNFIT, True), (ZoneFitness.HELD, False)])
def test_a_zone_that_starts_in_fallback_warns_only_if_it_stays_unfit(verdict, warns):
    zone = Zone(pinned=False, ready_here=True, ready_anywhere=True, verdict=verdict)
    first = plan_zone(zone, Timers(), 0, 600, pytest.fail)
    assert (first.warn, plan_zone(zone, first.timers, 10, 600, pytest.fail).warn) == (False, warns)


def random_situation(rng, zones):
    servers = [rng.randint(0, 6) for _ in range(zones)] + [rng.choice((0, 0, 2))]
    clients = [rng.randint(1, 9) for _ in range(zones)] + [rng.choice((0, 0, 1))]
    by_zone = [dict(zip([*"abcde"[:zones], ""], each, strict=True)) for each in (servers, clients)]
    limit = Limit(rng.choice((1, 1.2, 1.5, 2)), rng.choice((1, 2)))
    return Situation(set("abcde"[:zones]), set(), by_zone[0], Clients(shares(by_zone[1])), limit)


def is_safe(given, pinned):
    """Worked out apart from the product's arithmetic."""
    if any(given.servers[zone] < given.limit.fewest_servers for zone in pinned):
        return False
    share = given.clients.ceilings
    spread = sum(share[zone] for zone in share if zone not in pinned)
    own = (share[zone] / given.servers[zone] * sum(given.servers.values()) for zone in pinned)
    return max(own, default=0) + spread <= given.limit.max_load + 1e-9


@pytest.mark.parametrize("seed", range(4))
def test_it_pins_every_zone_that_any_safe_choice_pins(seed):
    rng = random.Random(seed)
    for _ in range(250):
        given = random_situation(rng, rng.randint(1, 5))
        pinned = given.zones - unfit_zones(given).keys()
        choices = (set(each) for size in range(6) for each in itertools.combinations(given.zones, size))
        assert is_safe(given, pinned) and all(each <= pinned for each in choices if is_safe(given, each)), given


@pytest.mark.parametrize("seed", range(4))
def test_every_step_of_a_history_is_safe_and_it_comes_to_rest(seed):
    rng = random.Random(seed)
    for _ in range(60):
        zones, moments, now = rng.randint(2, 5), [], 0
        for _ in range(6):
            moments.append((now := now + rng.choice((1, 4, 11)), random_situation(rng, zones)))
        moments += [(now + 11 * step, moments[-1][1]) for step in range(1, 7)]
        plans = list(follow(moments))
        for (_, given), plan in zip(moments, plans, strict=True):
            assert is_safe(given, {zone for zone, verdict in plan.verdicts.items() if verdict.pins}), moments
        assert plans[-1] == plans[-2] and set(plans[-1].verdicts.values()) <= {ZoneFitness.FIT, ZoneFitness.UNFIT}, (
            moments
        )


def test_a_share_near_the_threshold_does_not_flap():
    moments = [(60 * step, situation((4, 4, 4), (51 - 2 * (step % 2), 25, 25))) for step in range(20)]
    assert not unfit_zones(moments[1][1])
    assert {plan.verdicts["a"] for plan in follow(moments)} == {ZoneFitness.UNFIT}
