"""Keeping one Service per zone for each Service that asks for them."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial

import orjson

from webhook.cluster import events
from webhook.cluster.client import metadata_only
from webhook.cluster.errors import ApiError, Conflict, NotFound
from webhook.cluster.paths import path
from webhook.cluster.view import ClusterView
from webhook.controllers.controller import Controller
from webhook.controllers.feed import PodFeed
from webhook.controllers.zone_caches import MANAGED, Child, Parent, ZoneCaches, summarise_service
from webhook.kube.objects import Object, is_ready, labels_of
from webhook.kube.rbac import Permission
from webhook.kube.types import Namespace
from webhook.policy import names
from webhook.policy.config import Config
from webhook.policy.zone_fallback import Decision, ZoneState, decide
from webhook.policy.zone_services import DEFAULTS, expected_name, name_for, pinned
from webhook.runtime.metrics import ZONE_FALLBACKS, ZONES_IN_FALLBACK
from webhook.runtime.queue import Again, Done, JobResult, Key, WorkQueue
from webhook.runtime.supervisor import FunctionTask, Task

log = logging.getLogger(__name__)

RETRY_AFTER = 60
_ENABLED = "config.zones.services"
# Spelt out, since the API server keeps the old ipFamilyPolicy when a write has none.
_PLAIN = {**DEFAULTS, "type": "ClusterIP", "externalIPs": None, "externalName": None}


@dataclass
class _Timers:
    """By zone. A new leader starts them again, which only delays the end of a fallback or of a Service."""

    ready_since: dict[str, float] = field(default_factory=dict)
    empty_since: dict[str, float] = field(default_factory=dict)


class ZoneServiceController(Controller):
    permissions = (
        Permission("services", "get list watch create patch delete", when=_ENABLED),
        Permission("endpointslices.discovery.k8s.io", "list watch", when=_ENABLED),
        Permission("pods", "list"),
        events.PERMISSION,
    )

    def __init__(self, view: ClusterView, _feed: PodFeed) -> None:
        self._view, self._cluster = view, view.cluster
        self._queue, self._caches = WorkQueue("zone-services", 4), ZoneCaches(view.cluster, self._schedule)
        self._node_zones: frozenset[str] | None = None  # until the caches are full
        self._nodes_changed = threading.Event()
        self._timers: dict[Key, _Timers] = {}

    @staticmethod
    def is_enabled(config: Config) -> bool:
        return config.zones.services

    def tasks(self) -> list[Task]:
        watches = self._caches.services.watch, self._caches.slices.watch
        return [*watches, FunctionTask("zones", self._follow_cluster), *self._queue.tasks()]

    def _schedule(self, key: Key) -> None:
        self._queue.add(key, partial(self._reconcile, key))

    def _follow_cluster(self, stop: threading.Event) -> None:
        view = self._view
        ZONES_IN_FALLBACK.set_function(self._count_fallbacks)
        with (
            view.nodes.subscribed(lambda *_: self._nodes_changed.set()),
            view.namespaces.subscribed(self._namespace_changed),
        ):
            self._nodes_changed.set()
            while not stop.wait(0.5):
                if self._nodes_changed.is_set() and self._caches.synced:
                    self._nodes_changed.clear()
                    self._count_zones()
        ZONES_IN_FALLBACK.set_function(lambda: 0)

    def _count_fallbacks(self) -> int:
        services = list(self._caches.services.items.values())
        return len([each for each in services if isinstance(each, Child) and not each.pinned])

    def _count_zones(self) -> None:
        found = (self._view.config.facts_of(labels).get(names.ZONE) for labels in list(self._view.nodes.items.values()))
        zones = frozenset(filter(None, found))
        changed, self._node_zones = zones != self._node_zones, zones
        for key in self._caches.parents() if changed else ():
            self._schedule(key)

    def _namespace_changed(self, name: str, _old: Namespace | None, _new: Namespace | None) -> None:
        for key in self._caches.parents():
            if key.tenant == name:
                self._schedule(key)

    def _reconcile(self, key: Key) -> JobResult:
        if self._node_zones is None:
            return Again(0.5)
        parent, timers = self._caches.parent(key), self._timers.pop(key, _Timers())
        if not self._view.in_scope(self._view.namespaces.items.get(key.tenant)):
            return Done()  # its clients still need the Services that are there
        children = self._caches.children_of(key)
        if parent is None:
            return self._remove_all(key, children)
        self._timers[key] = timers
        if parent.obstacle:
            self._tell(key, parent, "PerZoneImpossible", f"It cannot have per-zone Services: {parent.obstacle}.")
            return Done()
        if parent.mode not in ("fallback", "strict"):
            self._tell(
                key, parent, "PerZoneMisspelt", f"{names.PER_ZONE} takes fallback or strict; this counts as fallback."
            )
        try:
            pauses = list(self._serve_zones(key, parent, children, timers))
        except (Conflict, NotFound):  # our cache is behind
            return Again(0.2)
        return Again(min(pauses)) if pauses else Done()

    def _remove_all(self, key: Key, children: dict[str, Child]) -> JobResult:
        # A full or lagging cache must not cost anyone their Services, so ask.
        stored = self._cluster.find(path("services", *key)) if children else None
        if not (stored and isinstance(summarise_service(stored), Parent)):
            for name, child in children.items():
                self._delete(Key(key.tenant, name), child)
        return Done()

    def _serve_zones(self, key: Key, parent: Parent, children: dict[str, Child], timers: _Timers) -> Iterator[float]:
        """Yields the seconds after which something will be due."""
        slices, spec, now = self._caches.slices_of(key), orjson.loads(parent.spec), time.monotonic()
        zones = frozenset[str]().union(self._node_zones or (), *(each.zones for each in slices)) - {""}
        ready = frozenset[str]().union(*(each.ready_zones for each in slices))
        own = {
            child.zone: (Key(key.tenant, name), child)
            for name, child in children.items()
            if child.parent_uid == parent.uid
        }
        timers.ready_since = {zone: timers.ready_since.get(zone, now) for zone in ready}
        timers.empty_since = {zone: timers.empty_since.get(zone, now) for zone in own.keys() - zones}
        selectable = cache(partial(self._zones_with_ready_pods, key.tenant, spec))

        def is_selectable(zone: str) -> bool:
            return zone in selectable()

        for zone in sorted(zones | own.keys()):
            if zone in timers.empty_since:
                left = timers.empty_since[zone] + self._view.config.zones.remove_after_seconds - now
                if left <= 0:
                    self._delete(*own[zone])
                    continue
                yield left
            ready_for = now - timers.ready_since[zone] if zone in ready else None
            state = self._state_of(*own[zone], ready_for) if zone in own else ZoneState(None, ready_for)
            pin, pause = Decision(True) if parent.mode == "strict" else decide(state, partial(is_selectable, zone))
            if pause is not None:
                yield pause
            try:
                if zone in own:
                    self._update(key, parent, *own[zone], pin, timers)
                elif not self._create(key, parent, zone, pin):
                    yield RETRY_AFTER
            except ApiError as error:
                if not error.is_refusal:
                    raise
                self._tell(key, parent, "PerZoneRefused", f"The Service for {zone} was refused: {error}", zone)
                yield RETRY_AFTER

    def _state_of(self, name: Key, child: Child, ready_for: float | None) -> ZoneState:
        slices = self._caches.slices_of(name)
        return ZoneState(child.pinned, ready_for, bool(slices) and not any(each.ready_zones for each in slices))

    def _zones_with_ready_pods(self, namespace: str, spec: Object) -> set[str]:
        query = {"labelSelector": ",".join([*map("=".join, spec["selector"].items()), names.ZONE])}
        return {
            labels_of(pod)[names.ZONE]
            for pod in self._cluster.list(path("pods", namespace), query)
            if pod["status"].get("podIP")
            if spec.get("publishNotReadyAddresses") or (is_ready(pod) and "deletionTimestamp" not in pod["metadata"])
        }

    def _create(self, key: Key, parent: Parent, zone: str, pin: bool) -> bool:
        name, spec = name_for(key.name, zone), orjson.loads(parent.spec)
        owner = {"apiVersion": "v1", "kind": "Service", "name": key.name, "uid": parent.uid, "controller": True}
        metadata = {
            "name": name,
            "labels": {**MANAGED, names.ZONE_OF: key.name, names.ZONE: zone},
            "ownerReferences": [owner],
        }
        body = {"metadata": metadata, "spec": pinned(spec, zone) if pin else spec}
        try:
            created = self._cluster.send("POST", path("services", key.tenant), body=body)
        except Conflict:
            found = summarise_service(self._cluster.get(path("services", key.tenant, name)))
            if isinstance(found, Child) and (found.parent, found.zone) == (key.name, zone):
                return False  # ours: the watch will show it, or else it is the last parent's and about to go
            message = (
                f"The name {name} is taken by a Service that podwright leaves alone, so {zone} has none of its own."
            )
            self._tell(key, parent, "PerZoneNameTaken", message, zone)
            return False
        if name != expected_name(key.name, zone):
            message = f"{expected_name(key.name, zone)} is not a valid name, so clients in {zone} must call {name}."
            self._tell(key, parent, "PerZoneNameChanged", message, zone)
        if not pin:
            self._report_fallback(key, parent, zone, created["metadata"]["resourceVersion"])
        return True

    def _update(self, key: Key, parent: Parent, name: Key, child: Child, pin: bool, timers: _Timers) -> None:
        if (child.spec, child.pinned) == (parent.spec, pin):
            return
        url, wanted = path("services", *name), orjson.loads(parent.spec)
        stored = self._cluster.get(url)
        if stored["metadata"]["resourceVersion"] != child.version:
            raise Conflict({})
        wanted = pinned(wanted, child.zone) if pin else wanted
        wanted["selector"] = dict.fromkeys(stored["spec"].get("selector") or ()) | wanted["selector"]
        dropped = dict.fromkeys(orjson.loads(child.spec).keys() - {"clusterIP"})
        patch = {"metadata": {"resourceVersion": child.version}, "spec": dropped | _PLAIN | wanted}
        self._cluster.merge(url, patch, accept=metadata_only())
        if child.pinned and not pin:
            timers.ready_since.pop(child.zone, None)
            self._report_fallback(key, parent, child.zone, child.version)
        elif pin and not child.pinned:
            self._tell(
                key,
                parent,
                "ZoneFallbackEnded",
                f"{name.name} serves only {child.zone} again.",
                child.version,
                "Normal",
            )

    def _delete(self, name: Key, child: Child) -> None:
        with suppress(NotFound, Conflict):
            self._cluster.send("DELETE", path("services", *name), body={"preconditions": {"uid": child.uid}})

    def _report_fallback(self, key: Key, parent: Parent, zone: str, occasion: str) -> None:
        ZONE_FALLBACKS.inc()
        self._tell(
            key, parent, "ZoneFallback", f"{zone} has no ready endpoint, so its Service serves all zones.", occasion
        )

    def _tell(
        self, key: Key, parent: Parent, reason: str, message: str, topic: str = "", kind: str = "Warning"
    ) -> None:
        about = {"metadata": {"namespace": key.tenant, "name": key.name, "uid": parent.uid}}
        try:
            events.record(self._cluster, "Service", about, reason, message, f"{reason}/{topic}", kind)
        except ApiError as error:  # the other zones must still be served
            log.warning("cannot write an Event", extra={"stage": "zone-services", "error": str(error)})
