"""Known traffic: what `podwright zones` shows, against the clients' own account of what they sent and received."""

import json
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import product
from typing import NamedTuple

from benchmarks import meter_grpc
from benchmarks.meter_cluster import ROUND, MeterCluster, Result, Servers, address_of, client_in, enter, servers_of
from benchmarks.pod_network import DIRECT_PORT, GRPC_PORT, Address, dial, exchange
from benchmarks.zone_network import ADDRESSES, MODES, OUTSIDE, PORT, ZONES
from tests.support.meters import counts_of
from webhook.demo.process import wait_for
from webhook.kube.objects import Object

MOST_ERROR = 0.03
# The meter counts headers too, and the clients do not. With these sizes, headers add 2% at most.
TCP_BYTES, UDP_BYTES = 50_000, 1400
CONNECTIONS, DATAGRAMS = 100, 5  # from each zone, and in each UDP connection
STREAM_SECONDS = 3 * ROUND  # the totals cover at least six rounds, which must include the wait for them
EVEN, ONE_SERVER = (3, 3, 3), (0, 1, 0)


class Sent(NamedTuple):
    cross_zone_bytes: int
    connections: int


class Case(NamedTuple):
    title: str
    send: Callable[[str, Object], Sent]  # it takes the mode and the Service
    spec: Object
    servers: Servers = EVEN


def _send(calls: Sequence[tuple[str, str, Address]]) -> Sent:
    """Each call is the zone that it counts for, the client's namespace, and what it dials."""
    crossing = 0
    for zone, client, address in calls:
        with dial(client, address) as connection:
            crossing += exchange(connection, TCP_BYTES)[0] != zone
    return Sent(crossing * 2 * TCP_BYTES, len(calls))


def _from_each_zone(mode: str, addresses: Sequence[Address]) -> Sent:
    return _send([(zone, client_in(mode, zone), address) for address in addresses for zone in ZONES])


def _short_connections(mode: str, service: Object) -> Sent:
    return _from_each_zone(mode, [address_of(service)] * CONNECTIONS)


def _both_families(mode: str, service: Object) -> Sent:
    return _from_each_zone(mode, [(each, PORT) for each in service["spec"]["clusterIPs"]] * CONNECTIONS)


def _direct_dials(mode: str, _service: Object) -> Sent:
    """Not to a server on the client's own node: that crosses no zone, and the meter leaves it out."""
    return _send(
        [
            (zone, client_in(mode, zone), (address, DIRECT_PORT))
            for zone, server, _ in product(ZONES, servers_of(mode, EVEN), range(10))
            for address in server.addresses
            if server.node[-1] != zone
        ]
    )


def _node_port(mode: str, service: Object) -> Sent:
    port = service["spec"]["ports"][0]["nodePort"]
    return _send([(zone, OUTSIDE, (ADDRESSES[f"{mode}-{zone}"], port)) for zone in ZONES] * CONNECTIONS)


def _datagrams(mode: str, service: Object) -> Sent:
    crossing = 0
    with ExitStack() as sockets:  # all stay open, since a port that was used again would be the same connection
        for zone in ZONES * CONNECTIONS:
            connection = sockets.enter_context(dial(client_in(mode, zone), address_of(service), socket.SOCK_DGRAM))
            crossing += sum(exchange(connection, UDP_BYTES)[0] != zone for _ in range(DATAGRAMS))
    return Sent(crossing * 2 * UDP_BYTES, len(ZONES) * CONNECTIONS)


def _grpc_stream(mode: str, service: Object) -> Sent:
    program, (server,) = [sys.executable, "-P", meter_grpc.__file__], servers_of(mode, ONE_SERVER)
    stream = ["stream", "{}:{}".format(*address_of(service)), str(STREAM_SECONDS * meter_grpc.MESSAGES_A_SECOND)]
    with subprocess.Popen([*enter(server.name), *program, "serve", str(GRPC_PORT)], stdout=subprocess.PIPE) as serving:
        try:
            serving.stdout.readline()
            return Sent(int(subprocess.check_output([*enter(client_in(mode, "a")), *program, *stream])), 1)
        finally:
            serving.kill()


DUAL_STACK = {"ipFamilyPolicy": "RequireDualStack"}
CASES = {
    "short": Case("short TCP connections", _short_connections, {}),
    "grpc": Case(
        f"one gRPC stream of {STREAM_SECONDS} s",
        _grpc_stream,
        {"ports": [{"port": PORT, "targetPort": GRPC_PORT}]},
        ONE_SERVER,
    ),
    "direct": Case(
        "direct dials of a headless Service's pods",
        _direct_dials,
        {"clusterIP": "None", "ports": [{"port": DIRECT_PORT}], **DUAL_STACK},
    ),
    "udp": Case("UDP", _datagrams, {"ports": [{"port": PORT, "protocol": "UDP"}]}),
    "node-port": Case("a NodePort entered from outside", _node_port, {"type": "NodePort"}),
    "ipv6": Case("IPv6", _short_connections, {"ipFamilies": ["IPv6"]}),
    "dual-stack": Case("both families", _both_families, DUAL_STACK),
}


def measure(cluster: MeterCluster) -> Iterator[Result]:
    services = {
        (name, mode): cluster.add_service(mode, name, case.servers, **case.spec)
        for (name, case), mode in product(CASES.items(), MODES)
    }
    cluster.wait_for_proxies()
    cluster.start_meters()
    cluster.wait_for_records()
    wait_for("the first whole round", lambda: counts_of(cluster.spaces[MODES[0]], "short").seconds)
    with ThreadPoolExecutor(len(services)) as pool:
        sending = {key: pool.submit(CASES[key[0]].send, key[1], each) for key, each in services.items()}
    cluster.wait_for_records()
    shown = {mode: measured(cluster, mode) for mode in MODES}
    for (name, mode), future in sending.items():
        sent, counted = future.result(), shown[mode][name]
        error = counted["crossZoneBytes"] / sent.cross_zone_bytes - 1
        yield (
            f"{CASES[name].title}, {mode}: {counted['crossZoneBytes']:,} bytes across zones for a payload of "
            f"{sent.cross_zone_bytes:,}, {error:+.1%} with headers; {counted['connections']} of {sent.connections} "
            f"connections; goal {MOST_ERROR:.0%}, and each connection once",
            abs(error) <= MOST_ERROR and counted["connections"] == sent.connections,
        )


def measured(cluster: MeterCluster, mode: str) -> dict[str, Object | None]:
    """By Service, as a user reads it."""
    shown = cluster.spaces[mode].podwright("zones", "-o", "json")
    if shown.returncode > 1:
        raise SystemExit(f"podwright zones failed: {shown.stderr}")
    return {each["name"]: each["measured"] for each in json.loads(shown.stdout)["services"]}
