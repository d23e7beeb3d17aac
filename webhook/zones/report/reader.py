"""Reading Services and their slices from the cluster, once or continuously."""

import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from webhook.errors import UserError
from webhook.kube.cache import Cache
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.paths import path
from webhook.kube.objects import SERVICE_NAME, Object, labels_of
from webhook.kube.supervisor import Supervisor
from webhook.kube.types import EndpointSlice, Service
from webhook.names import ZONE, ZONE_OF
from webhook.zones.report.advice import NO_ZONE_LABEL
from webhook.zones.report.endpoints import newer_slice
from webhook.zones.report.model import Question, Reading, ServiceTraffic
from webhook.zones.report.naming import name_warnings
from webhook.zones.report.surroundings import read_cluster_zones
from webhook.zones.report.traffic import traffic_of
from webhook.zones.rules.per_zone_services import why_not_splittable, zone_services

REFRESH_SECONDS = 15
SETTLE_SECONDS = 0.2


@dataclass
class TrafficReader:
    cluster: Cluster
    question: Question
    say: Callable[..., None]

    def __post_init__(self) -> None:
        self.namespace, self.service = self.question.namespace, self.question.service
        self._say_once = cache(self.say)

    def once(self) -> Reading:
        self._services: list[Service] = list(self.cluster.list(path("services", self.namespace)))
        if self.service and not any(each["metadata"]["name"] == self.service for each in self._services):
            where = f"the namespace {self.namespace}" if self.namespace else "any namespace"
            raise UserError(f"there is no Service {self.service} in {where}")
        slices = list(self.cluster.list(path("endpointslices", self.namespace), {"labelSelector": self._wanted()}))
        self._cluster_zones = read_cluster_zones(self.cluster, self.question, self._say_once)
        return traffic_of(self._services, slices, self._cluster_zones)

    def _wanted(self) -> str:
        if not self.service:
            return SERVICE_NAME
        children = {each["metadata"]["name"] for each in self._services if labels_of(each).get(ZONE_OF) == self.service}
        return f"{SERVICE_NAME} in ({','.join(sorted({self.service, *children}))})"

    def watch(self) -> Iterator[Reading]:
        """The traffic again after every change. Call `once` first."""
        changed = threading.Event()
        services: Cache[Any] = Cache(self.cluster, "services", dict, namespace=self.namespace, metadata=False)
        slices: Cache[Any] = Cache(
            self.cluster,
            "endpointslices",
            dict,
            {"labelSelector": SERVICE_NAME},  # a per-zone Service may come later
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
                    self._refresh_cluster_zones()
                    changed.set()
                if changed.is_set() and services.watch.synced.is_set() and slices.watch.synced.is_set():
                    changed.clear()
                    if reading := self._try_reading(list(services.items.values()), list(slices.items.values())):
                        yield reading
        finally:
            supervisor.stop()

    def per_zone_services(self, traffic: ServiceTraffic) -> list[Object]:
        """Call `once` first."""
        service, namespace = traffic.service, traffic.service["metadata"]["namespace"]
        obstacle = why_not_splittable(service)
        pods = [] if obstacle else list(self._pod_zones(namespace, service["spec"]["selector"]))
        zones = {*self._cluster_zones.zones, *(each.zone for each in traffic.routed.servers), *pods} - {""}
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
        if empty := sorted(zones - traffic.routed.ready_by_zone.keys()):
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

    def _try_reading(self, services: list[Service], slices: list[EndpointSlice]) -> Reading | None:
        """The survey reads as it goes. If that fails, the next refresh tries again."""
        try:
            return traffic_of(services, slices, self._cluster_zones)
        except UserError as error:
            self._say_once(f"warning: the view may be out of date; retrying: {error}")
            return None

    def _refresh_cluster_zones(self) -> None:
        try:
            self._cluster_zones = read_cluster_zones(self.cluster, self.question, self._say_once)
        except UserError as error:
            self._say_once(f"warning: nodes and clients may be out of date: {error}")
