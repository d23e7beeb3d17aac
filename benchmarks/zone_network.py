"""Nodes as network namespaces, each with a real kube-proxy, and servers that answer with their own address."""

import multiprocessing
import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks import zone_client
from scripts.render_manifests import helm
from tests.support.networks import ip
from webhook.demo.binaries import DEFAULT_VERSION, control_plane_binaries
from webhook.demo.control_plane import ControlPlane
from webhook.kube.client.paths import path

ZONES, MODES = "abc", ("iptables", "nftables")
HUB, PODS, PORT = "10.77.0.1", "10.244.0.0/16", 50051
LONGEST_RUN = 900
PROGRAMS = "unshare", "nsenter", "setpriv", "ip", "iptables", "nft"

# Each zone's node exists once for each mode of kube-proxy, so that both modes follow the very same slices.
NODES = [f"{mode}-{zone}" for mode in MODES for zone in ZONES]
OUTSIDE = "outside"  # has no kube-proxy
ADDRESSES = {name: f"10.77.0.{host}" for host, name in enumerate([*NODES, OUTSIDE], 2)}


class Answer(NamedTuple):
    at: float  # by time.monotonic
    client: str  # its network namespace
    server: str


def run_in_private_network(module: str) -> Iterator[str]:
    """The module's output. No packet leaves its namespaces, and no process outlives it."""
    if os.geteuid() or not all(map(shutil.which, PROGRAMS)):
        raise SystemExit(f"this part runs kube-proxy, which needs root, {', '.join(PROGRAMS)}")
    helm(), control_plane_binaries(DEFAULT_VERSION)  # fetched now, since the namespaces have no way out
    private = ["unshare", "--net", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"]
    command = ["timeout", "--foreground", "--signal=KILL", str(LONGEST_RUN), *private, sys.executable, "-um", module]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        yield from (line.rstrip() for line in child.stdout)
    if child.returncode:
        raise SystemExit(f"{module} exited with {child.returncode}")


def judged(results: Iterable[tuple[str, bool | None]]) -> Iterator[str]:
    """Each line with its verdict, if it has a goal. After the last, a miss ends the program."""
    missed = False
    for line, is_met in results:
        missed |= is_met is False
        yield f"  {line}" + {True: ": met", False: ": MISSED", None: ""}[is_met]
    if missed:
        raise SystemExit("podwright missed a goal by more than the sampling error")


def build() -> None:
    """The control plane and all the servers live in the hub, to which each node has a link."""
    if os.getpid() != 1 or Path("/proc/net/route").read_text().splitlines()[1:]:
        raise SystemExit("this changes the network, so it runs only in the namespaces of `make bench`")
    subprocess.run(["mount", "-t", "tmpfs", "none", "/run"], check=True)  # where `ip netns` keeps its names
    ip("link set lo up", "link add hub type bridge", f"addr add {HUB}/24 dev hub", "link set hub up")
    ip(f"route add local {PODS} dev lo")
    for name, address in ADDRESSES.items():
        ip(f"netns add {name}", f"link add to-{name} type veth peer name uplink netns {name}")
        ip(f"link set to-{name} master hub up")
        inside = "link set lo up", f"addr add {address}/24 dev uplink", "link set uplink up"
        ip(*(f"-n {name} {command}" for command in (*inside, f"route add default via {HUB}")))
        run_in(name, "sh", "-c", "echo 1 > /proc/sys/net/ipv4/ip_forward")  # for NodePorts
    multiprocessing.Process(target=_answer, args=[socket.create_server(("", PORT))], daemon=True).start()


def run_in(namespace: str, *command: str) -> str:
    return subprocess.check_output(["nsenter", f"--net=/run/netns/{namespace}", *command], text=True)


def _answer(listener: socket.socket) -> None:
    while True:
        with listener.accept()[0] as connection:
            connection.send(connection.getsockname()[0].encode())


def control_plane(binaries: Path, *flags: str) -> ControlPlane:
    return ControlPlane(binaries, ["--bind-address=0.0.0.0", *flags], [HUB])


def start_proxies(plane: ControlPlane) -> None:
    for zone in ZONES:
        set_address(plane, f"worker-{zone}", ADDRESSES[f"{MODES[0]}-{zone}"])
        for mode in MODES:
            start_proxy(plane, f"worker-{zone}", mode, zone)


def set_address(plane: ControlPlane, node: str, address: str) -> None:
    """kube-proxy waits for its node to have an address, but takes only the family from it."""
    status = {"addresses": [{"type": "InternalIP", "address": address}]}
    plane.cluster.merge(path("nodes", name=node) + "/status", {"status": status})


def start_proxy(plane: ControlPlane, node: str, mode: str, zone: str) -> None:
    machine_wide = "max-per-core", "tcp-timeout-established", "tcp-timeout-close-wait"
    flags = [f"--kubeconfig={plane.kubeconfig}", f"--master=https://{HUB}:{plane.port}"]
    flags += [f"--nodeport-addresses={HUB}/24", *(f"--conntrack-{setting}=0" for setting in machine_wide)]
    proxy = [plane.binaries / "kube-proxy", f"--hostname-override={node}", f"--proxy-mode={mode}"]
    plane.run(f"kube-proxy-{mode}-{zone}", ["ip", "netns", "exec", f"{mode}-{zone}", *proxy, *flags])


def connect(clients: Sequence[str], host: str, port: int, times: int, seconds: float = LONGEST_RUN) -> list[Answer]:
    """From these namespaces in turn, until the times or the seconds are used up. Each must be answered."""
    command = [sys.executable, "-SP", zone_client.__file__, host, str(port), str(times), str(seconds), *clients]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise ConnectionError(f"a connection to {host}:{port} failed: {result.stderr.splitlines()[-1]}")
    return [Answer(float(at), client, server) for at, client, server in map(str.split, result.stdout.splitlines())]
