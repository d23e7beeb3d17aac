"""The meter's table, against the real kernel."""

import json
from ipaddress import ip_network
from itertools import product
from socket import IPPROTO_TCP, IPPROTO_UDP, SOCK_DGRAM

import pytest

from tests.support.networks import CLIENT, OUTSIDE, PORT, SERVER, SERVICE, Node, in_network, in_own_network
from webhook.demo.process import wait_for
from webhook.zones.meter import counters as module
from webhook.zones.meter.counters import MOST_PAIRS, TABLE, Counters
from webhook.zones.meter.nftables import _JSON_OUTPUT, Nftables
from webhook.zones.meter.protocol import dialled_key

RANGES = [ip_network("10.244.0.0/16"), ip_network("fd44::/48")]
UDP_HEADERS, SYN_BYTES = {4: 28, 6: 48}, 60
DIALLED = {"service": SERVICE, "direct": SERVER}


def metered_node(servers=SERVER):
    node, counters = Node(), Counters()
    for version, server in servers.items():
        node.add_service(SERVICE[version], server)
    counters.count_direct_dials_to(RANGES)
    return node, counters


def take_only(counters, kind, dialled, answered, protocol=IPPROTO_UDP):
    """The bytes and the connections of the one pair that has any."""
    taken = {each: counters.take(each) for each in DIALLED}
    counts = taken[kind][dialled_key(dialled, int(protocol), PORT)].get(answered)
    assert taken == {"service": {}, "direct": {}} | {kind: {f"{dialled} {protocol} {PORT}": {answered: counts}}}
    return counts


def send(client, address, size=100):
    client.sendto(bytes(size), (address, PORT))


@in_own_network
def test_udp_counts_to_the_byte_in_both_directions():
    node, counters = metered_node()
    for version, (kind, dialled), place in product((4, 6), DIALLED.items(), (node.client, node.host)):
        with node.listen(node.server, version, SOCK_DGRAM) as server:
            client = node.new_socket(place, version, SOCK_DGRAM)
            for _ in range(3):
                send(client, dialled[version], 100)
                server.sendto(bytes(500), server.recvfrom(1000)[1])
                assert len(client.recv(1000)) == 500
        size = 3 * (600 + 2 * UDP_HEADERS[version])
        assert take_only(counters, kind, dialled[version], SERVER[version]) == (size, 1)
    assert not any(counters.take(kind) or counters.has_overflowed(kind) for kind in DIALLED)


@in_own_network
def test_a_tcp_connection_counts_once_and_its_bytes_go_on_counting():
    node, counters = metered_node()
    listener = node.listen(node.server, 6)  # it takes both families
    for version, (kind, dialled) in product((4, 6), DIALLED.items()):
        client = node.new_socket(node.client, version)
        client.connect((dialled[version], PORT))
        server, _ = listener.accept()
        for connections in 1, 0:
            for sender, receiver in (client, server), (server, client):
                sender.sendall(bytes(1000))
                assert len(receiver.recv(1000)) == 1000
            size, opened = take_only(counters, kind, dialled[version], SERVER[version], IPPROTO_TCP)
            assert 2000 < size < 3000 and opened == connections
        client.close(), server.close()
        counters.take(kind)


@in_own_network
def test_a_connection_that_gets_no_answer_counts_once():
    node, counters = metered_node()
    with in_network(node.server):
        Nftables().change("table ip deaf { chain input { type filter hook input priority 0; policy drop; }; }")
    datagrams = node.new_socket(node.client, kind=SOCK_DGRAM)
    for _ in range(3):
        send(datagrams, SERVICE[4])
    assert take_only(counters, "service", SERVICE[4], SERVER[4]) == (3 * 128, 1)

    client, taken = node.new_socket(node.client), []
    client.setblocking(False)
    client.connect_ex((SERVICE[4], PORT))

    def was_sent_again():
        taken.extend(answers[SERVER[4]] for answers in counters.take("service").values())
        return sum(size for size, _ in taken) >= 2 * SYN_BYTES

    wait_for("a second SYN", was_sent_again)
    assert sum(connections for _, connections in taken) == 1


@in_own_network
def test_a_server_on_the_hosts_network_counts_once_from_a_pod_and_over_loopback():
    host = "169.254.1.1"
    node, counters = metered_node({4: host})
    server = node.listen(node.host, kind=SOCK_DGRAM)
    for place in node.client, node.host:
        client = node.new_socket(place, kind=SOCK_DGRAM)
        send(client, SERVICE[4])
        server.sendto(*server.recvfrom(1000))
        client.recv(1000)
        assert take_only(counters, "service", SERVICE[4], host) == (2 * 128, 1)


