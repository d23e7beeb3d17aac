import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.objects import make_service
from webhook.names import ZONE
from webhook.zones.report.auto_hints import Workers
from webhook.zones.report.estimate import Estimator
from webhook.zones.report.model import list_endpoints
from webhook.zones.report.reader import newer_slice
from webhook.zones.rules.clients import ClientPod, Clients, clients_from
from webhook.zones.rules.layout import Routes
from webhook.zones.rules.per_zone_services import zone_services
from webhook.zones.rules.service import RoutedService
from webhook.zones.rules.settings import NamedClients, Settings
from webhook.zones.rules.slices import Server, followed, layout_of, read_slice


def clients_in(zones):
    return clients_from({ClientPod(f"n{at}", True, zone): 1 for at, zone in enumerate(zones)}, NamedClients((), ""))


def in_zones(zones, *, hinted=False, by_node=False):
    servers = [Server(f"10.0.0.{at}", zone.strip(), f"n{at}") for at, zone in enumerate(zones)]
    return [each._replace(hint=(each.zone,) * hinted, node_hint=(each.node,) * by_node) for each in servers]


def make_slice(name, family, *endpoints):
    entries = [{"addresses": [address], "targetRef": {"name": pod}, **rest} for address, pod, rest in endpoints]
    return read_slice({"metadata": {"name": name}, "addressType": family, "endpoints": entries})


def test_each_pod_and_address_counts_once():
    slices = [
        make_slice("a", "IPv6", ("fd00::1", "p1", {}), ("fd00::3", "p3", {})),
        make_slice("b", "IPv4", ("10.0.0.1", "p1", {"conditions": {"ready": False}}), ("10.0.0.2", "p2", {})),
        make_slice("c", "IPv4", ("10.0.0.1", "p1", {}), ("10.0.0.2", None, {})),
    ]
    listed = list_endpoints(RoutedService(Settings(), slices, Clients(), 1.5))
    assert [each.addresses for each in listed] == [["10.0.0.1", "fd00::1"], ["10.0.0.2"], ["fd00::3"]]
    assert all(each.server.ready for each in listed)


def test_an_older_generation_never_wins_but_a_new_slice_does():
    first, second, recreated = (
        {"metadata": {"uid": uid, "generation": n}} for uid, n in (("a", 1), ("a", 2), ("b", 1))
    )
    assert newer_slice(second, first) is newer_slice(first, second) is second
    assert newer_slice(second, recreated) is recreated


@pytest.mark.parametrize(
    ("method", "servers", "named", "unknown"),
    [
        ("as_hinted", in_zones("abc"), (2 / 3, 1 / 3), (2 / 3, 1 / 3)),
        ("as_hinted", in_zones("abbbc", hinted=True), (0, 1 / 3), (0, 1)),
        ("as_hinted", in_zones("ab", hinted=True), (1 / 3, 1 / 2), (1, 1)),
        ("as_hinted", [*in_zones("ab", hinted=True), in_zones("abc")[2]], (2 / 3, 1 / 3), (2 / 3, 1 / 3)),
        ("as_hinted", in_zones("ab", by_node=True), (1 / 3, 1 / 2), (1, 1)),
        ("as_hinted", in_zones("abcc", hinted=True, by_node=True), (0, 1 / 3), (0, 1)),
        ("node_local", in_zones("ab"), (0, 1 / 2), (0, 1)),
        ("as_hinted", in_zones("a"), (2 / 3, 1), (1, 1)),
        ("as_hinted", in_zones("a "), (None, 1 / 2), (None, 1 / 2)),
        ("as_hinted", [], (None, None), (None, None)),
    ],
)
def test_estimates(method, servers, named, unknown):
    for clients, want in (clients_in("abc"), named), (Clients(), unknown):
        found = getattr(Estimator(servers, clients, set("abc")), method)()
        assert (found.cross_zone, found.busiest) == pytest.approx(want)


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sets(st.sampled_from("abc"))), min_size=1), st.text("abc"))
def test_the_estimate_agrees_with_the_rule(hints, zones):
    servers = [Server(str(at), zone, hint=tuple(sorted(hint))) for at, (zone, hint) in enumerate(hints)]
    clients = clients_in(zones)
    found = Estimator(servers, clients, set()).as_hinted()
    assert (found.cross_zone, found.load) == pytest.approx(
        Routes(followed(layout_of(servers)), clients.ceilings).outcome()
    )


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
