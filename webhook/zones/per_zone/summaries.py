"""What stays in memory of Services and EndpointSlices. A summary's size does not depend on the Service's."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from webhook import names
from webhook.config import Zones
from webhook.kube.objects import annotations_of, controller_of, labels_of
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


class Parent(NamedTuple):
    group: str  # its name
    uid: str
    strict: bool
    misspelt: bool
    obstacle: str
    fingerprint: bytes
    settings: Settings | None  # None unless it is guarded


class Child(NamedTuple):
    group: str  # its parent's name
    uid: str
    version: str
    owner_uid: str  # empty if it has no owner
    zone: str
    pinned: bool
    fingerprint: bytes


class Slice(NamedTuple):
    group: str  # its Service's name
    # A slice's `zone` is not refreshed when its node is labelled later, so the zone is looked up by the node.
    ready_nodes: tuple[str, ...]  # one for each ready endpoint
    family: str


def summarise_parent(config: Zones, service: Service) -> Parent | None:
    metadata, mode = service["metadata"], annotations_of(service).get(names.PER_ZONE)
    if mode is None or "deletionTimestamp" in metadata or is_managed(service):
        return None
    return Parent(
        group=metadata["name"],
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


def summarise_slice(endpoint_slice: EndpointSlice) -> Slice:
    read = read_slice(endpoint_slice)
    return Slice(read.group, tuple(sorted(each.node for each in read.servers if each.ready)), read.family)


def ready_nodes(slices: Iterable[Slice]) -> list[str]:
    """The node of each ready server. A dual-stack Service lists each server twice, so only one family counts."""
    by_family: dict[str, list[str]] = defaultdict(list)
    for each in slices:
        by_family[each.family] += each.ready_nodes
    return max(by_family.values(), key=len, default=[])
