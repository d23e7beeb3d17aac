"""What the built-in controllers say about their pods' labels, read once and remembered."""

import threading
from typing import NamedTuple

from cachetools import TTLCache

from webhook.kube.client.cluster import Cluster
from webhook.kube.client.errors import Forbidden
from webhook.kube.client.paths import path
from webhook.kube.objects import controller_of
from webhook.kube.rbac import Permission
from webhook.kube.types import Pod
from webhook.kube.workloads import WORKLOAD_KINDS
from webhook.topology.rules.ownership import OwnerSpec, owner_spec

_POD_OWNERS = {(each.api_version, each.kind): each for each in WORKLOAD_KINDS if each.owns_pods}
PERMISSIONS = tuple(Permission(each.qualified_resource, "get") for each in _POD_OWNERS.values())
REMEMBER_SECONDS = 600  # a selector never changes, but a template can
MOST_STRINGS = 50_000


class OwnerKey(NamedTuple):
    resource: str
    namespace: str
    name: str
    uid: str


def owner_key(pod: Pod, namespace: str) -> OwnerKey | None:
    """None unless the pod's controller is built in."""
    if (owner := controller_of(pod)) and (
        kind := _POD_OWNERS.get((owner.get("apiVersion", ""), owner.get("kind", "")))
    ):
        return OwnerKey(kind.resource, namespace, owner["name"][:253], owner["uid"][:64])
    return None


class Owners:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._lock = cluster, threading.Lock()
        self._specs: TTLCache[OwnerKey, OwnerSpec] = TTLCache(MOST_STRINGS, REMEMBER_SECONDS, getsizeof=_strings_in)

    def cached(self, key: OwnerKey) -> OwnerSpec | None:
        with self._lock:
            return self._specs.get(key)

    def fetch(self, key: OwnerKey, timeout: float = 10) -> OwnerSpec | None:
        """None if it is gone, or if the chart is too old to grant this."""
        try:
            found = self._cluster.find(path(key.resource, key.namespace, key.name), timeout=timeout)
        except Forbidden:
            return None
        if found is None or found["metadata"]["uid"] != key.uid:
            return None
        spec = owner_spec(found)
        if _strings_in(spec) <= MOST_STRINGS // 100:
            with self._lock:
                self._specs[key] = spec
        return spec


def _strings_in(spec: OwnerSpec) -> int:
    return 4 + len(spec.template_keys) + sum(1 + len(values or ()) for values in spec.excluded.values())
