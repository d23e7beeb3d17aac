"""The bounds on requests to the API server during a review."""

import asyncio
from types import SimpleNamespace

import pytest

from webhook.kube.client.errors import ClusterError
from webhook.server import lookup
from webhook.server.lookup import OPTIONAL_SECONDS, PER_SECOND, Lookup, Lookups


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=100, monotonic=lambda: clock.now)
    monkeypatch.setattr(lookup, "time", clock)
    return clock


def timeouts_given(lookups, count, deadline, optional=False):
    """None for each look-up that was not made."""

    async def run_all():
        return [await lookups.run(Lookup("nodes", lambda timeout: timeout, optional), deadline) for _ in range(count)]

    return asyncio.run(run_all())


@pytest.mark.parametrize(("optional", "budget"), [(False, PER_SECOND), (True, PER_SECOND // 2)])
def test_each_second_has_a_budget(clock, optional, budget):
    lookups = Lookups()
    for clock.now in 100, 101:
        assert timeouts_given(lookups, budget + 3, 200, optional).count(None) == 3


@pytest.mark.parametrize(
    ("deadline", "optional", "timeout"), [(102, False, 2), (102, True, OPTIONAL_SECONDS), (100, False, None)]
)
def test_a_look_up_gets_the_time_that_is_left(clock, deadline, optional, timeout):
    assert timeouts_given(Lookups(), 1, deadline, optional) == [timeout]


@pytest.mark.parametrize(("error", "traceback"), [(ClusterError("down"), False), (KeyError("a bug"), True)])
def test_a_failure_is_logged_and_counts_as_not_found(clock, caplog, error, traceback):
    def fail(timeout):
        raise error

    assert asyncio.run(Lookups().run(Lookup("nodes", fail, False), 110)) is None
    assert [bool(record.exc_info) for record in caplog.records] == [traceback]
