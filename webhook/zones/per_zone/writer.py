"""Writing one per-zone Service. It reads both Services first, so a cache that lags causes no wrong write."""

import threading
from contextlib import suppress
from itertools import islice

from cachetools import TTLCache

from webhook import names
from webhook.config import Zones
from webhook.kube import events
from webhook.kube.client.cluster import Cluster, metadata_only
from webhook.kube.client.errors import ApiError, Conflict, NotFound
from webhook.kube.client.paths import path
from webhook.kube.objects import Object, labels_of
from webhook.kube.queue import Again, Done, JobResult
from webhook.kube.types import KubeObject, Service
from webhook.zones.per_zone.stores import CHILDREN, MOST_CHILDREN, Child
from webhook.zones.rules.managed_services import (
    fallback_patch,
    fingerprint,
    is_managed,
    is_pinned,
    is_strict,
    merge_patch,
    must_be_replaced,
    wanted_service,
    was_redirected,
)
from webhook.zones.rules.per_zone_services import expected_name, name_for

RETRY_REFUSED_AFTER = 30
MOST_ALTERED, TRY_ALTERED_AGAIN_AFTER = 20_000, 3600


class ZoneServiceWriter:
    def __init__(self, cluster: Cluster, config: Zones) -> None:
        self._cluster, self._config = cluster, config
        # By UID: what was asked for, and the version that a webhook made of it instead.
        self._altered: TTLCache[str, tuple[bytes, bool, str]] = TTLCache(MOST_ALTERED, TRY_ALTERED_AGAIN_AFTER)
        self._lock = threading.Lock()

    def write(self, parent: Service, zone: str, pin: bool) -> JobResult:
        wanted = wanted_service(parent, zone, pin, self._config)
        name = wanted["metadata"]["name"]
        try:
            stored: Service | None = self._cluster.find(path("services", parent["metadata"]["namespace"], name))
            if stored is None:
                self._create(parent, zone, wanted)
            elif not is_managed(stored) or labels_of(stored)[names.ZONE] != zone or not _belongs_to(stored, parent):
                message = (
                    f"The name {name} is taken by a Service that podwright leaves alone, so {zone} has none of its own."
                )
                self.tell(parent, "PerZoneNameTaken", message, zone)
                return Again(RETRY_REFUSED_AFTER)
            elif must_be_replaced(stored, wanted):
                self._delete(parent["metadata"]["namespace"], name, stored["metadata"]["uid"])
                self._create(parent, zone, wanted)
            else:
                self._update(parent, stored, wanted, pin)
        except (Conflict, NotFound):  # someone else wrote in between
            return Again(0.2)
        except ApiError as error:
            if error.is_refusal:
                self.tell(parent, "PerZoneRefused", f"The Service for {zone} was refused: {error}", zone)
                return Again(RETRY_REFUSED_AFTER)
            self.tell(parent, "PerZoneFailed", f"The Service for {zone} cannot be written: {error}", zone)
            raise
        return Done()

    def remove(self, namespace: str, child: Child) -> None:
        self._delete(namespace, name_for(child.parent, child.zone), child.uid)

    def tell(self, parent: KubeObject, reason: str, message: str, topic: str = "", level: str = "Warning") -> bool:
        return events.record(self._cluster, "Service", parent, reason, message, f"{reason}/{topic}", level)

    def _create(self, parent: Service, zone: str, wanted: Object) -> None:
        self._cluster.send("POST", path("services", parent["metadata"]["namespace"]), body=wanted)
        name, expected = wanted["metadata"]["name"], expected_name(parent["metadata"]["name"], zone)
        if name != expected:
            message = f"{expected} is not a valid name, so clients in {zone} must call {name}."
            self.tell(parent, "PerZoneNameChanged", message, zone)

    def _update(self, parent: Service, stored: Service, wanted: Object, pin: bool) -> None:
        metadata = stored["metadata"]
        url = path("services", metadata["namespace"], metadata["name"])
        desired = fingerprint(parent, self._config), pin
        with self._lock:
            if self._altered.get(metadata["uid"]) == (*desired, metadata["resourceVersion"]):
                return  # another write would end the same way, and cause the next
        try:
            written = self._cluster.merge(url, merge_patch(stored, wanted, self._config))
        except ApiError as error:
            if error.is_refusal and is_pinned(stored) and not pin:  # a refused port or label must not cost the fallback
                self._cluster.merge(url, fallback_patch(stored), accept=metadata_only())
            raise
        if (fingerprint(written, self._config), is_pinned(written)) != desired or was_redirected(written):
            with self._lock:
                self._altered[metadata["uid"]] = (*desired, written["metadata"]["resourceVersion"])
            message = (
                f"A webhook changes {metadata['name']} whenever podwright writes it, so it differs from this Service."
            )
            self.tell(parent, "PerZoneAltered", message, metadata["name"])
        if is_pinned(written) and not is_pinned(stored):
            message = f"{metadata['name']} serves only {labels_of(stored)[names.ZONE]} again."
            self.tell(parent, "ZoneFallbackEnded", message, metadata["resourceVersion"], "Normal")

    def _delete(self, namespace: str, name: str, uid: str) -> None:
        with suppress(NotFound, Conflict):
            self._cluster.send("DELETE", path("services", namespace, name), body={"preconditions": {"uid": uid}})


def _belongs_to(child: Service, parent: Service) -> bool:
    """Two parents can want one name: `a` in the zone `b-c`, and `a-b` in the zone `c`."""
    return labels_of(child)[names.ZONE_OF] == parent["metadata"]["name"]


def serve_all_zones(cluster: Cluster, namespace: str) -> None:
    """For a namespace that has left the scope, unless the parent is `strict`.

    New pods get no zone label there, so a pinned Service would lose its servers.
    """
    failure = None
    for child in islice(cluster.list(path("services", namespace), CHILDREN), MOST_CHILDREN):
        try:
            if is_managed(child) and is_pinned(child):
                _unpin_unless_strict(cluster, namespace, child)
        except NotFound:
            pass
        except ApiError as error:  # the others must still get their turn
            failure = error
    if failure:
        raise failure


def _unpin_unless_strict(cluster: Cluster, namespace: str, child: Service) -> None:
    parent = cluster.find(path("services", namespace, labels_of(child)[names.ZONE_OF]), accept=metadata_only())
    if not (parent and is_strict(parent)):
        url = path("services", namespace, child["metadata"]["name"])
        cluster.merge(url, fallback_patch(child), accept=metadata_only())
