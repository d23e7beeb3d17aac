"""What `zones` is asked, what it knows of the cluster, and what it finds."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from webhook.kube.objects import dig, labels_of
from webhook.kube.types import Namespace, Service
from webhook.policy.config import Config
from webhook.policy.names import COPIED_FROM_MINOR, INSTALL_NAMESPACE, ZONE_ROUTING
from webhook.policy.routing.layout import ROUNDING
from webhook.policy.routing.settings import OPTED_OUT, NamedClients
from webhook.zones.auto_hints import Workers
from webhook.zones.endpoints import Endpoint
from webhook.zones.estimate import Clients, Estimate


class Question(NamedTuple):
    namespace: str | None = None  # None for all
    service: str | None = None
    clients: str | None = None
    clients_namespace: str | None = None
    max_load: float | None = None


class Setup(NamedTuple):
    """podwright's install, as far as the user may see it."""

    is_installed: bool | None = False  # None if its config cannot be read
    config: Config = Config()
    namespace: str = INSTALL_NAMESPACE


@dataclass
class ClusterZones:
    """The cluster around the Services."""

    minor_version: int
    node_zones: dict[str, str]
    clients: Clients  # those of --clients, or else the nodes
    question: Question = field(default_factory=Question)
    setup: Setup = field(default_factory=Setup)
    namespaces: dict[str, Namespace] = field(default_factory=dict)  # those that the user may read
    workers: Workers | None = None
    find_clients: Callable[[NamedClients], Clients | str] = lambda _: "were not looked for"  # or why there are none

    @property
    def max_load(self) -> float:
        return self.question.max_load or self.setup.config.zones.max_load

    def overloads(self, load: float) -> bool:
        return load > self.max_load + ROUNDING

    def withholds_zone(self) -> bool:
        """Whether labels are off, on a cluster that does not add the zone itself."""
        return not self.setup.config.topology.labels and self.minor_version < COPIED_FROM_MINOR


class Stage(IntEnum):
    """The label comes last, so that the first hints are already the right ones."""

    INSTALL = 1
    SERVICE = 2
    SCOPE = 3
    LABEL = 4
    CHECK = 5


class Step(NamedTuple):
    stage: Stage
    command: str


@dataclass
class ServiceTraffic:
    service: Service
    endpoints: list[Endpoint]
    servers: Counter[str]  # the ready ones, by the zone that their node has now
    per_zone: dict[str, list[Endpoint]]  # the endpoints of its per-zone Services
    parent: str | None  # of a per-zone Service, if it exists
    clients: Clients
    clients_note: str
    routing: str
    left_alone: str  # why, or empty
    today: Estimate
    unrouted: Estimate
    guarded: Estimate
    preferring_zone: Estimate
    would_gain: bool
    clients_not_found: bool  # it names its clients, but the nodes had to stand in for them
    next_steps: list[Step] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)

    @property
    def title(self) -> str:
        return f"{self.service['metadata']['namespace']}/{self.service['metadata']['name']}"

    @property
    def ready(self) -> list[Endpoint]:
        return [endpoint for endpoint in self.endpoints if endpoint.ready]

    @property
    def has_no_selector(self) -> bool:
        return not dig(self.service, "spec", "selector")

    @property
    def opted_out(self) -> bool:
        return labels_of(self.service).get(ZONE_ROUTING) == OPTED_OUT


@dataclass
class Reading:
    services: list[ServiceTraffic]
    max_load: float

    @cached_property
    def parents(self) -> list[ServiceTraffic]:
        """A per-zone Service is counted with its parent, unless it was asked for by name."""
        return [each for each in self.services if not each.parent] or self.services

    @cached_property
    def zones(self) -> list[str]:
        return sorted({zone for each in self.services for zone in (*each.clients.by_zone, *each.servers)} - {""})

    def servers_by_zone(self, traffic: ServiceTraffic) -> str:
        """Such as 1/4/4, or 1/4/4+2 with two in no zone."""
        servers = traffic.servers
        counts = "/".join(str(servers[zone]) for zone in self.zones) or "0"
        return f"{counts}+{servers['']}" if servers[""] else counts
