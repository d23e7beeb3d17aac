"""What every replica knows for zone routing: the Services that ask for it, and their EndpointSlices."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from webhook import names
from webhook.kube.cache import Cache
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.paths import path
from webhook.kube.objects import (
    HEADLESS,
    SERVICE_NAME,
    AnyObject,
    Strings,
    annotations_of,
    is_managed_by_kubernetes,
    labels_of,
)
from webhook.kube.rbac import Permission
from webhook.kube.tenant_cache import Listener, TenantCache
from webhook.kube.types import EndpointSlice, Namespace, Service
from webhook.zones.rules import settings
from webhook.zones.rules.slices import Slice, read_slice, zone_of_node

ENABLED = "config.zones.routing"
PERMISSIONS = (
    Permission("services", "list watch", when=ENABLED),
    Permission("endpointslices.discovery.k8s.io", "list watch", when=ENABLED),
)
MOST_SERVICES, MOST_ENDPOINTS = 2000, 100_000  # in each namespace
_SLICE_SIZE = 5  # a slice takes the memory of about this many endpoints
TOO_MANY = f"its namespace has more than {MOST_SERVICES:,} guarded Services or {MOST_ENDPOINTS:,} endpoints"


class AskingService(NamedTuple):
    group: str  # its name
    uid: str
    settings: settings.Settings


def _ignore(*_: object) -> None:
    pass


class RoutingCache:
    """Its watches run only while the config turns zone routing on."""

    def __init__(
        self,
        cluster: Cluster,
        nodes: Cache[Strings],
        namespaces: Cache[Namespace],
        in_scope: Callable[[Namespace | None], bool],
    ) -> None:
        self._cluster, self._nodes, self._namespaces, self._in_scope = cluster, nodes, namespaces, in_scope
        self._subscriber: Callable[[str, str], None] = _ignore
        # Every namespace is followed, since one that has left the scope may still have our hints.
        listener = Listener(lambda namespace, name: self._subscriber(namespace, name), _ignore, self._overflowed)
        self.services = TenantCache(cluster, "services", {}, self._service, MOST_SERVICES, lambda _: True, listener)
        self.slices = TenantCache(
            cluster,
            "endpointslices",
            {"labelSelector": SERVICE_NAME},
            self._slice,
            MOST_ENDPOINTS,
            lambda _: True,
            listener,
            size=lambda each: _SLICE_SIZE + len(each.servers),
        )
        self.all: list[TenantCache[Any]] = [self.slices, self.services]
        self._outdated: dict[str, int] = {}  # namespaces to list again, with how often each has changed
        self._lock = threading.Lock()

    @contextmanager
    def subscribed(self, subscriber: Callable[[str, str], None]) -> Iterator[None]:
        """It gets a namespace and a Service's name, or no name for all its Services. It must be quick."""
        self._subscriber = subscriber
        try:
            yield
        finally:
            if self._subscriber is subscriber:
                self._subscriber = _ignore

    def waiting_for(self) -> list[str]:
        """A watch that fails is not waited for: pods need their reviews more than Services need hints."""
        is_starting = any(not (cache.watch.synced.is_set() or cache.watch.problem) for cache in self.all)
        return ["zone routing: first sync is not done"] if is_starting else []

    def is_synced(self) -> bool:
        return all(cache.watch.synced.is_set() and not cache.watch.problem for cache in self.all)

    def is_current(self, namespace: str) -> bool:
        return self.is_synced() and namespace not in self._outdated

    def asks(self, service_or_slice: AnyObject, namespace: str) -> bool:
        known = self._namespaces.items.get(namespace)
        return known is not None and self._in_scope(known) and settings.asks_for_routing(service_or_slice, known)

    def is_full(self, namespace: str) -> bool:
        return any(namespace in cache.full for cache in self.all)

    def zone_of(self, node: str) -> str | None:
        labels = self._nodes.items.get(node)
        return None if labels is None else zone_of_node(labels)

    def stored_slices(self, namespace: str, service: str, *, timeout: float) -> list[Slice]:
        """As the API server has them now. Only those that the watch has not brought yet are read whole."""
        url, query = path("endpointslices", namespace), {"labelSelector": f"{SERVICE_NAME}={service}"}
        slices = []
        for page in self._cluster.pages(url, query, metadata=True, timeout=timeout):
            for metadata in (each["metadata"] for each in page.get("items") or ()):
                cached = self.slices.get(namespace, metadata["name"])
                if cached and cached.version == metadata["resourceVersion"]:
                    slices.append(cached)
                elif stored := self._cluster.find(path("endpointslices", namespace, metadata["name"]), timeout=timeout):
                    slices.append(read_slice(stored))
        return slices

    def namespace_changed(self, name: str, old: Namespace | None, new: Namespace | None) -> None:
        if new is not None and self._settings_of(old) != self._settings_of(new):
            self.mark_outdated(name)

    def mark_outdated(self, namespace: str) -> None:
        with self._lock:
            self._outdated[namespace] = self._outdated.get(namespace, 0) + 1

    def outdated(self) -> list[str]:
        return list(self._outdated)

    def reload(self, namespace: str) -> None:
        changes = self._outdated.get(namespace)
        for cache in self.all:
            cache.load(namespace)
        with self._lock:
            if self._outdated.get(namespace) == changes:
                self._outdated.pop(namespace, None)
        self._subscriber(namespace, "")

    def _settings_of(self, namespace: Namespace | None) -> tuple[bool, bool]:
        if namespace is None or not self._in_scope(namespace):
            return False, False
        return True, settings.asks_for_routing({}, namespace)

    def _service(self, service: Service) -> AskingService | None:
        metadata = service["metadata"]
        if not self.asks(service, metadata["namespace"]):
            return None
        return AskingService(metadata["name"], metadata["uid"], settings.read_settings(service))

    def _slice(self, endpoint_slice: EndpointSlice) -> Slice | None:
        namespace = endpoint_slice["metadata"]["namespace"]
        if not is_managed_by_kubernetes(endpoint_slice):  # it need not have its Service's labels
            is_in_scope = self._in_scope(self._namespaces.items.get(namespace))
            return read_slice(endpoint_slice, with_servers=False) if is_in_scope else None
        asks = self.asks(endpoint_slice, namespace) and HEADLESS not in labels_of(endpoint_slice)
        has_record = names.CLIENTS_RECORD in annotations_of(endpoint_slice)
        return read_slice(endpoint_slice, with_servers=asks) if asks or has_record else None

    def _overflowed(self, obj: AnyObject) -> None:
        self._subscriber(obj["metadata"]["namespace"], "")
