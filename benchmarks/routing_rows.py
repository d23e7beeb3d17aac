"""The clusters that the part `routing` measures, and what podwright must reach in each."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import NamedTuple

from benchmarks.sampling import highest_share
from webhook import names
from webhook.demo.control_plane import ControlPlane
from webhook.demo.story import ZONES
from webhook.kube.client.paths import path
from webhook.kube.objects import Object

LIMIT = 1.5
EVEN, ONLY_FIRST = (1, 1, 1), (1, 0, 0)
NAMED_CLIENTS = {names.CLIENTS: "app=client"}


class Outcome(NamedTuple):
    cross_zone: float  # a share of the connections
    busiest: float  # that server's load over an even share

    def __str__(self) -> str:
        return f"{self.cross_zone:.1%}, {self.busiest:.2f} x"


class Row(NamedTuple):
    servers: tuple[int, int, int]
    clients: tuple[int, int, int]  # pods, which call equally often
    goal: Outcome
    situation: str = ""
    nodes: Callable[[ControlPlane], AbstractContextManager[object]] = nullcontext
    is_named: bool = False
    is_node_port: bool = False  # the connections enter through the first zone's node, and the clients are idle

    @property
    def title(self) -> str:
        servers, clients = ("/".join(map(str, each)) for each in (self.servers, self.clients))
        title = f"servers {servers}, {'named' if self.is_named else 'unnamed'} clients {clients}"
        return f"{title}, {self.situation}" if self.situation else title


def sampling_bound(row: Row, connections: int) -> Outcome:
    servers = sum(row.servers)
    busiest = highest_share(row.goal.busiest / servers, connections, servers)
    return Outcome(highest_share(row.goal.cross_zone, connections), busiest * servers)


@contextmanager
def _first_node_has(spec: Object, plane: ControlPlane) -> Iterator[None]:
    url = path("nodes", name="worker-a")
    plane.cluster.merge(url, {"spec": spec})
    yield
    plane.cluster.merge(url, {"spec": dict.fromkeys(spec)})


@contextmanager
def _small_nodes(plane: ControlPlane) -> Iterator[None]:
    """The first zone has one node of 64 cores, and each other has four of 16."""

    def resize(node: str, cores: str) -> None:
        status = {"capacity": {"cpu": cores}, "allocatable": {"cpu": cores}}
        plane.cluster.merge(path("nodes", name=node) + "/status", {"status": status})

    added = {f"small-{at}{zone[-1]}": zone for zone in ZONES[1:] for at in range(3)}
    for node, zone in added.items():
        plane.add_node(node, {names.ZONE: zone})
    for node in *added, "worker-b", "worker-c":
        resize(node, "16")
    yield
    plane.kubectl("delete", "nodes", *added)
    for node in "worker-b", "worker-c":
        resize(node, "64")


_cordoned = partial(_first_node_has, {"unschedulable": True})
_tainted = partial(_first_node_has, {"taints": [{"key": "dedicated", "effect": "NoSchedule"}]})

KNOWN_CLIENTS = (
    Row((3, 3, 2), EVEN, Outcome(0, 4 / 3), is_named=True),
    Row((1, 4, 4), EVEN, Outcome(1 / 6, 3 / 2), is_named=True),
    Row((5, 12, 13), EVEN, Outcome(2 / 21, 10 / 7), is_named=True),
    Row((4, 4, 4), (8, 1, 1), Outcome(12 / 35, 48 / 35), is_named=True),
    Row((0, 3, 3), EVEN, Outcome(1 / 3, 1), is_named=True),
)
# Each zone uses six of the nine servers, its own first.
UNKNOWN_CLIENTS = (
    Row((3, 3, 3), EVEN, Outcome(1 / 2, LIMIT)),
    Row((3, 3, 3), ONLY_FIRST, Outcome(1 / 2, LIMIT)),
    Row((1, 4, 4), EVEN, Outcome(1 / 2, LIMIT), "the first zone's node cordoned", _cordoned),
    Row((1, 4, 4), EVEN, Outcome(1 / 2, LIMIT), "the first zone's node tainted", _tainted),
    Row((1, 4, 4), EVEN, Outcome(1 / 2, LIMIT), "one large node against four small ones", _small_nodes),
    Row(
        (1, 4, 4),
        (0, 1, 1),
        Outcome(5 / 6, LIMIT),
        "a NodePort entered through the first zone's node",
        is_named=True,
        is_node_port=True,
    ),
)
