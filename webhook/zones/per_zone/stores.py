"""What the leader keeps of parents, their per-zone Services (children) and slices, in the namespaces in scope.

A summary's size does not depend on the Service's.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from webhook import names
from webhook.config import Zones
from webhook.core.view import ClusterView
from webhook.kube.informer import ALL, NamespaceLimit, Store, split_key
from webhook.kube.objects import (
    Object,
    annotations_of,
    controller_of,
    is_managed_by_kubernetes,
    labels_of,
)
from webhook.kube.queue import Key
from webhook.kube.types import EndpointSlice, Service
from webhook.zones.rules.managed_services import (
    fingerprint,
    is_guarded,
    is_managed,
    is_pinned,
    is_strict,
    was_redirected,
)
from webhook.zones.rules.per_zone_services import why_not_splittable
from webhook.zones.rules.settings import Settings, read_settings
from webhook.zones.rules.slices import read_slice

# For each namespace.
MOST_PARENTS, MOST_CHILDREN, MOST_SLICES = 1000, 8000, 15_000
CHILDREN = {"labelSelector": f"{names.MANAGED_BY}={names.INSTALL_NAME},{names.ZONE_OF}"}


class Parent(NamedTuple):
    uid: str
    strict: bool
    misspelt: bool
    obstacle: str
    fingerprint: bytes
    settings: Settings | None  # None unless it is guarded


class Child(NamedTuple):
    parent: str
    uid: str
    version: str
    owner_uid: str  # empty if it has no owner
    zone: str
    pinned: bool
    fingerprint: bytes


class SliceSummary(NamedTuple):
    service: str
    # A slice's `zone` is not refreshed when its node is labelled later, so the zone is looked up by the node.
    ready_nodes: tuple[str, ...]  # one for each ready endpoint
    family: str


def summarise_parent(config: Zones, service: Service) -> Parent | None:
    metadata, mode = service["metadata"], annotations_of(service).get(names.PER_ZONE)
    if mode is None or "deletionTimestamp" in metadata or is_managed(service):
        return None
    return Parent(
        uid=metadata["uid"],
        strict=is_strict(service),
        misspelt=mode not in ("fallback", "guarded", "strict"),
        obstacle=why_not_splittable(service),
        fingerprint=fingerprint(service, config),
        settings=read_settings(service) if is_guarded(service) else None,
    )


def summarise_child(config: Zones, service: Service) -> Child | None:
    if not is_managed(service):
        return None
    metadata, labels = service["metadata"], labels_of(service)
    return Child(
        labels[names.ZONE_OF],
        metadata["uid"],
        metadata["resourceVersion"],
        controller_of(service).get("uid", "")[:64],
        labels[names.ZONE],
        is_pinned(service),
        b"" if was_redirected(service) else fingerprint(service, config),
    )


def summarise_slice(endpoint_slice: EndpointSlice) -> SliceSummary:
    read = read_slice(endpoint_slice)
    return SliceSummary(read.group, tuple(sorted(each.node for each in read.servers if each.ready)), read.family)


def ready_nodes(slices: Iterable[SliceSummary]) -> list[str]:
    """The node of each ready server. A dual-stack Service lists each server twice, so only one family counts."""
    by_family: dict[str, list[str]] = defaultdict(list)
    for each in slices:
        by_family[each.family] += each.ready_nodes
    return max(by_family.values(), key=len, default=[])


class PerZoneStores:
    """`on_opted_out` is called when a Service changes in a namespace that has children, but is not in scope."""

    def __init__(self, view: ClusterView, on_opted_out: Callable[[str], None]) -> None:
        self._view, self._config, self._on_opted_out = view, view.config.zones, on_opted_out
        self.opted_out: set[str] = set()
        self.parents = Store(view.services, self._parent, limit=NamespaceLimit(MOST_PARENTS))
        self.children: Store[Child] = Store(
            view.services, self._child, index=lambda each: each.parent, limit=NamespaceLimit(MOST_CHILDREN)
        )
        self.slices: Store[SliceSummary] = Store(
            view.slices, self._slice, index=lambda each: each.service, limit=NamespaceLimit(MOST_SLICES)
        )
        self.all: list[Store[Any]] = [self.parents, self.children, self.slices]

    def is_synced(self, namespace: str = ALL) -> bool:
        return all(store.is_synced(namespace) for store in self.all)

    def in_scope(self, namespace: str) -> bool:
        return self._view.in_scope(self._view.namespaces.items.get(namespace))

    def parent_keys(self) -> set[Key]:
        """With those that only a per-zone Service names."""
        return set(map(split_key, list(self.parents.items))) | self.children.index_keys()

    def limits_reached(self, namespace: str) -> list[tuple[str, str, Object]]:
        """Each limit in words, with the kind and the metadata of an object that it left out."""
        limits = (
            (f"{MOST_PARENTS:,} Services with the annotation {names.PER_ZONE}", "Service", self.parents.full),
            (f"{MOST_CHILDREN:,} per-zone Services", "Service", self.children.full),
            (f"{MOST_SLICES:,} EndpointSlices", "EndpointSlice", self.slices.full),
        )
        return [(limit, kind, obj) for limit, kind, full in limits if (obj := full.get(namespace))]

    def _parent(self, service: Service) -> Parent | None:
        return summarise_parent(self._config, service) if self.in_scope(service["metadata"]["namespace"]) else None

    def _child(self, service: Service) -> Child | None:
        if self.in_scope(namespace := service["metadata"]["namespace"]):
            return summarise_child(self._config, service)
        if is_managed(service) or namespace in self.opted_out:
            self.opted_out.add(namespace)
            self._on_opted_out(namespace)
        return None

    def _slice(self, endpoint_slice: EndpointSlice) -> SliceSummary | None:
        is_kept = is_managed_by_kubernetes(endpoint_slice) and self.in_scope(endpoint_slice["metadata"]["namespace"])
        return summarise_slice(endpoint_slice) if is_kept else None
