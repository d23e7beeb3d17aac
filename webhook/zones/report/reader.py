"""Reading from the cluster, once or continuously: Services, their slices and clients, and podwright's own config."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from webhook.core.install.config_file import parse_config
from webhook.core.install.find import install_namespace, stored_config, webhook_configuration
from webhook.errors import UserError
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.errors import Forbidden
from webhook.kube.client.paths import path
from webhook.kube.informer import ALL, Informer, Store
from webhook.kube.objects import SERVICE_NAME, labels_of
from webhook.kube.supervisor import running
from webhook.kube.types import EndpointSlice, Service
from webhook.names import INSTALL_NAME, INSTALL_NAMESPACE, ZONE_OF
from webhook.zones.report.model import ClusterZones, Question, Reading, Setup, TriedClients
from webhook.zones.report.traffic import traffic_of
from webhook.zones.rules.clients import Clients
from webhook.zones.rules.settings import MOST_CLIENT_NAMESPACES, NamedClients
from webhook.zones.survey import Survey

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
        self.services: list[Service] = list(self.cluster.list(path("services", self.namespace)))
        if self.service and not any(each["metadata"]["name"] == self.service for each in self.services):
            where = f"the namespace {self.namespace}" if self.namespace else "any namespace"
            raise UserError(f"there is no Service {self.service} in {where}")
        slices = list(self.cluster.list(path("endpointslices", self.namespace), {"labelSelector": self._wanted()}))
        self._cluster_zones = _read_cluster_zones(self.cluster, self.question, self._say_once)
        return traffic_of(self.services, slices, self._cluster_zones)

    def _wanted(self) -> str:
        if not self.service:
            return SERVICE_NAME
        children = {each["metadata"]["name"] for each in self.services if labels_of(each).get(ZONE_OF) == self.service}
        return f"{SERVICE_NAME} in ({','.join(sorted({self.service, *children}))})"

    def watch(self) -> Iterator[Reading]:
        """The traffic again after every change. Call `once` first."""
        cluster, namespace, changed = self.cluster, self.namespace or ALL, threading.Event()
        services: Store[Any] = Store(Informer(cluster, "services", namespace=namespace), dict)
        query = {"labelSelector": SERVICE_NAME}  # a per-zone Service may come later
        slices: Store[Any] = Store(
            Informer(cluster, "endpointslices", query, namespace=namespace), dict, choose=newer_slice
        )
        for each in services, slices:
            each.subscribe(lambda *_: changed.set(), lambda _: changed.set())
        refresh_at, reported = time.monotonic() + REFRESH_SECONDS, ""
        with running([services, slices]):
            while True:
                changed.wait(None if reported else refresh_at - time.monotonic())
                time.sleep(SETTLE_SECONDS)
                changed.clear()
                if (problem := services.problem or slices.problem) and not reported:
                    self.say(f"warning: the view may be out of date; retrying: {problem}")
                reported = problem
                if time.monotonic() > refresh_at and not problem:
                    refresh_at = time.monotonic() + REFRESH_SECONDS
                    self._refresh_cluster_zones()
                is_synced = services.is_synced() and slices.is_synced()
                if is_synced and (
                    reading := self._try_reading(list(services.items.values()), list(slices.items.values()))
                ):
                    yield reading

    def _try_reading(self, services: list[Service], slices: list[EndpointSlice]) -> Reading | None:
        """The survey reads as it goes. If that fails, the next refresh tries again."""
        try:
            return traffic_of(services, slices, self._cluster_zones)
        except UserError as error:
            self._say_once(f"warning: the view may be out of date; retrying: {error}")
            return None

    def _refresh_cluster_zones(self) -> None:
        try:
            self._cluster_zones = _read_cluster_zones(self.cluster, self.question, self._say_once)
        except UserError as error:
            self._say_once(f"warning: nodes and clients may be out of date: {error}")


def newer_slice(old: EndpointSlice, new: EndpointSlice) -> EndpointSlice:
    """A lagging API server can serve an older generation after a newer one. A new UID starts the count again."""
    before, after = old["metadata"], new["metadata"]
    return old if before["uid"] == after["uid"] and after.get("generation", 0) < before.get("generation", 0) else new


def _read_cluster_zones(cluster: Cluster, question: Question, say: Callable[..., None]) -> ClusterZones:
    setup = _read_setup(cluster, say)
    meter_enabled = setup.config.meter.enabled if setup.is_installed else None
    survey = Survey(cluster, question.namespace, meter_enabled=meter_enabled)
    if not survey.nodes:
        say("note: no node could be listed, so a zone that has no server may be missing")
    tried = _tried_clients(cluster, survey, question, question.clients) if question.clients else None
    return ClusterZones(survey, question, setup, tried)


def _tried_clients(cluster: Cluster, survey: Survey, question: Question, selector: str) -> TriedClients:
    namespaces = question.clients_namespaces or ((question.namespace,) if question.namespace else ())
    named = NamedClients(namespaces or _namespaces_with(cluster, selector), selector)
    if len(named.namespaces) > MOST_CLIENT_NAMESPACES:
        problem = f"--clients matches pods in over {MOST_CLIENT_NAMESPACES} namespaces, more than a Service may name"
        return TriedClients(named, Clients(problem=problem))
    if (found := survey.clients(named)) is None:
        raise UserError(f"--clients {named.describe()}: you may not list those pods, or see which zones they are in")
    if found.problem:
        raise UserError(f"--clients {named.describe()} matches no pod on a Ready node (see --clients-namespace)")
    return TriedClients(named, found)


def _namespaces_with(cluster: Cluster, selector: str) -> tuple[str, ...]:
    """An annotation cannot say "all namespaces", so the advice must list them."""
    try:
        pods = cluster.list(path("pods"), {"labelSelector": selector}, metadata=True)
        return tuple(sorted({pod["metadata"]["namespace"] for pod in pods}))
    except Forbidden:
        return ()


def _read_setup(cluster: Cluster, say: Callable[..., None]) -> Setup:
    namespace = INSTALL_NAMESPACE
    with suppress(Forbidden):
        namespace = install_namespace(webhook_configuration(cluster))
    try:
        if (text := stored_config(cluster, namespace)) is None:
            return Setup()
        return Setup(True, parse_config(f"configmap/{INSTALL_NAME} in {namespace}", text), namespace)
    except UserError as error:
        cause = f"you may not read podwright's config in {namespace}" if isinstance(error, Forbidden) else error
        say(f"note: using the default config: {cause}")
        return Setup(None, namespace=namespace)
