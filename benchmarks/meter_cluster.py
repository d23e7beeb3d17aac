"""One cluster with six nodes: three zones for each mode of kube-proxy. Each node runs the real meter.

Each mode has a namespace, whose pods run on the nodes of that mode. So both are measured at the same time.
"""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from benchmarks import pod_network, zone_network
from benchmarks.pod_network import CLIENTS, SERVERS, Address, Pod, dial, exchange
from benchmarks.zone_network import ADDRESSES, HUB, MODES, NODES, PORT
from tests.objects import make_pod
from tests.support import Space
from tests.support.meters import ONLY_NET_ADMIN, OWN, install_meter, meter_token
from tests.support.routing import add_service
from webhook import names
from webhook.demo.binaries import DEFAULT_VERSION, control_plane_binaries
from webhook.demo.control_plane import ControlPlane
from webhook.demo.process import Process, podwright_command, wait_for
from webhook.kube.client.paths import path, pod_path
from webhook.kube.objects import SERVICE_NAME, Object
from webhook.zones.meter.protocol import LONGEST_ROUND
from webhook.zones.meter.records import read_records

WINDOW, ROUND = 120, LONGEST_ROUND  # the shortest window that has rounds of the real length
Servers = tuple[int, int, int]
Result = tuple[str, bool | None]  # a line of figures, and whether they meet their goal, if they have one


class MeterCluster:
    def __init__(self, plane: ControlPlane, servers_pid: int) -> None:
        self.plane, self.servers_pid = plane, servers_pid
        self.meters: dict[str, Process] = {}
        add_endpoints(plane, "default", "kubernetes", [HUB], {"name": "https", "port": plane.port})  # for the probe
        for node in NODES:
            plane.add_node(node, {names.ZONE: f"zone-{node[-1]}"})
            zone_network.set_address(plane, node, ADDRESSES[node])
            zone_network.start_proxy(plane, node, *node.split("-"))
        os.environ["POD_IP"] = HUB
        self.install = install_meter(plane, WINDOW)
        self.spaces = {mode: Space(plane) for mode in MODES}
        for pod in SERVERS:
            self._add_pod(pod)

    def _add_pod(self, pod: Pod) -> None:
        space = self.spaces[pod.node.partition("-")[0]]
        created = space.create(make_pod(pod.name, command=None, spec={"nodeName": pod.node}))
        status = {"phase": "Running", "podIP": pod.addresses[0], "podIPs": [{"ip": each} for each in pod.addresses]}
        status["conditions"] = [{"type": "Ready", "status": "True"}]
        space.cluster.merge(pod_path(created) + "/status", {"status": status})

    def add_service(self, mode: str, name: str, servers: Servers, **settings: object) -> Object:
        """It selects so many of the servers in each zone."""
        space, selector = self.spaces[mode], {"servers-{}{}{}".format(*servers): "true"}
        for pod in servers_of(mode, servers):
            space.cluster.merge(space.url("pods", pod.name), {"metadata": {"labels": selector}})
        return add_service(space, name, selector=selector, **settings)

    def wait_for_proxies(self) -> None:
        """A kube-proxy that knows the newest Service knows all that came before it."""

        def answers(client: Pod, address: Address) -> bool:
            try:
                with dial(client.name, address, seconds=0.5) as connection:
                    return bool(exchange(connection))
            except OSError:
                return False

        address = address_of(self.add_service(MODES[0], "newest", (1, 1, 1)))
        for node, client in CLIENTS.items():
            wait_for(f"kube-proxy on {node}", partial(answers, client, address), 300)
        self.plane.cluster.send("DELETE", self.spaces[MODES[0]].url("services", "newest"))

    def start_meters(self, nodes: Sequence[str] = NODES) -> None:
        """And waits until they report."""
        kubeconfig = self.plane.kubeconfig_for(OWN, names.METER)
        kubeconfig.write_text(kubeconfig.read_text().replace("127.0.0.1", HUB))
        for node in nodes:
            token = self.plane.directory / f"{node}.token"
            token.write_text(meter_token(self.plane.cluster, node))
            meter = [*podwright_command(), "meter", f"--kubeconfig={kubeconfig}", f"--token-file={token}"]
            (self.plane.directory / f"meter-{node}.log").unlink(missing_ok=True)
            self.meters[node] = self.plane.run(f"meter-{node}", [*enter(node), *ONLY_NET_ADMIN, *meter])

        def reports(meter: Process) -> bool:
            meter.check_alive()
            return "reporting to the leader" in meter.log.read_text()

        for node in nodes:
            wait_for(f"the meter on {node}", partial(reports, self.meters[node]))

    def kill_meters(self) -> None:
        for node in list(self.meters):
            self.meters.pop(node).check_alive()
            self.plane.processes.pop(f"meter-{node}").kill()

    def wait_for_records(self) -> None:
        """Until each holds a round that began after this call. That round has then just ended."""
        wanted = time.time() + 1

        def are_written() -> bool:
            records = read_records(self.plane.cluster, None)
            return all(each.name in records and records[each.name].written_at > wanted for each in self.spaces.values())

        wait_for("the traffic records", are_written)


@contextmanager
def meter_cluster() -> Iterator[MeterCluster]:
    zone_network.build()
    servers_pid, dual_stack = pod_network.build(), "--service-cluster-ip-range=10.96.0.0/16,fd96::/112"
    with zone_network.control_plane(control_plane_binaries(DEFAULT_VERSION), dual_stack) as plane:
        yield MeterCluster(plane, servers_pid)


def enter(namespace: str) -> list[str]:
    return ["nsenter", f"--net=/run/netns/{namespace}"]


def servers_of(mode: str, servers: Servers) -> list[Pod]:
    return [Pod(f"{mode}-{zone}", rank) for zone, count in zip("abc", servers, strict=True) for rank in range(count)]


def client_in(mode: str, zone: str) -> str:
    return CLIENTS[f"{mode}-{zone}"].name


def address_of(service: Object) -> Address:
    return service["spec"]["clusterIP"], PORT


def add_endpoints(plane: ControlPlane, namespace: str, service: str, addresses: Sequence[str], port: Object) -> None:
    """For a Service that has no selector."""
    endpoint_slice = {
        "metadata": {"name": service, "labels": {SERVICE_NAME: service}},
        "addressType": "IPv4",
        "ports": [port],
        "endpoints": [{"addresses": [each]} for each in addresses],
    }
    plane.cluster.send("POST", path("endpointslices", namespace), body=endpoint_slice)
