"""Reads what `zones`, `audit` and `doctor` need to model a Service: nodes, clients, measured traffic and proxies.

Each thing is read once, when it is first needed, with whatever rights the user has.
"""

import time
from collections import Counter
from collections.abc import Iterable, Mapping
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple, cast

from webhook.kube.client.cluster import Cluster
from webhook.kube.client.errors import Forbidden, NotFound
from webhook.kube.client.paths import path
from webhook.kube.objects import Strings, annotations_of, dig, is_ready, labels_of
from webhook.kube.selectors import parse_selector
from webhook.kube.types import EndpointSlice, Namespace, Node, Pod, Service
from webhook.names import PER_ZONE, ZONE
from webhook.zones.meter.records import API_VERSION, read_records
from webhook.zones.proxies import Proxies, Unread
from webhook.zones.proxy_discovery import find_if_allowed, find_proxies
from webhook.zones.rules.clients import ClientPod, Clients, client_pod, clients_from
from webhook.zones.rules.layout import NO_ZONE
from webhook.zones.rules.measured import GapCause, TrafficRecord
from webhook.zones.rules.service import RoutedService
from webhook.zones.rules.settings import NamedClients, Settings, asks_for_routing, read_settings
from webhook.zones.rules.slices import read_slice, zone_of_node


class Metering(NamedTuple):
    is_on: bool = False
    may_read: bool = True
    records: Mapping[str, TrafficRecord | None] = {}  # by namespace. None for one that this release cannot read.

    def current_record(self, namespace: str) -> TrafficRecord | None:
        record = self.records.get(namespace)
        return record if record and record.is_current(time.time()) else None


class Unmeasured(Enum):
    """Why the meter does not tell where all of a Service's clients are."""

    METER_OFF = auto()
    HIDDEN = auto()  # from the user
    NO_RECORD = auto()  # or one that has expired
    BYPASSED = auto()
    UNSEEN_NODES = auto()
    TOO_LITTLE_TRAFFIC = auto()


