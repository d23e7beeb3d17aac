"""Finding the Service and the route of a pair of addresses."""

import pytest

from tests.objects import make_service
from webhook.kube.queue import Key
from webhook.zones.meter.directory import MOST_RANGES, SETTLING_ROUNDS, Directory
from webhook.zones.meter.protocol import Report
from webhook.zones.meter.stores import KnownNode, KnownSlice, known_service, known_slice, weight_of
from webhook.zones.rules.measured import Route
from webhook.zones.rules.slices import Server

NODES = {f"node-{zone}": KnownNode(zone, True, ()) for zone in "abc"}
A, B, B6 = "10.244.0.1", "10.244.1.1", "fd01::b"
SERVERS = Server(A, "a", "node-a"), Server(B, "b", "node-b"), Server(B6, "b", "node-b")
HINTED = tuple(each._replace(hint=(each.zone,)) for each in SERVERS)
PORTS = [{"port": 80, "protocol": "TCP", "nodePort": 30080}, {"port": 53, "protocol": "UDP"}]
CLUSTER_IP = "10.96.0.5 6 80"


def put(directory, name="app", servers=SERVERS, namespace="shop", has_pods=True, port=" 6 8080", **spec):
    service = make_service(name, **{"clusterIPs": ["10.96.0.5", "fd02::5"], "ports": PORTS} | spec)
    service["metadata"]["uid"] = name
    service["status"] = {"loadBalancer": {"ingress": [{"ip": "203.0.113.9"}, {"hostname": "lb.example"}]}}
    slices = [KnownSlice(name, servers, (port,), False, has_pods)]
    return directory.update(Key(namespace, name), known_service(service), slices)


def count(directory, zone="a", **report):
    directory.count(Report(**report), f"node-{zone}", zone)
    counted = directory.take_flows()
    directory.end_round()
    return {key.name: flows for key, flows in counted.items() if flows}


def direct(address, port=8080):
    return {f"{address} 6 {port}": {address: (100, 1)}}


@pytest.fixture
def directory():
    directory = Directory()
    directory.set_nodes(NODES)
    put(directory)
    return directory


@pytest.mark.parametrize(
    ("dialled", "answered"),
    [(CLUSTER_IP, B), ("10.96.0.5 17 53", B), ("fd02::5 6 80", B6), ("192.0.2.1 6 30080", B), ("203.0.113.9 6 80", B)],
    ids=["TCP", "UDP", "IPv6", "node port", "load balancer"],
)
def test_every_way_into_a_service_counts(directory, dialled, answered):
    assert count(directory, service={dialled: {answered: (100, 2)}}) == {"app": {(Route.SERVICE, "a", "b"): (100, 2)}}


@pytest.mark.parametrize(
    "pairs",
    [{"10.96.0.6 6 80": {B: (1, 1)}}, {"192.0.2.1 6 8443": {B: (1, 1)}}, {"192.0.2.1 6 30080": {"10.9.9.9": (1, 1)}}],
)
def test_other_translated_connections_do_not(directory, pairs):
    assert count(directory, service=pairs) == {}


def test_an_unknown_server_is_in_no_zone(directory):
    flows = count(directory, service={CLUSTER_IP: {"10.9.9.9": (5, 1)}})
    assert flows == {"app": {(Route.SERVICE, "a", ""): (5, 1)}}


def test_a_direct_dial_counts_at_the_clients_node_and_not_again_at_the_servers(directory):
    assert count(directory, "a", direct=direct(B)) == {"app": {(Route.DIRECT, "a", "b"): (100, 1)}}
    assert count(directory, "b", direct=direct(B)) == {}


def test_a_pod_of_several_services_counts_once(directory):
    put(directory, "headless", clusterIPs=["None"], ports=[])
    put(directory, "metrics", port=" 6 9090", clusterIPs=["10.96.0.7"], ports=[])
    assert list(count(directory, direct=direct(B))) == ["headless"]
    assert list(count(directory, direct=direct(B, 9090))) == ["metrics"]


