import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.objects import make_service
from webhook.policy.names import ZONE
from webhook.policy.zone_services import zone_services
from webhook.zones.auto_hints import Workers
from webhook.zones.endpoints import Endpoint, merge_slices, newer_slice
from webhook.zones.estimate import Clients, Place, estimate, with_own_zone_hints

CLIENTS = Clients([Place("a", "n0"), Place("b", "n1"), Place("c", "n2")])


def in_zones(zones):
    return [Endpoint(f"10.0.0.{index}", zone.strip(), node=f"n{index}") for index, zone in enumerate(zones)]


def make_slice(name, family, *endpoints):
    entries = [{"addresses": [address], "targetRef": {"uid": uid}, **rest} for address, uid, rest in endpoints]
    return {"metadata": {"name": name}, "addressType": family, "endpoints": entries}


def test_each_pod_and_address_counts_once():
    slices = [
        make_slice("a", "IPv6", ("fd00::1", "p1", {}), ("fd00::3", "p3", {})),
        make_slice("b", "IPv4", ("10.0.0.1", "p1", {"conditions": {"ready": False}}), ("10.0.0.2", "p2", {})),
        make_slice("c", "IPv4", ("10.0.0.1", "p1", {}), ("10.0.0.2", None, {})),
    ]
    merged = [(each.address, each.other_addresses, each.ready) for each in merge_slices(make_service(), slices)]
    assert merged == [("10.0.0.1", ["fd00::1"], True), ("10.0.0.2", [], True), ("fd00::3", [], True)]


def test_an_older_generation_never_wins_but_a_new_slice_does():
    first, second, recreated = (
        {"metadata": {"uid": uid, "generation": n}} for uid, n in (("a", 1), ("a", 2), ("b", 1))
    )
    assert newer_slice(second, first) is newer_slice(first, second) is second
    assert newer_slice(second, recreated) is recreated


@pytest.mark.parametrize(
    ("spec", "endpoints", "want"),
    [
        ({}, in_zones("abc"), (2 / 3, 1 / 3)),
        ({}, with_own_zone_hints(in_zones("abbbc")), (0, 1 / 3)),
        ({}, with_own_zone_hints(in_zones("ab")), (1 / 3, 1 / 2)),
        ({}, [*with_own_zone_hints(in_zones("abc"))[:2], in_zones("abc")[2]], (2 / 3, 1 / 3)),
        ({"clusterIP": "None"}, with_own_zone_hints(in_zones("abc")), (2 / 3, 1 / 3)),
        ({"internalTrafficPolicy": "Local"}, in_zones("ab"), (0, 1 / 2)),
        ({}, [replace(each, node_hints=(each.node,)) for each in in_zones("ab")], (1 / 3, 1 / 2)),
        ({}, in_zones("  "), (None, 1 / 2)),
        ({}, [Endpoint("10.0.0.1", "a", ready=False)], (None, None)),
    ],
)
def test_estimates(spec, endpoints, want):
    found = estimate(make_service(**spec), endpoints, CLIENTS)
    assert (found.cross_zone, found.busiest) == pytest.approx(want)


zone_names = st.from_regex(r"[aA1]([-_.aA1]{0,61}[aA1])?", fullmatch=True)


@given(st.sampled_from(["a", "a" * 63, "a" * 28 + "-" + "b" * 30]), st.sets(zone_names, min_size=1, max_size=4))
def test_emitted_names_are_valid_unique_and_stable(name, zones):
    service, stranger = make_service(name), make_service(f"{name}-a")
    service["metadata"]["namespace"] = "shop"
    emitted = zone_services(service, zones, [service, stranger])
    names = {each["metadata"]["name"] for each in emitted} - {name, f"{name}-a"}
    assert len(names) == len(zones) and all(re.fullmatch(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?", each) for each in names)
    assert {each["spec"]["selector"][ZONE] for each in emitted} == zones
    assert zone_services(service, zones, [service, *emitted]) == emitted


@pytest.mark.parametrize(("cpu", "want"), [("4", 4000), ("3920m", 3920), ("1k", 1e6), ("1500700u", 1501), (None, 0)])
def test_a_workers_cpu_is_read_in_any_unit(cpu, want):
    status = {"conditions": [{"type": "Ready", "status": "True"}], "allocatable": {"cpu": cpu}}
    workers = Workers()
    workers.add({"metadata": {"name": "n", "labels": {ZONE: "a"}}, "status": status})
    assert (workers.millicores, workers.flaw) == (
        ({"a": want}, "") if want else ({}, "the Ready worker n has no CPU figure")
    )


def test_a_capital_in_a_zone_only_goes_to_lower_case():
    [emitted] = zone_services(make_service(), ["AP-SINGAPORE-1-AD-1"], [])
    assert emitted["metadata"]["name"] == "app-ap-singapore-1-ad-1"
