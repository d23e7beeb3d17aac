from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

from webhook.server.tls.rotation import issuer_of, next_update

HOST, START = "podwright.own.svc", datetime(2030, 1, 1, tzinfo=UTC)


def step(data, now, served=None, published=True, forced=False):
    return next_update(data, served or {}, HOST, now, published=published, forced=forced)


def test_a_whole_renewal_never_serves_what_is_not_trusted():
    data = step({}, START).data
    assert step(data, START + timedelta(days=240)) is None
    history = [data]
    for seconds in range(0, 700, 5):
        if taken := step(history[-1], START + timedelta(days=245, seconds=seconds)):
            history.append(taken.data)
    assert [each["ca.crt"].count(b"BEGIN") for each in history] == [1, 2, 2, 2, 1]
    assert [each["tls.crt"] == data["tls.crt"] for each in history] == [True, True, True, False, False]
    for earlier, later in pairwise(history):
        assert issuer_of(earlier | {"ca.crt": later["ca.crt"]}, "tls", HOST, START)
        assert issuer_of(later | {"ca.crt": earlier["ca.crt"]}, "tls", HOST, START)


def test_there_is_no_switch_until_the_bundle_is_published():
    staged = step(step({}, START).data, START, forced=True).data
    assert step(staged, START + timedelta(days=30), published=False) is None


@pytest.mark.parametrize(
    "damage", [{"tls.key": b"junk"}, {"ca.crt": b""}, {"tls.key": step({}, START).data["tls.key"]}]
)
def test_a_damaged_secret_is_replaced_gently_if_a_replica_remembers_it(damage):
    good = step({}, START).data
    gentle, fresh = step(good | damage, START, served=good).data, step(good | damage, START).data
    assert gentle["tls.crt"] == good["tls.crt"] and issuer_of(gentle, "next", HOST, START)
    assert fresh["tls.crt"] != good["tls.crt"] and issuer_of(fresh, "tls", HOST, START)


def test_an_expired_certificate_is_replaced_at_once():
    later = START + timedelta(days=400)
    assert issuer_of(step(step({}, START).data, later).data, "tls", HOST, later)