class Survey:
    def __init__(self, cluster: Cluster, namespace: str | None, *, meter_enabled: bool | None = None) -> None:
        """`namespace` is that of the Services, or None for all. `meter_enabled` is the config's, if that is known."""
        self._cluster, self._namespace, self._meter_enabled = cluster, namespace, meter_enabled
        self._pods: dict[str | None, list[tuple[Strings, ClientPod]] | None] = {}

    @cached_property
    def nodes(self) -> dict[str, Node]:
        """Empty if the user may not list them."""
        try:
            return {each["metadata"]["name"]: _slim(each) for each in self._cluster.list(path("nodes"))}
        except Forbidden:
            return {}

    @cached_property
    def namespaces(self) -> dict[str, Namespace]:
        """Those that the user may read."""
        try:
            return {each["metadata"]["name"]: each for each in self._cluster.list(path("namespaces"), metadata=True)}
        except Forbidden:
            pass
        try:
            own = self._namespace and self._cluster.find(path("namespaces", name=self._namespace))
        except Forbidden:
            return {}
        return {own["metadata"]["name"]: own} if own else {}

    @cached_property
    def proxies(self) -> Proxies:
        return find_proxies(self._cluster, self._namespace, self.namespaces, self.nodes.values())

    @cached_property
    def metering(self) -> Metering:
        if self._meter_enabled is False:  # the leader takes no notice of records that are left over
            return Metering()
        try:
            return Metering(is_on=True, records=read_records(self._cluster, self._namespace))
        except NotFound:
            return Metering(is_on=bool(self._meter_enabled))
        except Forbidden:  # a tenant is told that even about an API that is absent
            is_on = self._meter_enabled or find_if_allowed(self._cluster, f"/apis/{API_VERSION}") is not None
            return Metering(is_on=is_on, may_read=False)

    def with_measurements(self, service: Service, named: Clients) -> Clients:
        metadata = service["metadata"]
        record = self.metering.records.get(metadata["namespace"])
        clients = record.clients_of(metadata["name"], metadata["uid"], named, time.time()) if record else named
        return named._replace(rates=clients.rates) if record and self.has_only_named_clients(service) else clients

    def has_only_named_clients(self, service: Service) -> bool:
        """Per-zone Services follow named clients: those dial the copies, so the parent's counts do not show them."""
        if PER_ZONE not in annotations_of(service):
            return False
        return not asks_for_routing(service, self.namespaces.get(service["metadata"]["namespace"], {"metadata": {}}))

    def why_unmeasured(self, namespace: str, clients: Clients) -> Unmeasured | None:
        record = self.metering.current_record(namespace)
        if not self.metering.is_on:
            return Unmeasured.METER_OFF
        if not self.metering.may_read:
            return Unmeasured.HIDDEN
        if record is None:
            return Unmeasured.NO_RECORD
        if record.unknown_zones:
            causes = {each.cause for each in record.gaps if each.zone in record.unknown_zones}
            return Unmeasured.BYPASSED if GapCause.BYPASSED in causes else Unmeasured.UNSEEN_NODES
        return None if clients.are_measured else Unmeasured.TOO_LITTLE_TRAFFIC

    def zone_of(self, node: str) -> str | None:
        return zone_of_node(labels_of(self.nodes[node])) if node in self.nodes else None

    def routed(self, service: Service, slices: Iterable[EndpointSlice], max_load: float) -> RoutedService:
        """If the user may not list its clients or read its measurements, podwright's own record of them stands in."""
        settings, located = read_settings(service), [read_slice(each).located(self.zone_of) for each in slices]
        clients = self._clients_of(settings)
        are_counts_hidden = self.metering.is_on and not self.metering.may_read
        if clients is None or (are_counts_hidden and not self.has_only_named_clients(service)):
            recorded = RoutedService(settings, located, Clients(), max_load).recorded
            clients = Clients(recorded[0], are_hidden=True) if recorded else clients or Clients(are_hidden=True)
        return RoutedService(settings, located, self.with_measurements(service, clients), max_load)

    def why_unread(self, service: Service, settings: Settings) -> Unread | None:
        own = [service["metadata"]["namespace"]]
        return self.proxies.why_unread(service, (settings.clients and settings.clients.namespaces) or own)

    def clients(self, named: NamedClients) -> Clients | None:
        """None if the user may not see where they are. Without namespaces, they are looked for in all."""
        matches, found = parse_selector(named.selector), Counter[ClientPod]()
        for namespace in named.namespaces or [None]:
            if namespace not in self._pods:
                self._pods[namespace] = self._list_pods(namespace)
            if (pods := self._pods[namespace]) is None:
                return None
            found.update(pod for labels, pod in pods if matches(labels))
        if not self.nodes and any(pod.zone == NO_ZONE for pod in found):
            return None
        return clients_from(found, named, [each for each in named.namespaces if self._is_absent(each)])

    def _is_absent(self, namespace: str) -> bool:
        if self._pods[namespace] or namespace in self.namespaces:
            return False
        try:
            return self._cluster.find(path("namespaces", name=namespace)) is None
        except Forbidden:
            return False

    def _clients_of(self, settings: Settings) -> Clients | None:
        return self.clients(settings.clients) if settings.clients else Clients(problem=settings.clients_problem)

    def _list_pods(self, namespace: str | None) -> list[tuple[Strings, ClientPod]] | None:
        try:
            pods = self._cluster.list(path("pods", namespace))
            return [(labels_of(pod), client) for pod in pods if (client := self._located(pod))]
        except Forbidden:
            return None

    def _located(self, pod: Pod) -> ClientPod | None:
        if (client := client_pod(pod)) is None:
            return None
        if not self.nodes:
            return client._replace(zone=labels_of(pod).get(ZONE) or annotations_of(pod).get(ZONE, NO_ZONE))
        node = self.nodes.get(client.node)
        return client._replace(zone=zone_of_node(labels_of(node))) if node and is_ready(node) else None


def _slim(node: Node) -> Node:
    """Without its list of images, which is most of it."""
    annotations = dict.fromkeys(annotations_of(node), "")
    metadata = {"name": node["metadata"]["name"], "labels": labels_of(node), "annotations": annotations}
    status = {field: dig(node, "status", field) for field in ("conditions", "allocatable")}
    return cast(Node, {"metadata": metadata, "spec": node.get("spec") or {}, "status": status})
