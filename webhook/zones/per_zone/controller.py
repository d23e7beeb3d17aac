"""When each per-zone Service is looked at. Every zone is a job of its own, so that one's failure holds up no other."""

import logging
import threading
import time
from functools import partial

from webhook.config import Config
from webhook.core.controller import Controller
from webhook.core.feed import PodFeed
from webhook.core.view import ClusterView
from webhook.kube import events
from webhook.kube.client.paths import api_version
from webhook.kube.objects import Strings
from webhook.kube.queue import Again, Done, JobResult, Key, WorkQueue
from webhook.kube.rbac import Permission
from webhook.kube.supervisor import FunctionTask, Task
from webhook.kube.types import KubeObject, Namespace
from webhook.metrics import ZONES_IN_FALLBACK
from webhook.zones.per_zone.caches import ZoneCaches
from webhook.zones.per_zone.guard import ZoneGuard
from webhook.zones.per_zone.opt_out import serve_all_zones
from webhook.zones.per_zone.reconciler import ZoneReconciler
from webhook.zones.per_zone.servers import zone_fact

log = logging.getLogger(__name__)

RESYNC_EVERY = 300
SETTLE_SECONDS = 2  # so that a stream of changes in a namespace that is not in scope causes few listings
_ENABLED = "config.zones.services"


class ZoneServiceController(Controller):
    permissions = (
        Permission("services", "get list watch create patch delete", when=_ENABLED),
        Permission("endpointslices.discovery.k8s.io", "list watch", when=_ENABLED),
        Permission("pods", "list"),
        events.PERMISSION,
    )

    def __init__(self, view: ClusterView, _feed: PodFeed) -> None:
        self._view, self._queue = view, WorkQueue("zone-services", 8)
        self._caches = ZoneCaches(view, self._schedule_parent, self._schedule_namespace, self._limit_reached)
        self._guard = ZoneGuard(view, self._caches)
        self._reconciler = ZoneReconciler(view, self._caches, self._guard)
        self._started, self._nodes_changed, self._node_moved = threading.Event(), threading.Event(), threading.Event()

    @staticmethod
    def is_enabled(config: Config) -> bool:
        return config.zones.services

    def tasks(self) -> list[Task]:
        watches = [cache.watch for cache in self._caches.all]
        return [*watches, FunctionTask("zones", self._follow_cluster), *self._queue.tasks()]

    def _follow_cluster(self, stop: threading.Event) -> None:
        view, next_resync = self._view, 0.0
        ZONES_IN_FALLBACK.set_function(self._reconciler.count_fallbacks)
        with view.nodes.subscribed(self._node_changed), view.namespaces.subscribed(self._namespace_changed):
            self._nodes_changed.set()
            try:
                while not stop.wait(0.25):
                    if self._caches.synced:
                        self._follow_nodes()
                        for key in self._guard.follow_clients():
                            self._schedule_parent(key)
                        if time.monotonic() >= next_resync:
                            self._resync()
                            next_resync = time.monotonic() + RESYNC_EVERY
            finally:
                self._guard.stop_following_clients()
        ZONES_IN_FALLBACK.set_function(lambda: 0)

    def _zone_of(self, node_labels: Strings | None) -> str:
        return zone_fact(self._view.config, node_labels or {})

    def _node_changed(self, _name: str, old: Strings | None, new: Strings | None) -> None:
        if self._zone_of(old) != self._zone_of(new):
            if old is not None and new is not None:
                self._node_moved.set()
            self._nodes_changed.set()

    def _follow_nodes(self) -> None:
        if not self._nodes_changed.is_set():
            return
        self._nodes_changed.clear()
        zones = frozenset(filter(None, map(self._zone_of, list(self._view.nodes.items.values()))))
        if zones != self._reconciler.zones_with_nodes or self._node_moved.is_set():
            self._node_moved.clear()
            self._reconciler.zones_with_nodes = zones
            for key in self._caches.parent_keys():
                self._schedule_parent(key)

    def _resync(self) -> None:
        parents, is_first = self._caches.parent_keys(), not self._started.is_set()
        self._started.set()
        self._reconciler.forget_all_but(parents)
        for key in parents:
            self._schedule_parent(key)
        if not is_first:
            for cache in self._caches.all:
                cache.passed_over.update(list(cache.full))  # there may be room again
        for namespace in {each for cache in self._caches.all for each in list(cache.passed_over)}:
            self._schedule_namespace(namespace)

    def _schedule_parent(self, key: Key) -> None:
        if self._started.is_set():  # the first resync takes in all that came before
            self._queue.add(key, partial(self._schedule_zones, key))

    def _schedule_zones(self, key: Key) -> JobResult:
        zones = self._reconciler.zones_of(key)
        try:
            pause = self._guard.judge(key, zones)
        finally:  # a zone must fall back even if the pods cannot be listed
            for zone in zones:
                job = partial(self._reconciler.reconcile, key, zone)
                self._queue.add(Key(key.tenant, f"{key.name} in {zone}"), job)
        self._reconciler.check_parent(key)
        return Done() if pause is None else Again(pause)

    def _namespace_changed(self, name: str, old: Namespace | None, new: Namespace | None) -> None:
        if new is None:
            for cache in self._caches.all:
                cache.passed_over.discard(name)
        elif self._view.in_scope(old) != self._view.in_scope(new):
            self._queue.add(Key(name, "the namespace"), partial(self._follow_scope, name))

    def _schedule_namespace(self, name: str) -> None:
        self._queue.add_unless_waiting(Key(name, "the namespace"), partial(self._follow_scope, name), SETTLE_SECONDS)

    def _follow_scope(self, namespace: str) -> JobResult:
        if self._caches.in_scope(namespace):
            # The parents last, since the others say what they already have.
            for cache in reversed(self._caches.all):
                if namespace in cache.passed_over:
                    cache.load(namespace)
            return Done()
        for cache in self._caches.all:
            cache.drop(namespace)
        if namespace in self._caches.children.passed_over:
            serve_all_zones(self._view.cluster, namespace)
        return Done()

    def _limit_reached(self, limit: str, kind: str, obj: KubeObject) -> None:
        namespace = obj["metadata"]["namespace"]
        about: KubeObject = {
            "metadata": {"namespace": namespace, "name": obj["metadata"]["name"], "uid": obj["metadata"]["uid"]}
        }
        message = f"podwright follows at most {limit} in a namespace. This one, and any more, are left alone."

        def report() -> JobResult:
            log.warning(
                "a namespace is at its limit", extra={"stage": "zone-services", "namespace": namespace, "limit": limit}
            )
            version = api_version(f"{kind.lower()}s")
            events.record(self._view.cluster, kind, about, "PerZoneLimit", message, api_version=version)
            return Done()

        self._queue.add(Key(namespace, f"limit of {limit}"), report)
