"""Bringing one zone of one parent Service in line with `zones/rules/fallback.py`."""

import time
from functools import cache, partial

from webhook import names
from webhook.core.view import ClusterView
from webhook.kube.client.paths import path
from webhook.kube.queue import Again, Done, JobResult, Key
from webhook.kube.types import KubeObject, Service
from webhook.metrics import ZONE_FALLBACKS
from webhook.zones.per_zone.guard import ZoneGuard, ready_pods, zone_fact
from webhook.zones.per_zone.stores import Child, Parent, PerZoneStores, summarise_parent
from webhook.zones.per_zone.writer import ZoneServiceWriter
from webhook.zones.rules.fallback import Timers, Want, Zone, plan_zone
from webhook.zones.rules.per_zone_services import name_for


class _CacheIsBehind(Exception):
    """Its watch will bring the change, and another job with it."""


class ZoneReconciler:
    def __init__(self, view: ClusterView, stores: PerZoneStores, guard: ZoneGuard) -> None:
        self._view, self._stores, self._guard, self._config = view, stores, guard, view.config.zones
        self._writer = ZoneServiceWriter(view.cluster, self._config)
        self._timers: dict[tuple[Key, str], Timers] = {}
        self.zones_with_nodes: frozenset[str] = frozenset()

    def zones_of(self, key: Key) -> set[str]:
        """Those that have a Service, or should have."""
        return {*self.zones_with_nodes, *(child.zone for child in self._stores.children.indexed(*key))}

    def check_parent(self, key: Key) -> None:
        parent = self._stores.parents.get(*key)
        if parent and parent.obstacle:
            message = f"It cannot have per-zone Services: {parent.obstacle}."
            self._writer.tell(_reference(key, parent), "PerZoneImpossible", message)
        elif parent and parent.misspelt:
            message = f"{names.PER_ZONE} takes fallback, guarded or strict; this counts as fallback."
            self._writer.tell(_reference(key, parent), "PerZoneMisspelt", message)
        elif parent:
            for reason, message in self._guard.warnings(key, parent).items():
                self._writer.tell(_reference(key, parent), reason, message, message)

    def reconcile(self, key: Key, zone: str) -> JobResult:
        try:
            return self._reconcile(key, zone)
        except _CacheIsBehind:
            return Again(1)

    def count_fallbacks(self) -> int:
        """A parent that is scaled to zero sends no traffic across zones."""
        serving = (group for group in self._stores.children.index_keys() if self._ready_nodes(*group))
        return sum(not child.pinned for group in serving for child in self._stores.children.indexed(*group))

    def forget_all_but(self, parents: set[Key]) -> None:
        for key, zone in list(self._timers):
            if key not in parents:
                self._timers.pop((key, zone), None)

    def _reconcile(self, key: Key, zone: str) -> JobResult:
        if not self._stores.in_scope(key.tenant):
            return Done()
        if not self._stores.is_synced(key.tenant):
            raise _CacheIsBehind
        read_parent = cache(partial(self._view.cluster.find, path("services", *key)))
        child = self._stores.children.get(key.tenant, name_for(key.name, zone))
        child = child if child and (child.parent, child.zone) == (key.name, zone) else None
        parent = self._stores.parents.get(*key)
        if parent is None and child and (stored := read_parent()):  # a full cache must not cost anyone their Services
            parent = summarise_parent(self._config, stored)
            # A parent that is being deleted leaves it to the garbage collector, which may be told to keep them.
            if parent is None and child.owner_uid and "deletionTimestamp" not in stored["metadata"]:
                self._writer.remove(key.tenant, child)
        if parent is None or parent.obstacle:
            return Done()

        def fresh_parent() -> Service:
            stored: Service | None = read_parent()
            if stored is None or summarise_parent(self._config, stored) != parent:
                raise _CacheIsBehind
            return stored

        plan = plan_zone(
            self._observe(key, zone, parent, child),
            self._timers.get((key, zone), Timers()),
            time.monotonic(),
            self._config.remove_after_seconds,
            lambda: self._has_ready_pods(fresh_parent(), {names.ZONE: zone}),
        )
        self._timers[key, zone] = plan.timers
        if plan.want is Want.NO_SERVICE:
            if child:
                self._writer.remove(key.tenant, child)
            return Done()
        pin, pauses = plan.want is Want.PINNED, [plan.look_again_after]
        if plan.warn and child and self._has_ready_pods(fresh_parent(), {}):  # in a scale-down to zero, slices lag
            self._warn(key, parent, child)
        up_to_date = child and (child.fingerprint, child.owner_uid, child.pinned) == (
            parent.fingerprint,
            parent.uid,
            pin,
        )
        if not up_to_date and isinstance(result := self._writer.write(fresh_parent(), zone, pin), Again):
            pauses.append(result.after)
        pause = min((each for each in pauses if each is not None), default=None)
        return Done() if pause is None else Again(pause)

    def _observe(self, key: Key, zone: str, parent: Parent, child: Child | None) -> Zone:
        own_slices = self._stores.slices.indexed(key.tenant, name_for(key.name, zone))
        ready_nodes, nodes = self._ready_nodes(*key), self._view.nodes.items
        ready_zones = (zone_fact(self._view.config, nodes.get(node) or {}) for node in ready_nodes)
        return Zone(
            strict=parent.strict,
            in_use=zone in self.zones_with_nodes,
            pinned=child.pinned if child else None,
            starved=bool(own_slices) and not any(each.ready_nodes for each in own_slices),
            ready_here=zone in ready_zones,
            ready_anywhere=bool(ready_nodes),
            verdict=self._guard.verdict(key, zone) if parent.settings else None,
        )

    def _ready_nodes(self, namespace: str, service: str) -> set[str]:
        return {node for each in self._stores.slices.indexed(namespace, service) for node in each.ready_nodes}

    def _has_ready_pods(self, parent: Service, labels: dict[str, str]) -> bool:
        return any(ready_pods(self._view.cluster, parent, labels))

    def _warn(self, key: Key, parent: Parent, child: Child) -> None:
        ZONE_FALLBACKS.inc()
        cause = self._guard.cause(key, child.zone) or f"{child.zone} has no ready endpoint"
        message = f"{cause}, so its Service serves all zones."
        self._writer.tell(_reference(key, parent), "ZoneFallback", message, child.version)


def _reference(key: Key, parent: Parent) -> KubeObject:
    return {"metadata": {"namespace": key.tenant, "name": key.name, "uid": parent.uid}}