def test_any_port_of_a_pod_counts_but_not_of_a_node(directory):
    assert list(count(directory, direct=direct(B, 15008))) == ["app"]
    directory.set_nodes(NODES | {"node-b": KnownNode("b", True, (B,))})
    assert count(directory, direct=direct(B, 8472)) == {} and count(directory, direct=direct(B))


def test_a_tenant_cannot_claim_the_traffic_of_another(directory):
    claims = {"clusterIPs": ["10.96.0.9"], "externalIPs": ["10.96.0.5"], "ports": PORTS[:1]}
    put(directory, "aaa", namespace="other", has_pods=False, **claims)
    assert list(count(directory, service={CLUSTER_IP: {B: (1, 1)}}, direct=direct(B))) == ["app"]


def test_a_server_that_has_just_left_is_known_for_one_more_round(directory):
    pairs = {"service": {CLUSTER_IP: {B: (5, 1)}}, "direct": direct(B)}
    assert put(directory, servers=SERVERS[:1])
    assert {server for _, _, server in count(directory, **pairs)["app"]} == {"b"}
    assert not put(directory, servers=SERVERS[:1])
    assert count(directory, **pairs) == {"app": {(Route.SERVICE, "a", ""): (5, 1)}}


def test_a_deleted_service_leaves_nothing_behind(directory):
    assert list(map(str, directory.ranges)) == ["10.244.0.0/16", "fd01::/48"]
    directory.update(Key("shop", "app"), None, [])
    directory.set_nodes({})
    assert not directory.ranges and not any(vars(directory).values())


@pytest.mark.parametrize(
    ("servers", "zone", "connections", "route"),
    [
        (HINTED, "a", 0, Route.OLD_CONNECTION),
        (HINTED, "a", 3, Route.IGNORED_HINTS),
        (HINTED, "b", 3, Route.SERVICE),
        (HINTED, "c", 3, Route.SERVICE),
        ((SERVERS[0], *HINTED[1:]), "a", 3, Route.SERVICE),
        ((HINTED[0], HINTED[1]._replace(hint=("a",))), "a", 0, Route.SERVICE),
    ],
    ids=["old", "ignored", "own zone", "no server is hinted for the zone", "one has no hint", "borrowed"],
)
def test_traffic_that_hints_do_not_explain_is_told_apart(directory, servers, zone, connections, route):
    put(directory, servers=servers)
    pairs = {CLUSTER_IP: {B: (100, connections)}}
    routes = [next(iter(count(directory, zone, service=pairs)["app"]))[0] for _ in range(SETTLING_ROUNDS + 1)]
    assert routes == [Route.SERVICE] * SETTLING_ROUNDS + [route]  # kube-proxy gets time to follow new hints


def test_a_slice_that_was_made_by_hand_brings_no_host_name_no_new_zone_and_few_ranges(directory):
    labels = {
        "kubernetes.io/service-name": "app",
        "endpointslice.kubernetes.io/managed-by": "endpointslice-controller.k8s.io",
    }
    addresses = ["db.example.com", "010.1.1.1", "a:b", *(f"{at // 200 + 11}.{at % 200}.0.1" for at in range(1000))]
    endpoints = [{"addresses": [each], "zone": "made-up"} for each in addresses]
    servers = known_slice({"metadata": {"labels": labels}, "addressType": "FQDN", "endpoints": endpoints}).servers
    put(directory, servers=servers)
    assert len(servers) == 1000 and len(directory.ranges) == MOST_RANGES
    assert count(directory, service={CLUSTER_IP: {"11.0.0.1": (5, 1)}}) == {"app": {(Route.SERVICE, "a", ""): (5, 1)}}


def test_a_service_with_many_ports_and_addresses_weighs_as_much_as_many():
    def weight(**spec):
        return weight_of(known_service({"metadata": {"uid": "1"}, "spec": {"clusterIPs": ["10.96.0.5"], **spec}}))

    ports = [{"port": at + 1, "protocol": "TCP"} for at in range(1000)]
    assert weight(ports=PORTS) == 1 and weight(ports=ports, externalIPs=[f"192.0.2.{at}" for at in range(99)]) == 106
