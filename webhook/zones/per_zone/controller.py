"""When each per-zone Service is looked at. Every zone is a job of its own, so that one's failure holds up no other."""

import logging
import threading
from contextlib import closing
from functools import partial

from webhook.config import Config
from webhook.core.controller import Controller
from webhook.core.feed import PodFeed
from webhook.core.view import ClusterView
from webhook.kube import events
from webhook.kube.client.paths import api_version
from webhook.kube.informer import ALL, split_key
from webhook.kube.objects import Object, Strings
from webhook.kube.queue import Again, Done, JobResult, Key, WorkQueue
from webhook.kube.rbac import Permission
from webhook.kube.supervisor import FunctionTask, Task, running, wakeups
from webhook.kube.types import Namespace
from webhook.metrics import ZONES_IN_FALLBACK
from webhook.zones.client_counts import ClientCounts
from webhook.zones.per_zone.guard import ZoneGuard, zone_fact
from webhook.zones.per_zone.reconciler import ZoneReconciler
from webhook.zones.per_zone.stores import Child, PerZoneStores, SliceSummary
from webhook.zones.per_zone.writer import serve_all_zones

log = logging.getLogger(__name__)

RESYNC_EVERY = 300
BATCH_SECONDS = 0.25  # between two counts of nodes and clients, while those keep changing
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
        self._woken = threading.Event()
        self._stores = PerZoneStores(view, self._schedule_opt_out)
        self._stores.parents.subscribe(lambda key, *_: self._schedule_parent(split_key(key)), self._status_changed)
        self._stores.children.subscribe(self._child_changed, self._status_changed)
        self._stores.slices.subscribe(self._slice_changed, self._status_changed)
        self._clients = ClientCounts(view, self._woken.set, self._zone_of)
        self._guard = ZoneGuard(view, self._stores, self._clients)
        self._reconciler = ZoneReconciler(view, self._stores, self._guard)
        self._started, self._nodes_changed, self._node_moved = threading.Event(), threading.Event(), threading.Event()

    @staticmethod
    def is_enabled(config: Config) -> bool:
        return config.zones.services

    def tasks(self) -> list[Task]:
        return [FunctionTask("zones", self._follow_cluster, self._woken.set), *self._queue.tasks()]

    def _follow_cluster(self, stop: threading.Event) -> None:
        ZONES_IN_FALLBACK.set_function(self._reconciler.count_fallbacks)
        self._nodes_changed.set()
        with (
            self._view.nodes.subscribe(self._node_changed),
            self._view.namespaces.subscribe(self._namespace_changed),
            running(self._stores.all),
            closing(self._clients),
        ):
            for _ in wakeups(self._woken, stop, BATCH_SECONDS):
                if self._stores.is_synced():
                    self._follow_nodes()
                    if not self._started.is_set():
                        self._started.set()
                        self._queue.add(Key("", "resync"), self._resync)
                    for key in self._guard.follow_clients():
                        self._schedule_parent(key)
        ZONES_IN_FALLBACK.set_function(lambda: 0)

    def _zone_of(self, node_labels: Strings | None) -> str:
        return zone_fact(self._view.config, node_labels or {})

    def _node_changed(self, _name: str, old: Strings | None, new: Strings | None) -> None:
        if self._zone_of(old) != self._zone_of(new):
            if old is not None and new is not None:
                self._node_moved.set()
            self._nodes_changed.set()
            self._woken.set()

    def _follow_nodes(self) -> None:
        if not self._nodes_changed.is_set():
            return
        self._nodes_changed.clear()
        zones = frozenset(filter(None, map(self._zone_of, list(self._view.nodes.items.values()))))
        if zones != self._reconciler.zones_with_nodes or self._node_moved.is_set():
            self._node_moved.clear()
            self._reconciler.zones_with_nodes = zones
            for key in self._stores.parent_keys():
                self._schedule_parent(key)

    def _resync(self) -> JobResult:
        parents = self._stores.parent_keys()
        self._reconciler.forget_all_but(parents)
        for key in parents:
            self._schedule_parent(key)
        for namespace in list(self._stores.opted_out):
            self._schedule_opt_out(namespace)
        return Again(RESYNC_EVERY)

    def _child_changed(self, key: str, old: Child | None, new: Child | None) -> None:
        for parent in {each.parent for each in (old, new) if each}:
            self._schedule_parent(split_key(key)._replace(name=parent))

    def _slice_changed(self, key: str, old: SliceSummary | None, new: SliceSummary | None) -> None:
        stores, namespace = self._stores, split_key(key).tenant
        for service in {each.service for each in (old, new) if each}:
            if child := stores.children.get(namespace, service):
                self._schedule_parent(Key(namespace, child.parent))
            elif stores.parents.get(namespace, service) or stores.children.indexed(namespace, service):
                self._schedule_parent(Key(namespace, service))

    def _status_changed(self, namespace: str) -> None:
        if namespace == ALL:
            self._woken.set()
        for limit, kind, obj in self._stores.limits_reached(namespace):
            self._queue.add(Key(namespace, f"limit of {limit}"), partial(self._report_limit, limit, kind, obj))

    def _schedule_parent(self, key: Key) -> None:
        if self._started.is_set():  # the first resync takes in all that came before
            self._queue.add(key, partial(self._schedule_zones, key))

    def _schedule_zones(self, key: Key) -> JobResult:
        if not self._stores.is_synced(key.tenant):  # it has just opted in or out, and is being listed
            return Again(1)
        zones = self._reconciler.zones_of(key)
        try:
            pause = self._guard.judge(key, zones)
        finally:  # a zone must fall back even if the pods cannot be listed
            self._woken.set()  # it may name other clients
            for zone in zones:
                job = partial(self._reconciler.reconcile, key, zone)
                self._queue.add(Key(key.tenant, f"{key.name} in {zone}"), job)
        self._reconciler.check_parent(key)
        return Done() if pause is None else Again(pause)

    def _namespace_changed(self, name: str, old: Namespace | None, new: Namespace | None) -> None:
        if new is None or self._view.in_scope(new):
            self._stores.opted_out.discard(name)
        if new is not None and self._view.in_scope(old) != self._view.in_scope(new):
            for store in self._stores.all:
                store.relist(name)
            self._queue.add(Key(name, "the opt-out"), partial(self._unpin_if_opted_out, name))

    def _schedule_opt_out(self, name: str) -> None:
        self._queue.add_unless_waiting(
            Key(name, "the opt-out"), partial(self._unpin_if_opted_out, name), SETTLE_SECONDS
        )

    def _unpin_if_opted_out(self, namespace: str) -> JobResult:
        if not self._stores.in_scope(namespace):
            serve_all_zones(self._view.cluster, namespace)
        return Done()

    def _report_limit(self, limit: str, kind: str, obj: Object) -> JobResult:
        details = {"stage": "zone-services", "namespace": obj["metadata"]["namespace"], "limit": limit}
        log.warning("a namespace is at its limit", extra=details)
        message = f"podwright follows at most {limit} in a namespace. This one, and any more, are left alone."
        version = api_version(f"{kind.lower()}s")
        events.record(self._view.cluster, kind, obj, "PerZoneLimit", message, api_version=version)
        return Done()
