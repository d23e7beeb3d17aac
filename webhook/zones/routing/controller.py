"""When each guarded Service is looked at."""

import threading
from contextlib import closing
from functools import partial
from queue import SimpleQueue
from statistics import fmean

from webhook import names
from webhook.config import Config
from webhook.core.controller import Controller
from webhook.core.feed import PodFeed
from webhook.core.view import ClusterView
from webhook.kube import events
from webhook.kube.informer import ALL, split_key
from webhook.kube.objects import Strings
from webhook.kube.queue import Again, JobResult, Key, WorkQueue
from webhook.kube.rbac import Permission
from webhook.kube.supervisor import FunctionTask, Task, wakeups
from webhook.metrics import ROUTED_SERVICES, ROUTING_BUSIEST, ROUTING_CROSS_ZONE
from webhook.zones.client_counts import ClientCounts
from webhook.zones.meter.measurements import Measurements
from webhook.zones.routing.reconciler import Budget, HintReconciler, State, Status
from webhook.zones.routing.stores import ENABLED, RoutingStores
from webhook.zones.rules.settings import NamedClients
from webhook.zones.rules.slices import Slice

RESYNC_EVERY = 300
BATCH_SECONDS = 0.25  # between two rounds, while changes keep coming
# Kubernetes writes a Service's slices one after another, and a write of ours in between would make it start again.
SETTLE_SECONDS = 0.15


class RoutingController(Controller):
    permissions = (Permission("endpointslices.discovery.k8s.io", "get patch", when=ENABLED), events.PERMISSION)

    def __init__(self, view: ClusterView, _feed: PodFeed) -> None:
        self._view, self._stores, self._queue = view, view.shared(RoutingStores), WorkQueue("routing", 8)
        self._woken = threading.Event()
        self._clients, self._budget = ClientCounts(view, self._woken.set), Budget(view.config.zones.max_slices)
        self._reconciler = HintReconciler(view, self._clients, self._budget)
        self._changed: SimpleQueue[Key] = SimpleQueue()  # with no name, it stands for all in the namespace
        self._moved_nodes: SimpleQueue[str] = SimpleQueue()
        self._named: dict[Key, NamedClients] = {}

    @staticmethod
    def is_enabled(config: Config) -> bool:
        return config.zones.routing

    def tasks(self) -> list[Task]:
        return [FunctionTask("routing", self._follow_cluster, self._woken.set), *self._queue.tasks()]

    def _follow_cluster(self, stop: threading.Event) -> None:
        stores, has_started = self._stores, False
        with (
            stores.services.subscribe(lambda key, *_: self._note(split_key(key)), self._note_namespace),
            stores.slices.subscribe(self._slice_changed, self._note_namespace),
            self._view.nodes.subscribe(self._node_changed),
            self._view.shared(Measurements).subscribe(self._measurements_changed),
            closing(self._clients),
        ):
            self._queue.add(Key("", "resync"), self._resync)
            for _ in wakeups(self._woken, stop, BATCH_SECONDS):
                due = self._take_changes()  # even before the start, or they would pile up while a watch fails
                if not has_started and stores.is_current():
                    self._budget.reserve(self._routed_slices())
                    has_started, due = True, self._all_keys()
                if has_started:
                    self._schedule(due)
        _publish([])

    def _schedule(self, due: set[Key]) -> None:
        self._note_named_clients(due)
        for key in due | self._clients.follow(self._named) | self._budget.decide():
            self._queue.add(key, partial(self._reconcile, key), SETTLE_SECONDS)
        _publish(list(self._reconciler.statuses.values()))

    def _reconcile(self, key: Key) -> JobResult:
        try:
            return self._reconciler.reconcile(key)
        finally:
            self._woken.set()  # there may be a claim to decide, or a status to publish

    def _resync(self) -> JobResult:
        self._note_namespace(ALL)
        return Again(RESYNC_EVERY)

    def _note(self, key: Key) -> None:
        self._changed.put(key)
        self._woken.set()

    def _note_namespace(self, namespace: str) -> None:
        self._note(Key(namespace, ""))

    def _slice_changed(self, key: str, old: Slice | None, new: Slice | None) -> None:
        for service in {each.group for each in (old, new) if each}:
            self._note(split_key(key)._replace(name=service))

    def _measurements_changed(self, keys: set[Key] | None) -> None:
        if keys is None:
            self._note_namespace(ALL)
        for key in keys or ():
            if self._stores.services.get(*key):
                self._note(key)

    def _node_changed(self, name: str, old: Strings | None, new: Strings | None) -> None:
        if new is not None and (old or {}).get(names.ZONE) != new.get(names.ZONE):
            self._moved_nodes.put(name)
            self._woken.set()

    def _all_keys(self) -> set[Key]:
        return self._stores.slices.index_keys() | set(map(split_key, list(self._stores.services.items)))

    def _routed_slices(self) -> dict[Key, int]:
        return {key: sum(each.is_routed for each in self._stores.slices.indexed(*key)) for key in self._all_keys()}

    def _take_changes(self) -> set[Key]:
        due = {self._changed.get() for _ in range(self._changed.qsize())}
        if namespaces := {key.tenant for key in due if not key.name}:
            due |= {key for key in self._all_keys() if key.tenant in namespaces or ALL in namespaces}
        if nodes := {self._moved_nodes.get() for _ in range(self._moved_nodes.qsize())}:
            due |= {key for key in self._all_keys() if self._has_server_on(key, nodes)}
        return {key for key in due if key.name}

    def _has_server_on(self, key: Key, nodes: set[str]) -> bool:
        return any(server.node in nodes for each in self._stores.slices.indexed(*key) for server in each.servers)

    def _note_named_clients(self, keys: set[Key]) -> None:
        for key in keys:
            service = self._stores.services.get(*key)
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
