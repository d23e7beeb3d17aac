"""When each guarded Service is looked at."""

import threading
import time
from functools import partial
from queue import SimpleQueue
from statistics import fmean

from webhook import names
from webhook.config import Config
from webhook.core.controller import Controller
from webhook.core.feed import PodFeed
from webhook.core.view import ClusterView
from webhook.kube import events
from webhook.kube.objects import Strings
from webhook.kube.queue import Key, WorkQueue
from webhook.kube.rbac import Permission
from webhook.kube.supervisor import FunctionTask, Task
from webhook.metrics import ROUTED_SERVICES, ROUTING_BUSIEST, ROUTING_CROSS_ZONE
from webhook.zones.routing.budget import Budget
from webhook.zones.routing.cache import ENABLED
from webhook.zones.routing.clients import ClientCounts
from webhook.zones.routing.reconciler import HintReconciler, State, Status
from webhook.zones.rules.settings import NamedClients

RESYNC_EVERY = 300
TICK_SECONDS = 0.25
# Kubernetes writes a Service's slices one after another, and a write of ours in between would make it start again.
SETTLE_SECONDS = 0.15


class RoutingController(Controller):
    permissions = (Permission("endpointslices.discovery.k8s.io", "get patch", when=ENABLED), events.PERMISSION)

    def __init__(self, view: ClusterView, _feed: PodFeed) -> None:
        self._view, self._cache, self._queue = view, view.routing, WorkQueue("routing", 8)
        self._clients, self._budget = ClientCounts(view), Budget(view.config.zones.max_slices)
        self._reconciler = HintReconciler(view, self._clients, self._budget)
        self._changed: SimpleQueue[Key] = SimpleQueue()
        self._moved_nodes: SimpleQueue[str] = SimpleQueue()
        self._named: dict[Key, NamedClients] = {}

    @staticmethod
    def is_enabled(config: Config) -> bool:
        return config.zones.routing

    def tasks(self) -> list[Task]:
        return [FunctionTask("routing", self._follow_cluster), *self._queue.tasks()]

    def _follow_cluster(self, stop: threading.Event) -> None:
        next_resync = 0.0
        with self._cache.subscribed(self._service_changed), self._view.nodes.subscribed(self._node_changed):
            try:
                while not (self._cache.is_synced() or stop.wait(TICK_SECONDS)):
                    pass
                self._budget.reserve(self._routed_slices())
                while not stop.wait(TICK_SECONDS):
                    due = self._take_changes()
                    if time.monotonic() >= next_resync:
                        due |= self._all_keys()
                        next_resync = time.monotonic() + RESYNC_EVERY
                    self._note_named_clients(due)
                    for key in due | self._clients.follow(self._named) | self._budget.decide():
                        self._queue.add(key, partial(self._reconciler.reconcile, key), SETTLE_SECONDS)
                    _publish(list(self._reconciler.statuses.values()))
            finally:
                self._clients.follow({})
                _publish([])

    def _service_changed(self, namespace: str, name: str) -> None:
        self._changed.put(Key(namespace, name))

    def _node_changed(self, name: str, old: Strings | None, new: Strings | None) -> None:
        if new is not None and (old or {}).get(names.ZONE) != new.get(names.ZONE):
            self._moved_nodes.put(name)

    def _all_keys(self) -> set[Key]:
        return {Key(*group) for cache in self._cache.all for group in cache.groups()}

    def _routed_slices(self) -> dict[Key, int]:
        return {key: sum(each.is_routed for each in self._cache.slices.group(*key)) for key in self._all_keys()}

    def _take_changes(self) -> set[Key]:
        due = {self._changed.get() for _ in range(self._changed.qsize())}
        if namespaces := {key.tenant for key in due if not key.name}:
            due = {key for key in due if key.name} | {key for key in self._all_keys() if key.tenant in namespaces}
        if nodes := {self._moved_nodes.get() for _ in range(self._moved_nodes.qsize())}:
            due |= {key for key in self._all_keys() if self._has_server_on(key, nodes)}
        return due

    def _has_server_on(self, key: Key, nodes: set[str]) -> bool:
        return any(server.node in nodes for each in self._cache.slices.group(*key) for server in each.servers)

    def _note_named_clients(self, keys: set[Key]) -> None:
        for key in keys:
            service = self._cache.services.get(*key)
            if service and service.settings.clients and not service.settings.left_alone:
                self._named[key] = service.settings.clients
            else:
                self._named.pop(key, None)


def _publish(statuses: list[Status]) -> None:
    for state in State:
        ROUTED_SERVICES.labels(state).set(sum(each.state is state for each in statuses))
    outcomes = [each.outcome for each in statuses if each.outcome]
    ROUTING_CROSS_ZONE.set(fmean([each.cross_zone for each in outcomes] or [0]))
    ROUTING_BUSIEST.set(max((each.busiest for each in outcomes), default=0))
