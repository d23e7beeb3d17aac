"""The election's logic, on a clock of our own. tests/service and tests/e2e run it on a real Lease."""

import pytest

from webhook.kube.client.errors import ClusterError, Conflict
from webhook.kube.election import DURATION, PAUSE, RENEW_DEADLINE, Election


class World:
    def __init__(self):
        self.now, self.version, self.spec, self.fault = 0, 0, {}, None
        self.a, self.b = (Election(self, name, lambda: self.now) for name in "ab")

    def read(self):
        if self.fault:
            raise self.fault
        return self.version, dict(self.spec)

    def write(self, version, change):
        if version != self.version:
            raise Conflict({})
        self.version, self.spec = version + 1, self.spec | change

    def leaders_after(self, seconds, *campaigning):
        for _ in range(seconds):
            self.now += 1
            for replica in campaigning:
                replica.try_to_hold()
            assert not (self.a.seconds_left() and self.b.seconds_left())
        return self.a.seconds_left() > 0, self.b.seconds_left() > 0


def test_a_leader_stays_while_it_renews_and_stops_before_another_takes_over():
    world = World()
    assert world.leaders_after(100, world.a, world.b) == (True, False)
    assert world.leaders_after(RENEW_DEADLINE, world.b) == (False, False)
    assert world.leaders_after(DURATION - RENEW_DEADLINE, world.b) == (False, True)
    assert world.leaders_after(100, world.a, world.b) == (False, True)
    assert world.spec["leaseTransitions"] == 1


@pytest.mark.parametrize("fault", [OSError("the token file is gone"), ClusterError("down"), KeyError("odd")])
def test_any_failure_to_renew_ends_the_lead_until_it_passes(fault):
    world = World()
    world.leaders_after(1, world.a)
    world.fault = fault
    assert world.leaders_after(PAUSE, world.a) == (True, False)
    assert world.leaders_after(RENEW_DEADLINE, world.a) == (False, False)
    world.fault = None
    assert world.leaders_after(1, world.a) == (True, False)


def test_resigning_hands_over_at_once_and_only_the_holder_can():
    world = World()
    world.leaders_after(1, world.a)
    world.b.resign()
    assert world.leaders_after(1, world.b) == (True, False)
    world.a.resign()
    assert world.leaders_after(1, world.b) == (False, True)


def test_of_two_that_read_the_same_version_one_wins():
    world = World()
    stale = world.read()
    world.a.try_to_hold()
    world.read = lambda: stale
    assert world.leaders_after(1, world.b) == (True, False)
