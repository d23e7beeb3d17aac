import re

from webhook.zones.meter.counters import _ruleset


def test_no_set_is_declared_in_the_form_that_crashes_kube_proxys_nft():
    """It takes two releases of nftables to see the crash: https://github.com/kubernetes/kubernetes/issues/136786"""
    assert set(re.findall(r"\bset \w+ \{ (\w+)", _ruleset())) == {"typeof"}
