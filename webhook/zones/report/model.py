"""What `zones` is asked, what it knows of the cluster, and what it finds."""

import ipaddress
import shlex
from collections import defaultdict
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from webhook.config import Config
from webhook.kube.objects import dig, labels_of
from webhook.kube.types import Namespace, Service
from webhook.names import COPIED_FROM_MINOR, INSTALL_NAMESPACE, ZONE_ROUTING
from webhook.zones.proxies import Unread
from webhook.zones.report.auto_hints import Workers
from webhook.zones.report.estimate import Estimate
from webhook.zones.report.measurement import Measurement, PerDay
from webhook.zones.rules.ceilings import OTHER_ZONES
from webhook.zones.rules.clients import Clients
from webhook.zones.rules.layout import NO_ZONE
from webhook.zones.rules.measured import ServiceCounts
from webhook.zones.rules.service import RoutedService
from webhook.zones.rules.settings import OPTED_OUT, NamedClients
from webhook.zones.rules.slices import Server, servers_in
from webhook.zones.survey import Survey


class Endpoint(NamedTuple):
    server: Server
    addresses: list[str]  # one for each IP family, the Service's first family first


class Question(NamedTuple):
    namespace: str | None = None  # None for all
    service: str | None = None
    clients: str | None = None
    clients_namespaces: tuple[str, ...] = ()
    max_load: float | None = None
    price: float | None = None  # of a gigabyte that crosses zones


class Setup(NamedTuple):
    """podwright's install, as far as the user may see it."""

    is_installed: bool | None = False  # None if its config cannot be read
    config: Config = Config()
    namespace: str = INSTALL_NAMESPACE


class TriedClients(NamedTuple):
    """Those of --clients."""

    named: NamedClients
    found: Clients


@dataclass
class ClusterZones:
    """The cluster around the Services."""

    survey: Survey
    question: Question = field(default_factory=Question)
    setup: Setup = field(default_factory=Setup)
    tried: TriedClients | None = None

    @property
    def max_load(self) -> float:
        return self.question.max_load or self.setup.config.zones.max_load

    @cached_property
    def zones(self) -> set[str]:
        return {zone for node in self.survey.nodes if (zone := self.survey.zone_of(node))}

    @cached_property
    def workers(self) -> Workers:
        workers = Workers()
        for node in self.survey.nodes.values():
            workers.add(node)
        return workers

    def namespace_of(self, service: Service) -> Namespace:
        """Without labels if the user may not read it."""
        name = service["metadata"]["namespace"]
        return self.survey.namespaces.get(name) or {"metadata": {"name": name}}

    def counts_of(self, service: Service) -> ServiceCounts | None:
        metadata = service["metadata"]
        record = self.survey.metering.current_record(metadata["namespace"])
        return record.counts_of(metadata["name"], metadata["uid"]) if record else None

    def withholds_zone(self) -> bool:
        """Whether labels are off, on a cluster that does not add the zone itself."""
        return not self.setup.config.topology.labels and self.survey.proxies.minor_version < COPIED_FROM_MINOR


class SetupOrder(IntEnum):
    """The label comes last, so that the first hints are already the right ones."""

    INSTALL = 1
    SERVICE = 2
    LABEL = 3
    CHECK = 4


class SetupCommand(NamedTuple):
    """One that guards Services. Those that differ only in their Services can be run as one."""

    stage: SetupOrder
    words: tuple[str, ...]
    services: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()
    remark: str = ""

    def __str__(self) -> str:
        return shlex.join([*self.words, *self.services, *self.arguments]) + (self.remark and f"   # {self.remark}")


class Note(NamedTuple):
    text: str  # about one Service
    brief: str = ""  # the same for all Services with that cause. Empty if it is not worth a line below the table.


@dataclass
class ServiceTraffic:
    service: Service
    routed: RoutedService
    per_zone: dict[str, RoutedService]  # its per-zone Services
    parent: str | None  # of a per-zone Service, if it exists
    routing: str
    left_alone: str  # why, or empty
    unread: Unread | None
    late_nodes: list[str]  # whose zone the slices have not caught up with
    today: Estimate
    unrouted: Estimate
    guarded: Estimate  # empty where nothing is promised
    preferring_zone: Estimate
    measurement: Measurement | None = None  # with that of its per-zone Services
    per_day: PerDay = field(default_factory=PerDay)
    would_gain: bool = False
    would_cross_more: bool = False  # when guarded, with no known overload to make that worthwhile
    next_steps: list[SetupCommand] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.service["metadata"]["name"]

    @property
    def namespace(self) -> str:
        return self.service["metadata"]["namespace"]

    @property
    def title(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def clients(self) -> str:
        clients = self.routed.clients
        if not clients.are_known:
            return "unknown"
        # podwright's record of clients that nothing names can only come from the meter.
        return "measured" if clients.are_measured or not self.routed.settings.clients else "named"

    @cached_property
    def endpoints(self) -> list[Endpoint]:
        return list_endpoints(self.routed)

    @property
    def advice(self) -> list[str]:
        return [note.text for note in self.notes]

    @property
    def has_no_selector(self) -> bool:
        return not dig(self.service, "spec", "selector")

    @property
    def opted_out(self) -> bool:
        return labels_of(self.service).get(ZONE_ROUTING) == OPTED_OUT


@dataclass
class Reading:
    services: list[ServiceTraffic]
    cluster_zones: ClusterZones

    @property
    def max_load(self) -> float:
        return self.cluster_zones.max_load

    @cached_property
    def parents(self) -> list[ServiceTraffic]:
        """A per-zone Service is counted with its parent, unless it was asked for by name."""
        return [each for each in self.services if not each.parent] or self.services

    @cached_property
    def is_measured(self) -> bool:
        return any(each.today.is_of_bytes for each in self.parents)

    @cached_property
    def zones(self) -> list[str]:
        used = {zone for each in self.services for zone in (*each.routed.clients.ceilings, *each.routed.ready_by_zone)}
        return sorted((used | self.cluster_zones.zones) - {NO_ZONE, OTHER_ZONES})

    def name_of(self, traffic: ServiceTraffic) -> str:
        return traffic.name if self.cluster_zones.question.namespace else traffic.title

    def servers_by_zone(self, traffic: ServiceTraffic) -> str:
        """Such as 1/4/4, or 1/4/4+2 with two in no zone."""
        servers = traffic.routed.ready_by_zone
        counts = "/".join(str(servers[zone]) for zone in self.zones) or "0"
        return f"{counts}+{servers[NO_ZONE]}" if servers[NO_ZONE] else counts


def list_endpoints(service: RoutedService) -> list[Endpoint]:
    """Each pod once, by zone. One that only has an address of the second family is listed too."""
    first = {each.address for each in service.servers}
    others: dict[str, list[Server]] = defaultdict(list)
    for each in servers_in(service.slices):
        if each.address not in first:
            others[each.pod or each.address].append(each)
    groups = [[each, *others.pop(each.pod, [])] for each in service.servers] + list(others.values())
    endpoints = [Endpoint(group[0], [each.address for each in group]) for group in groups]
    return sorted(endpoints, key=lambda each: (each.server.zone, _sortable(each.server.address)))


def _sortable(address: str) -> bytes:
    try:
        return ipaddress.ip_address(address).packed
    except ValueError:
        return address.encode()
