"""Pods as network namespaces behind the nodes of `zone_network`, with both address families.

A packet between two pods passes through both their nodes, as in a real cluster.
"""

import multiprocessing
import selectors
import socket
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import NamedTuple

from benchmarks.zone_client import RESET_ON_CLOSE
from benchmarks.zone_network import ADDRESSES, NODES, PORT, run_in
from tests.support.networks import in_network, ip

SERVERS_ON_NODE = 4
DIRECT_PORT, GRPC_PORT = PORT + 1, PORT + 2

Address = tuple[str, int]


class Pod(NamedTuple):
    node: str
    rank: int  # the servers come first, and then the node's one client

    @property
    def name(self) -> str:
        """Of its network namespace too. It ends with its zone and its rank."""
        return f"{self.node}{self.rank}"

    @property
    def addresses(self) -> tuple[str, str]:
        subnet, host = _subnet(self.node), self.rank + 2
        return f"10.244.{subnet}.{host}", f"fd44:0:0:{subnet}::{host}"


SERVERS = [Pod(node, rank) for node in NODES for rank in range(SERVERS_ON_NODE)]
CLIENTS = {node: Pod(node, SERVERS_ON_NODE) for node in NODES}


def build() -> int:
    """The id of the process that answers for all the servers."""
    for node in NODES:
        run_in(node, "sh", "-c", "echo 1 > /proc/sys/net/ipv6/conf/all/forwarding")
        ip(f"-n {node} addr add fd77::{_subnet(node)}/64 dev uplink nodad", f"-n {node} route add ::/0 via fd77::ffff")
        for other in set(NODES) - {node}:
            ip(f"-n {node} route add 10.244.{_subnet(other)}.0/24 via {ADDRESSES[other]}")
            ip(f"-n {node} route add fd44:0:0:{_subnet(other)}::/64 via fd77::{_subnet(other)}")
    for pod in *SERVERS, *CLIENTS.values():
        _attach(pod)
    servers = multiprocessing.Process(target=_serve, daemon=True)
    servers.start()
    return servers.pid


def _subnet(node: str) -> int:
    return NODES.index(node) + 1


def _attach(pod: Pod) -> None:
    link, gateways = f"pod{pod.rank}", (f"10.244.{_subnet(pod.node)}.1", "fe80::1")
    ip(f"netns add {pod.name}", f"-n {pod.node} link add {link} type veth peer name eth0 netns {pod.name}")
    ip(f"-n {pod.node} link set {link} up", f"-n {pod.name} link set eth0 up", f"-n {pod.name} link set lo up")
    for address, gateway in zip(pod.addresses, gateways, strict=True):
        ip(f"-n {pod.node} addr add {gateway} dev {link}", f"-n {pod.node} route add {address} dev {link}")
        ip(f"-n {pod.name} addr add {address} dev eth0")
        ip(f"-n {pod.name} route add default via {gateway} dev eth0 onlink")


def inside(namespace: str) -> AbstractContextManager[None]:
    return in_network(Path("/run/netns", namespace))


def dial(namespace: str, address: Address, kind: int = socket.SOCK_STREAM, seconds: float = 10) -> socket.socket:
    with inside(namespace):
        connection = socket.socket(socket.AF_INET6 if ":" in address[0] else socket.AF_INET, kind)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, RESET_ON_CLOSE)
    connection.settimeout(seconds)
    connection.connect(address)
    return connection


def exchange(connection: socket.socket, size: int = 2) -> str:
    """Sends so many bytes, and gets as many back. They begin with the server's zone and rank, such as `a0`."""
    connection.sendall(bytes(size))
    answer = b""
    while len(answer) < size:
        if not (part := connection.recv(size)):
            raise ConnectionError("the server closed the connection")
        answer += part
    return answer[:2].decode()


def _serve() -> None:
    waiting = selectors.DefaultSelector()

    def accept(listener: socket.socket, name: bytes) -> None:
        connection, _ = listener.accept()
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        waiting.register(connection, selectors.EVENT_READ, (answer_stream, name))

    def answer_stream(connection: socket.socket, name: bytes) -> None:
        with suppress(ConnectionError):
            if size := len(connection.recv(65536)):
                connection.sendall(name[:size].ljust(size))
                return
        waiting.unregister(connection)
        connection.close()

    def answer_datagram(listener: socket.socket, name: bytes) -> None:
        request, client = listener.recvfrom(65536)
        listener.sendto(name.ljust(len(request)), client)

    for pod in SERVERS:
        with inside(pod.name):
            for port in PORT, DIRECT_PORT:
                listener = socket.create_server(("::", port), family=socket.AF_INET6, dualstack_ipv6=True)
                waiting.register(listener, selectors.EVENT_READ, (accept, pod.name[-2:].encode()))
            datagrams = socket.socket(type=socket.SOCK_DGRAM)
        datagrams.bind(("", PORT))
        waiting.register(datagrams, selectors.EVENT_READ, (answer_datagram, pod.name[-2:].encode()))
    while True:
        for ready, _ in waiting.select():
            handle, name = ready.data
            handle(ready.fileobj, name)
