"""Network namespaces for tests that need the real kernel. They need no root, and no packet can leave them."""

import ctypes
import functools
import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support import ROOT
from webhook.zones.meter.nftables import Nftables

_UNSHARE = "unshare", "--user", "--map-root-user", "--net"
_OWN_NETWORK, _NEW_NETWORK = Path("/proc/thread-self/ns/net"), 0x40000000
_RUN_TEST = "import {0}; {0}.{1}.__wrapped__(**{2!r})"

PORT = 8080
# By address family. The server has the address OUTSIDE too, which stands for the internet.
CLIENT, SERVER = {4: "10.244.0.2", 6: "fd44::2"}, {4: "10.244.1.2", 6: "fd44:0:0:1::2"}
SERVICE, OUTSIDE = {4: "10.96.0.1", 6: "fd96::1"}, {4: "192.0.2.1", 6: "2001:db8::1"}
_GATEWAY = {4: "169.254.1.1", 6: "fd77::1"}


def in_own_network(test):
    """The test runs in a process of its own, as root of a new and empty network. It can take no fixtures."""

    @functools.wraps(test)
    def run(**parameters):
        if reason := _what_is_missing():
            pytest.skip(reason)
        command = [*_UNSHARE, sys.executable, "-c", _RUN_TEST.format(test.__module__, test.__name__, parameters)]
        result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)
        assert not result.returncode, result.stderr

    return run


@functools.cache
def _what_is_missing():
    if missing := [each for each in ("unshare", "setpriv", "ip") if not shutil.which(each)]:
        return f"it needs the program {missing[0]}"
    try:
        ctypes.CDLL("libnftables.so.1")
    except OSError:
        return "it needs libnftables"
    tried = subprocess.run([*_UNSHARE, "ip", "link", "add", "type", "veth"], capture_output=True, text=True)
    return tried.returncode and f"it needs user namespaces with a network of their own: {tried.stderr.strip()}"


def ip(*commands):
    for command in commands:
        subprocess.run(["ip", *command.split()], check=True)


@contextmanager
def in_network(namespace):
    """For this thread and what it starts. A socket stays in the namespace in which it was made."""
    with _OWN_NETWORK.open() as home, namespace.open() as away:
        _call("setns", away.fileno(), 0)
        try:
            yield
        finally:
            _call("setns", home.fileno(), 0)


def _call(function, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise OSError(ctypes.get_errno(), f"{function} failed")


class Node:
    """Makes the test's own network a node, with a client pod and a server pod behind it."""

    def __init__(self):
        assert not Path("/proc/net/route").read_text().splitlines()[1:], "use it only under in_own_network"
        self.nftables, self.host = Nftables(), _OWN_NETWORK
        _prepare_network()
        for setting in "ipv4/ip_forward", "ipv6/conf/all/forwarding":
            Path("/proc/sys/net", setting).write_text("1")
        self.client, self.server = _add_pod("client", CLIENT), _add_pod("server", SERVER)
        with in_network(self.server):
            ip(*(f"addr add {each} dev lo" for each in OUTSIDE.values()))
        ip(*(f"route add default via {each} dev server onlink" for each in SERVER.values()))

    def add_service(self, address, server):
        """As kube-proxy would, for pods and for the node itself."""
        family = "ip6" if ":" in address else "ip"
        for hook in "prerouting", "output":
            rules = f"type nat hook {hook} priority -100; {family} daddr {address} dnat to {server};"
            self.nftables.change(f"table {family} proxy {{ chain {hook} {{ {rules} }}; }}")

    def new_socket(self, place, version=4, kind=socket.SOCK_STREAM):
        with in_network(place):
            made = socket.socket(socket.AF_INET if version == 4 else socket.AF_INET6, kind)
        made.settimeout(30)
        return made

    def listen(self, place, version=4, kind=socket.SOCK_STREAM):
        listener = self.new_socket(place, version, kind)
        listener.bind(("", PORT))
        if kind == socket.SOCK_STREAM:
            listener.listen()
        return listener

    def has_table(self):
        return b"podwright" in self.nftables._run("list tables", 0)


def _prepare_network():
    Path("/proc/sys/net/ipv6/conf/default/accept_dad").write_text("0")  # or new addresses would wait for a second
    ip("link set lo up")


def _add_pod(link, addresses):
    with in_network(_OWN_NETWORK):
        _call("unshare", _NEW_NETWORK)
        pod = Path(f"/proc/{os.getpid()}/fd/{os.open(_OWN_NETWORK, os.O_RDONLY)}")
        _prepare_network()
    ip(f"link add {link} up type veth peer name eth0 netns {pod}")
    for version, address in addresses.items():
        with in_network(pod):
            ip("link set eth0 up", f"addr add {address} dev eth0")
            ip(f"route add default via {_GATEWAY[version]} dev eth0 onlink")
        ip(f"addr add {_GATEWAY[version]} dev {link}", f"route add {address} dev {link}")
    return pod
