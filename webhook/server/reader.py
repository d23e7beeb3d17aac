"""Reading the cluster during one review: from the caches, or else by asking for a look-up."""

import asyncio
import logging
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

from webhook.core import trim
from webhook.core.owners import owner_key
from webhook.core.rules.namespace import NamespaceView
from webhook.core.rules.parts import NOTHING, Part
from webhook.core.view import ClusterView
from webhook.kube.client.cluster import metadata_only
from webhook.kube.client.errors import ClusterError
from webhook.kube.client.paths import path
from webhook.kube.objects import Strings, labels_of
from webhook.kube.types import Pod
from webhook.metrics import LOOKUPS
from webhook.server.step_back.refusals import Refusals, Rehearsal
from webhook.server.step_back.rehearser import Case
from webhook.server.step_back.retries import Pause
from webhook.topology.rules.ownership import UNREADABLE_OWNER, OwnerSpec
from webhook.topology.rules.plan import MetadataChanges
from webhook.zones.routing.stores import RoutingStores
from webhook.zones.rules.slices import Slice

log = logging.getLogger(__name__)

WORKERS = 8
PER_SECOND = 200
OPTIONAL_SECONDS = 0.5
_NAME = re.compile(r"[a-z0-9][-a-z0-9.]{0,252}")


class Lookup(NamedTuple):
    resource: str
    fetch: Callable[..., Any]  # takes a timeout
    optional: bool  # the cache has an answer, which may be old; it gets half the budget and less time


class Lookups:
    """Requests to the API server. Anything on the pod network can cause them, hence the bounds."""

    def __init__(self) -> None:
        self._workers = ThreadPoolExecutor(WORKERS, thread_name_prefix="lookup")
        self._second, self._spent = 0, 0

    async def run(self, lookup: Lookup, deadline: float) -> Any:
        """None if there is no such object, or it cannot be had in time."""
        found, result = None, "refused"
        remaining, budget = deadline - time.monotonic(), PER_SECOND
        if lookup.optional:
            remaining, budget = min(remaining, OPTIONAL_SECONDS), budget // 2
        if remaining > 0 and self._spend(budget):
            job = asyncio.get_running_loop().run_in_executor(self._workers, partial(lookup.fetch, timeout=remaining))
            try:
                found = await asyncio.wait_for(job, remaining)
                result = "absent" if found is None else "found"
            except Exception as error:
                result, expected = "failed", isinstance(error, ClusterError | TimeoutError)
                details = {"resource": lookup.resource, "error": repr(error)}
                log.warning("look-up failed", extra=details, exc_info=not expected)
        LOOKUPS.labels(lookup.resource, result).inc()
        return found

    def _spend(self, budget: int) -> bool:
        if (second := int(time.monotonic())) != self._second:
            self._second, self._spent = second, 0
        if self._spent >= budget:
            return False
        self._spent += 1
        return True


class NotKnownYet(Exception):
    """The review starts again once this look-up, rehearsal or pause is done."""

    def __init__(self, needed: Lookup | Case | Pause) -> None:
        self.needed = needed


class _OwnerAnswer(NamedTuple):
    """Tells an owner that is gone from a look-up that failed, which gives no answer."""

    owner: OwnerSpec | None


