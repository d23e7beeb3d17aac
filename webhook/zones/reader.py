"""Reading Services, slices, nodes and clients from the cluster, once or continuously."""

import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from webhook.cluster.cache import Cache
from webhook.cluster.client import Cluster
from webhook.cluster.errors import ClusterError, Forbidden
from webhook.cluster.paths import path
from webhook.errors import UserError
from webhook.installation.find import withholds_zone_label
from webhook.kube.objects import Object, annotations_of, is_finished, labels_of
from webhook.kube.slices import SERVICE_NAME
from webhook.kube.types import Service
from webhook.policy.names import ZONE
from webhook.policy.zone_services import why_not_splittable, zone_services
from webhook.runtime.supervisor import Supervisor
from webhook.zones.auto_hints import Workers, lacks_auto_hints, ready_workers
from webhook.zones.endpoints import newer_slice
from webhook.zones.estimate import Clients, Place
from webhook.zones.naming import name_warnings
from webhook.zones.traffic import NO_ZONE_LABEL, ClusterZones, ServiceTraffic, traffic_of

REFRESH_SECONDS = 15
SETTLE_SECONDS = 0.2


@dataclass
class TrafficReader:
    cluster: Cluster
    namespace: str | None
    service: str | None
    clients: str | None
    clients_namespace: str | None
    say: Callable[..., None]

    def __post_init__(self) -> None:
        self._slice_query = {"labelSelector": f"{SERVICE_NAME}={self.service}" if self.service else SERVICE_NAME}
        self._say_once = cache(self.say)

    def once(self) -> list[ServiceTraffic]:
        self._services: list[Service] = list(self.cluster.list(path("services", self.namespace)))
        if self.service and not any(each["metadata"]["name"] == self.service for each in self._services):
            where = f"the namespace {self.namespace}" if self.namespace else "any namespace"
            raise UserError(f"there is no Service {self.service} in {where}")
        slices = list(self.cluster.list(path("endpointslices", self.namespace), self._slice_query))
        self._cluster_zones = self._read_cluster_zones(whole_nodes=lacks_auto_hints(self._services, slices))
        return traffic_of(self._services, slices, self._cluster_zones, self.service, worst_first=not self.namespace)

    def watch(self) -> Iterator[list[ServiceTraffic]]:
        """The traffic again after every change. Call `once` first."""
        changed = threading.Event()
        services: Cache[Any] = Cache(self.cluster, "services", dict, namespace=self.namespace, metadata=False)
        slices: Cache[Any] = Cache(
            self.cluster,
            "endpointslices",
            dict,
            self._slice_query,
            namespace=self.namespace,
            metadata=False,
            choose=newer_slice,
        )
        for each in services, slices:
            each.subscribe(lambda *_: changed.set())
        supervisor = Supervisor([services.watch, slices.watch])
        supervisor.start()
        refreshed, reported = time.monotonic(), ""
        try:
            while True:
                time.sleep(SETTLE_SECONDS)
                if (problem := services.watch.problem or slices.watch.problem) and not reported:
                    self.say(f"warning: the view may be out of date; retrying: {problem}")
                reported = problem
                if time.monotonic() - refreshed > REFRESH_SECONDS and not problem:
                    refreshed = time.monotonic()
                    stuck = lacks_auto_hints(list(services.items.values()), list(slices.items.values()))
                    self._refresh_cluster_zones(whole_nodes=stuck)
                    changed.set()
                if changed.is_set() and services.watch.synced.is_set() and slices.watch.synced.is_set():
                    changed.clear()
                    yield traffic_of(
                        list(services.items.values()),
                        list(slices.items.values()),
                        self._cluster_zones,
                        self.service,
                        worst_first=not self.namespace,
                    )
        finally:
            supervisor.stop()

    def per_zone_services(self, traffic: ServiceTraffic) -> list[Object]:
        """Call `once` first."""
        service, namespace = traffic.service, traffic.service["metadata"]["namespace"]
        obstacle = why_not_splittable(service)
        pods = [] if obstacle else list(self._pod_zones(namespace, service["spec"]["selector"]))
        zones = {*self._cluster_zones.node_zones.values(), *(each.zone for each in traffic.endpoints), *pods} - {""}
        if obstacle or not zones:
            message = f"{traffic.title} cannot be split: {obstacle or 'no node, endpoint or pod has a zone'}"
            if self.service:
                raise UserError(message)
            self.say(f"note: {message}")
            return []
        if self._cluster_zones.withholds_zone():
            self._say_once(f"warning: {NO_ZONE_LABEL}")
        elif lacking := pods.count(""):
            self.say(
                f"warning: {traffic.title}: {lacking} of {len(pods)} pods lack the label {ZONE}, "
                f"so no per-zone Service selects them. Has the namespace opted in?"
            )
        if empty := sorted(zones - {endpoint.zone for endpoint in traffic.ready}):
            self.say(
                f"warning: {traffic.title}: no ready endpoint in {', '.join(empty)}, "
                "and these Services have no fallback"
            )
        neighbours = [each for each in self._services if each["metadata"]["namespace"] == namespace]
        made = zone_services(service, zones, neighbours)
        self.say(*name_warnings(service, made))
        return made

    def _pod_zones(self, namespace: str, selector: dict[str, str]) -> Iterator[str]:
        query = {"labelSelector": ",".join(map("=".join, selector.items())), "fieldSelector": "spec.nodeName!="}
        return (
            labels_of(pod).get(ZONE, "") for pod in self.cluster.list(path("pods", namespace), query, metadata=True)
        )

    def _refresh_cluster_zones(self, *, whole_nodes: bool) -> None:
        try:
            self._cluster_zones = self._read_cluster_zones(whole_nodes=whole_nodes)
        except UserError as error:
            self._say_once(f"warning: nodes and clients may be out of date: {error}")

    def _read_cluster_zones(self, *, whole_nodes: bool) -> ClusterZones:
        """Whole nodes are heavy, but spare a second listing where the workers are needed."""
        zones, workers = {}, Workers()
        try:
            for node in self.cluster.list(path("nodes"), metadata=not whole_nodes):
                zones[node["metadata"]["name"]] = labels_of(node).get(ZONE, "")
                workers.add(node)
        except Forbidden:
            self._say_once(
                "note: you may not list nodes, so only --clients with pods that have their zone can give an estimate"
            )
        read_workers = (lambda: workers) if whole_nodes and zones else cache(self._read_workers)
        minor, withholds_zone = self.cluster.minor_version(), cache(lambda: withholds_zone_label(self.cluster))
        return ClusterZones(minor, zones, self._read_clients(zones), read_workers, withholds_zone)

    def _read_clients(self, zones: dict[str, str]) -> Clients:
        if not self.clients:
            return Clients(Place(zone, node) for node, zone in zones.items())
        namespace = self.clients_namespace or self.namespace
        pods = self.cluster.list(path("pods", namespace), {"labelSelector": self.clients})
        placed = (
            (pod["spec"].get("nodeName"), labels_of(pod).get(ZONE) or annotations_of(pod).get(ZONE, ""))
            for pod in pods
            if not is_finished(pod)
        )
        if not (places := [Place(zones.get(node, label), node) for node, label in placed if node]):
            where = f"the namespace {namespace} (see --clients-namespace)" if namespace else "any namespace"
            raise UserError(f"--clients {self.clients} matches no scheduled pod in {where}")
        return Clients(places)

    def _read_workers(self) -> Workers | None:
        try:
            return ready_workers(self.cluster.list(path("nodes")))
        except ClusterError:
            return None
