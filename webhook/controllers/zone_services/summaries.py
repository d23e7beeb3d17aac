"""What stays in memory of Services and EndpointSlices. A summary's size does not depend on the Service's."""

import sys
from typing import NamedTuple

from webhook.kube.objects import Object, annotations_of, controller_of, dig, labels_of
from webhook.kube.slices import SERVICE_NAME
from webhook.kube.types import EndpointSlice, Service
from webhook.policy import names
from webhook.policy.config import Zones
from webhook.policy.managed_services import fingerprint, is_managed, is_pinned, is_strict, was_redirected
from webhook.policy.zone_services import why_not_splittable


class Parent(NamedTuple):
    group: str  # its name
    uid: str
    strict: bool
    misspelt: bool
    obstacle: str
    fingerprint: bytes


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
    ready_nodes: tuple[str, ...]


def summarise_parent(config: Zones, service: Service) -> Parent | None:
    metadata, mode = service["metadata"], annotations_of(service).get(names.PER_ZONE)
    if mode is None or "deletionTimestamp" in metadata or is_managed(service):
        return None
    misspelt, obstacle = mode not in ("fallback", "strict"), why_not_splittable(service)
    return Parent(
        metadata["name"], metadata["uid"], is_strict(service), misspelt, obstacle, fingerprint(service, config)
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
    endpoints: list[Object] = list(dig(endpoint_slice, "endpoints") or ())
    ready = {each.get("nodeName") or "" for each in endpoints if dig(each, "conditions", "ready") is not False}
    return Slice(labels_of(endpoint_slice)[SERVICE_NAME], tuple(sorted(map(sys.intern, ready))))