class CacheReader:
    """What is looked up does not go into a watched cache, since it could replace something newer."""

    def __init__(self, view: ClusterView, refusals: Refusals) -> None:
        self._view, self._refusals = view, refusals
        self.looked_up: dict[str, Any] = {}  # by resource: a review needs at most one look-up of each
        self._rehearsal: Rehearsal | None = None
        self._is_counted = False

    def namespace_view(self, name: str) -> NamespaceView | None:
        namespace = self._view.namespaces.items.get(name)
        if namespace is None or not self._view.in_scope(namespace):
            # The API server's selector let this through, so it may know of an opt-in that we do not.
            namespace = self._fresh("namespaces", partial(self._metadata, "namespaces"), name)
            if namespace is None or not self._view.in_scope(namespace):
                return None
        return self._view.of_namespace(namespace)

    def node_facts(self, name: str) -> Strings | None:
        config, labels = self._view.config, self._view.nodes.items.get(name)
        facts = None if labels is None else config.facts_of(labels)
        if facts is not None and len(facts) == len(config.facts):
            return facts
        # Autoscalers label a node moments before pods are bound to it, and our watch may be behind.
        node = self._fresh("nodes", partial(self._metadata, "nodes"), name, optional=facts is not None)
        return facts if node is None else config.facts_of(labels_of(node))

    def unscheduled_pod(self, namespace: str, name: str, uid: str | None) -> Pod | None:
        summary = self._view.unscheduled.items.get(f"{namespace}/{name}")
        # Without a UID, nothing shows that the cached pod is not an earlier one of the same name.
        if summary and (cached := trim.read_summary(summary))["metadata"]["uid"] == uid:
            return cached
        pod: Pod | None = self._fresh("pods", partial(self._metadata, "pods"), name, namespace)
        return None if pod and uid and pod["metadata"]["uid"] != uid else pod

    def owner_of(self, pod: Pod, namespace: str) -> OwnerSpec | None:
        if (key := owner_key(pod, namespace)) is None:
            return None
        if cached := self._view.owners.cached(key):
            return cached
        found: _OwnerAnswer | None = self._fresh(
            "owners", lambda *_, timeout: _OwnerAnswer(self._view.owners.fetch(key, timeout)), key.name, namespace
        )
        return found.owner if found else UNREADABLE_OWNER

    def whole_pod(self, namespace: str, name: str) -> Pod | None:
        pod: Pod | None = self._fresh("pod-specs", partial(self._whole, "pods"), name, namespace)
        return pod

    def parts_to_leave_out(self, pod: Pod, namespace: str, parts: Part, *, is_dry_run: bool) -> Part:
        rehearsal = self._once(partial(self._refusals.rehearse_pod, pod, namespace, parts, is_dry_run=is_dry_run))
        return self._refusals.parts_to_leave_out(rehearsal, pod, namespace, parts)

    def pause_if_repeated(self, pod: Pod, namespace: str) -> None:
        if not self._is_counted:
            self._is_counted = True
            if self._refusals.recreated_pods.must_pause(pod, namespace):
                raise NotKnownYet(Pause())

    def refused_on_binding(self, namespace: str, pod_uid: str, node: str, plan: MetadataChanges) -> Part:
        result = self._once(partial(self._refusals.rehearse_binding, namespace, pod_uid, node, plan)).result
        return (result and result.without) or NOTHING

    def _once(self, start: Callable[[], Rehearsal]) -> Rehearsal:
        if self._rehearsal is None:
            self._rehearsal = start()
            if self._rehearsal.is_worth_waiting_for and self._rehearsal.case and self._rehearsal.case.running:
                raise NotKnownYet(self._rehearsal.case)
        return self._rehearsal

    def stored_slices(self, namespace: str, service: str) -> list[Slice] | None:
        fetch = self._view.shared(RoutingStores).stored_slices
        slices: list[Slice] | None = self._fresh("endpointslices", fetch, namespace, service, optional=True)
        return slices

    def _fresh(self, resource: str, fetch: Callable[..., Any], *names: object, optional: bool = False) -> Any:
        if resource in self.looked_up:
            return self.looked_up[resource]
        if not all(isinstance(name, str) and _NAME.fullmatch(name) for name in names):
            return None
        raise NotKnownYet(Lookup(resource, partial(fetch, *names), optional))

    # This runs in the look-up threads.

    def _metadata(self, resource: str, name: str, namespace: str | None = None, *, timeout: float) -> Any:
        return self._view.cluster.find(path(resource, namespace, name), accept=metadata_only(), timeout=timeout)

    def _whole(self, resource: str, name: str, namespace: str, *, timeout: float) -> Any:
        return self._view.cluster.find(path(resource, namespace, name), timeout=timeout)
