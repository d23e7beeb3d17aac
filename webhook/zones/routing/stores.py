"""What every replica keeps for zone routing: the Services that ask for it, and their EndpointSlices."""

import threading
from typing import Any, NamedTuple

from webhook import names
from webhook.core.view import ClusterView
from webhook.kube.client.paths import path
from webhook.kube.informer import ALL, NamespaceLimit, Store
from webhook.kube.objects import (
    HEADLESS,
    SERVICE_NAME,
    AnyObject,
    annotations_of,
    is_managed_by_kubernetes,
    labels_of,
)
from webhook.kube.rbac import Permission
from webhook.kube.supervisor import FunctionTask, Switch, running
from webhook.kube.types import EndpointSlice, Namespace, Service
from webhook.zones.rules import settings
from webhook.zones.rules.slices import Slice, read_slice, zone_of_node

ENABLED = "config.zones.routing"
PERMISSIONS = (
    Permission("services", "list watch", when=ENABLED),
    Permission("endpointslices.discovery.k8s.io", "list watch", when=ENABLED),
)
MOST_SERVICES, MOST_ENDPOINTS = 2000, 100_000  # in each namespace
SLICE_SIZE = 5  # a slice takes the memory of about this many endpoints
TOO_MANY = f"its namespace has more than {MOST_SERVICES:,} guarded Services or {MOST_ENDPOINTS:,} endpoints"


class GuardedService(NamedTuple):
    uid: str
    settings: settings.Settings


class RoutingStores:
    """Get it with `view.shared`. Every namespace is followed, since one that has left the scope may have our hints."""

    def __init__(self, view: ClusterView) -> None:
        self._view = view
        self.services = Store(view.services, self._service, limit=NamespaceLimit(MOST_SERVICES))
        limit = NamespaceLimit(MOST_ENDPOINTS, lambda each: SLICE_SIZE + len(each.servers))
        self.slices: Store[Slice] = Store(view.slices, self._slice, index=lambda each: each.group, limit=limit)
        self.all: list[Store[Any]] = [self.slices, self.services]
        self.task = Switch("routing stores", self._scope, lambda: [FunctionTask("routing stores", self._fill)])
        view.on_change.append(self.task.wake)

    def _scope(self) -> object:
        """False while the stores must not run. They are filled anew when it changes."""
        config = self._view.config
        return config.zones.routing and not self._view.waiting_for() and (config.namespaces, config.exclude_namespaces)

    def _fill(self, stop: threading.Event) -> None:
        with self._view.namespaces.subscribe(self._namespace_changed), running(self.all):
            stop.wait()

    def _namespace_changed(self, name: str, old: Namespace | None, new: Namespace | None) -> None:
        if new is not None and self._settings_of(old) != self._settings_of(new):
            for store in self.all:
                store.relist(name)

    def waiting_for(self) -> list[str]:
        """A watch that fails is not waited for: pods need their reviews more than Services need hints."""
        is_starting = any(not (store.is_synced() or store.problem) for store in self.all)
        return ["zone routing: first sync is not done"] if is_starting and self._view.config.zones.routing else []

    def is_current(self, namespace: str = ALL) -> bool:
        return all(store.is_synced(namespace) and not store.problem for store in self.all)

    def asks(self, service_or_slice: AnyObject, namespace: str) -> bool:
        known = self._view.namespaces.items.get(namespace)
        return (
            known is not None
            and self._view.routing_in_scope(known)
            and settings.asks_for_routing(service_or_slice, known)
        )

    def is_full(self, namespace: str) -> bool:
        return any(namespace in store.full for store in self.all)

    def zone_of(self, node: str) -> str | None:
        labels = self._view.nodes.items.get(node)
        return None if labels is None else zone_of_node(labels)

    def stored_slices(self, namespace: str, service: str, *, timeout: float) -> list[Slice]:
        """As the API server has them now. Only those that the watch has not brought yet are read whole."""
        url, query = path("endpointslices", namespace), {"labelSelector": f"{SERVICE_NAME}={service}"}
        slices = []
        for page in self._view.cluster.pages(url, query, metadata=True, timeout=timeout):
            for metadata in (each["metadata"] for each in page.get("items") or ()):
                cached = self.slices.get(namespace, metadata["name"])
                if cached and cached.version == metadata["resourceVersion"]:
                    slices.append(cached)
                elif stored := self._view.cluster.find(
                    path("endpointslices", namespace, metadata["name"]), timeout=timeout
                ):
                    slices.append(read_slice(stored))
        return slices

    def _settings_of(self, namespace: Namespace | None) -> tuple[bool, bool]:
        if namespace is None or not self._view.routing_in_scope(namespace):
            return False, False
        return True, settings.asks_for_routing({}, namespace)

    def _service(self, service: Service) -> GuardedService | None:
        metadata = service["metadata"]
        if not self.asks(service, metadata["namespace"]):
            return None
        return GuardedService(metadata["uid"], settings.read_settings(service))

    def _slice(self, endpoint_slice: EndpointSlice) -> Slice | None:
        namespace = endpoint_slice["metadata"]["namespace"]
        if not is_managed_by_kubernetes(endpoint_slice):  # it need not have its Service's labels
            is_in_scope = self._view.routing_in_scope(self._view.namespaces.items.get(namespace))
            return read_slice(endpoint_slice, with_servers=False) if is_in_scope else None
        asks = self.asks(endpoint_slice, namespace) and HEADLESS not in labels_of(endpoint_slice)
        has_record = names.CLIENTS_RECORD in annotations_of(endpoint_slice)
        return read_slice(endpoint_slice, with_servers=asks) if asks or has_record else None
