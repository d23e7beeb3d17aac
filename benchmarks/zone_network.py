"""Three zones as network namespaces, each with a real kube-proxy, and servers that answer with their own address."""

import os
import socket
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from webhook.sandbox.control_plane import ControlPlane

ZONES, HUB, PODS, PORT = "abc", "10.77.0.1", "10.244.0.0/16", 50051
LONGEST_RUN = 900

# It resets each connection, so that none lingers in the kernel's tables.
_CLIENT = f"""
import socket, struct, sys
for _ in range(int(sys.argv[2])):
    with socket.socket() as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        connection.settimeout(5)
        connection.connect((sys.argv[1], {PORT}))
        print(connection.recv(100).decode())
"""


def run_in_private_network(module: str) -> Iterator[str]:
    """The module's output. No packet leaves its namespaces, and no process outlives it."""
    private = ["unshare", "--net", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"]
    command = ["timeout", "--foreground", "--signal=KILL", str(LONGEST_RUN), *private, sys.executable, "-um", module]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        yield from (line.rstrip() for line in child.stdout)
    if child.returncode:
        raise SystemExit(f"{module} exited with {child.returncode}")


def build() -> None:
    """The control plane and all the servers live in the hub, to which each zone has a link."""
    if os.getpid() != 1 or Path("/proc/net/route").read_text().splitlines()[1:]:
        raise SystemExit("this changes the network, so it runs only in the namespaces of `make bench ARGS=routing`")
    subprocess.run(["mount", "-t", "tmpfs", "none", "/run"], check=True)  # where `ip netns` keeps its names
    _ip("link set lo up", "link add hub type bridge", f"addr add {HUB}/24 dev hub", "link set hub up")
    _ip(f"route add local {PODS} dev lo")
    for host, zone in enumerate(ZONES, 2):
        _ip(f"netns add {zone}", f"link add to-{zone} type veth peer name uplink netns {zone}")
        _ip(f"link set to-{zone} master hub up")
        inside = "link set lo up", f"addr add 10.77.0.{host}/24 dev uplink", "link set uplink up"
        _ip(*(f"-n {zone} {command}" for command in (*inside, f"route add default via {HUB}")))
    threading.Thread(target=_answer, args=[socket.create_server(("", PORT))], daemon=True).start()


def _ip(*commands: str) -> None:
    for command in commands:
        subprocess.run(["ip", *command.split()], check=True)


def _answer(listener: socket.socket) -> None:
    while True:
        with listener.accept()[0] as connection:
            connection.send(connection.getsockname()[0].encode())


def control_plane(binaries: Path) -> ControlPlane:
    return ControlPlane(binaries, ["--bind-address=0.0.0.0"], [HUB])


def start_proxies(plane: ControlPlane) -> None:
    machine_wide = "max-per-core", "tcp-timeout-established", "tcp-timeout-close-wait"
    flags = [f"--kubeconfig={plane.kubeconfig}", f"--master=https://{HUB}:{plane.port}", "--proxy-mode=iptables"]
    flags += [f"--conntrack-{setting}=0" for setting in machine_wide]
    for zone in ZONES:
        proxy = [plane.binaries / "kube-proxy", f"--hostname-override=worker-{zone}", *flags]
        plane.run(f"kube-proxy-{zone}", ["ip", "netns", "exec", zone, *proxy])


def connect(zone: str, address: str, times: int) -> Counter[str]:
    """How many connections each server's address got. It stops at the first that fails."""
    command = ["ip", "netns", "exec", zone, sys.executable, "-Sc", _CLIENT, address, str(times)]
    return Counter(subprocess.run(command, capture_output=True, text=True, check=False).stdout.split())
