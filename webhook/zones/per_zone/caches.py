"""The parents, per-zone Services and slices of the namespaces in scope."""

from collections.abc import Callable
from functools import partial
from typing import Any

from webhook import names
from webhook.core.view import ClusterView
from webhook.kube.objects import SERVICE_NAME
from webhook.kube.queue import Key
from webhook.kube.tenant_cache import Listener, TenantCache
from webhook.kube.types import KubeObject
from webhook.zones.per_zone.summaries import summarise_child, summarise_parent, summarise_slice

# For each namespace.
MOST_PARENTS, MOST_CHILDREN, MOST_SLICES = 1000, 8000, 15_000
CHILDREN = {"labelSelector": f"{names.MANAGED_BY}={names.INSTALL_NAME},{names.ZONE_OF}"}
_SLICES = {"labelSelector": f"{SERVICE_NAME},endpointslice.kubernetes.io/managed-by=endpointslice-controller.k8s.io"}


class ZoneCaches:
    def __init__(
        self,
        view: ClusterView,
        parent_changed: Callable[[Key], None],
        namespace_needs_work: Callable[[str], None],
        limit_reached: Callable[[str, str, KubeObject], None],  # with the limit in words, a kind, and an object
    ) -> None:
        self._view, self._parent_changed, self._namespace_needs_work = view, parent_changed, namespace_needs_work
        cluster, config, in_scope = view.cluster, view.config.zones, self.in_scope

        def of_services(limit: str) -> Listener:
            return Listener(self._changed, namespace_needs_work, partial(limit_reached, limit, "Service"))

        listener = of_services(f"{MOST_PARENTS:,} Services with the annotation {names.PER_ZONE}")
        self.parents = TenantCache(
            cluster, "services", {}, partial(summarise_parent, config), MOST_PARENTS, in_scope, listener
        )
        listener = of_services(f"{MOST_CHILDREN:,} per-zone Services")
        self.children = TenantCache(
            cluster, "services", CHILDREN, partial(summarise_child, config), MOST_CHILDREN, in_scope, listener
        )
        too_many_slices = partial(limit_reached, f"{MOST_SLICES:,} EndpointSlices", "EndpointSlice")
        listener = Listener(self._slices_changed, self._slice_passed_over, too_many_slices)
        self.slices = TenantCache(cluster, "endpointslices", _SLICES, summarise_slice, MOST_SLICES, in_scope, listener)
        self.all: list[TenantCache[Any]] = [self.parents, self.children, self.slices]

    @property
    def synced(self) -> bool:
        return all(cache.watch.synced.is_set() for cache in self.all)

    def in_scope(self, namespace: str) -> bool:
        return self._view.in_scope(self._view.namespaces.items.get(namespace))

    def parent_keys(self) -> set[Key]:
        """With those that only a per-zone Service names."""
        return {Key(*group) for group in self.parents.groups() | self.children.groups()}

    def _changed(self, namespace: str, parent: str) -> None:
        self._parent_changed(Key(namespace, parent))

    def _slices_changed(self, namespace: str, service: str) -> None:
        if child := self.children.get(namespace, service):
            self._changed(namespace, child.group)
        elif self.parents.get(namespace, service) or self.children.group(namespace, service):
            self._changed(namespace, service)

    def _slice_passed_over(self, namespace: str) -> None:
        if self.in_scope(namespace):  # it opted in at that very moment
            self._namespace_needs_work(namespace)