@in_own_network
def test_only_direct_dials_within_the_ranges_take_room():
    node, counters = metered_node()
    for version in 4, 6:
        with node.listen(node.server, version, SOCK_DGRAM) as server:
            client = node.new_socket(node.client, version, SOCK_DGRAM)
            for ranges, address in (RANGES, OUTSIDE), ([], SERVER):
                counters.count_direct_dials_to(ranges)
                send(client, address[version])
                assert server.recvfrom(1000)[1][0] == CLIENT[version]
                assert not counters.take("direct") and not counters.take("service")


@pytest.mark.parametrize(("scanned", "other"), [("direct", "service"), ("service", "direct")])
@in_own_network
def test_a_scan_is_reported_and_costs_no_other_count_and_no_packet(scanned, other):
    node, counters = metered_node()
    server, client = node.listen(node.server, kind=SOCK_DGRAM), node.new_socket(node.client, kind=SOCK_DGRAM)
    send(client, DIALLED[scanned][4])
    server.recv(1000)
    for port in range(20_000, 20_000 + MOST_PAIRS + 10):
        client.sendto(b"?", (DIALLED[scanned][4], port))
    assert len(counters.take(scanned)) == MOST_PAIRS
    assert counters.has_overflowed(scanned) and not counters.has_overflowed(other)
    assert not counters.has_overflowed(scanned)  # nothing more has been lost since

    for kind in scanned, other:
        send(node.new_socket(node.client, kind=SOCK_DGRAM), DIALLED[kind][4])
        server.recv(1000)
        assert take_only(counters, kind, DIALLED[kind][4], SERVER[4]) == (128, 1)

    without_room = node.new_socket(node.server, kind=SOCK_DGRAM)
    without_room.bind(("", PORT + 1))
    client.sendto(b"arrives", (DIALLED[scanned][4], PORT + 1))
    assert without_room.recv(1000) == b"arrives" and counters.has_overflowed(scanned)


@in_own_network
def test_a_pair_that_expires_and_comes_back_counts_from_zero():
    module.IDLE_SECONDS = 1
    node, counters = metered_node()
    server, client = node.listen(node.server, kind=SOCK_DGRAM), node.new_socket(node.client, kind=SOCK_DGRAM)

    def count_after_expiry(size, is_read_meanwhile):
        wait_for("the pair to expire", lambda: not counters._elements("service_bytes4"))
        assert not (is_read_meanwhile and counters.take("service"))
        send(client, SERVICE[4], size)
        server.recv(1000)
        return take_only(counters, "service", SERVICE[4], SERVER[4])[0] - UDP_HEADERS[4]

    assert count_after_expiry(500, is_read_meanwhile=True) == 500
    assert count_after_expiry(500, is_read_meanwhile=True) == 500
    assert count_after_expiry(100, is_read_meanwhile=False) == 100


@in_own_network
def test_a_pair_that_one_listing_skips_does_not_count_again():
    """The kernel lists a large set in parts, and loses its place if it removes pairs in between."""
    node, counters = metered_node()
    server, client = node.listen(node.server, kind=SOCK_DGRAM), node.new_socket(node.client, kind=SOCK_DGRAM)
    send(client, SERVICE[4])
    server.recv(1000)
    assert take_only(counters, "service", SERVICE[4], SERVER[4]) == (128, 1)
    counters._elements = lambda _: []
    assert not counters.take("service")
    del counters._elements
    send(client, SERVICE[4])
    server.recv(1000)
    assert take_only(counters, "service", SERVICE[4], SERVER[4]) == (128, 0)


@in_own_network
def test_no_rule_changes_or_drops_a_packet():
    node, _ = metered_node()
    listed = json.loads(node.nftables._run(f"list table {TABLE}", _JSON_OUTPUT))["nftables"]
    statements = {name for each in listed if "rule" in each for statement in each["rule"]["expr"] for name in statement}
    assert statements == {"match", "set", "goto", "return"}  # `set` adds to one of the table's sets
    hooks = [each["chain"] for each in listed if "hook" in each.get("chain", ())]
    assert {(each["type"], each["policy"]) for each in hooks} == {("filter", "accept")}
