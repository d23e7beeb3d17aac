"""Keeping the deletion costs of the ReplicaSets that ask for an even scale-down."""

import threading
from functools import partial

from cachetools import TTLCache

from webhook import names
from webhook.core.controller import Controller, WriteLimiter
from webhook.core.feed import PodEvent, PodFeed
from webhook.core.view import ClusterView
from webhook.kube.client.cluster import metadata_only
from webhook.kube.client.errors import ApiError, Conflict, NotFound
from webhook.kube.client.paths import path
from webhook.kube.objects import annotations_of, controller_of, is_finished, labels_of
from webhook.kube.queue import Again, Done, JobResult, Key, Refused, WorkQueue
from webhook.kube.rbac import Permission
from webhook.kube.supervisor import Task
from webhook.kube.types import Namespace, Pod
from webhook.metrics import DELETION_COSTS
from webhook.zones.rules.scale_down import DELETION_COST, Replica, cost_changes, replica_of, wants_balance

SETTLE_SECONDS = 1  # lets a replacement take the place of the pod that went, which saves writes
RETRY_REFUSED_AFTER = 300
WRITES_PER_TURN = 100
MOST_REMEMBERED = 20_000
_REVISION = "pod-template-hash"


class ScaleDownController(Controller):
    permissions = (Permission("pods", "list patch"),)

    def __init__(self, view: ClusterView, feed: PodFeed) -> None:
        self._view, self._queue, self._limiter = view, WorkQueue("scale-down", 2), WriteLimiter()
        self._states: TTLCache[str, int] = TTLCache(MOST_REMEMBERED, 1800)  # by pod, to pass over status updates
        self._feed, self._lock = feed, threading.Lock()
        feed.subscribe(self._consider)
        feed.subscribe(self._reconsider, PodEvent.ENDED)
        feed.subscribe(self._reconsider, PodEvent.SWEPT)

    def tasks(self) -> list[Task]:
        return self._queue.tasks()

    def _consider(self, pod: Pod, _namespace: Namespace) -> None:
        if self._concerns_us(pod):
            metadata = pod["metadata"]
            state = hash((self._replica(pod), "deletionTimestamp" in metadata))
            with self._lock:
                if self._states.get(metadata["uid"]) == state:
                    return
                self._states[metadata["uid"]] = state
            self._schedule(pod)

    def _reconsider(self, pod: Pod, _namespace: Namespace) -> None:
        if self._concerns_us(pod):
            self._schedule(pod)

    @staticmethod
    def _concerns_us(pod: Pod) -> bool:
        involved = wants_balance(pod) or names.OUR_COST in annotations_of(pod)
        return involved and controller_of(pod).get("kind") == "ReplicaSet"

    def _schedule(self, pod: Pod) -> None:
        key, revision = Key(pod["metadata"]["namespace"], controller_of(pod)["uid"]), labels_of(pod).get(_REVISION)
        selector = f"{_REVISION}={revision}" if revision else None
        self._queue.add_unless_waiting(key, partial(self._balance, key, selector), SETTLE_SECONDS)

    def _replica(self, pod: Pod) -> Replica:
        facts = self._view.config.facts_of(self._view.nodes.items.get(pod["spec"]["nodeName"]) or {})
        return replica_of(pod, facts.get(names.ZONE, ""))

    def _balance(self, key: Key, selector: str | None) -> JobResult:
        replicas, versions = [], {}
        query = {"labelSelector": selector, "fieldSelector": "spec.nodeName!="}
        for pod in self._view.cluster.list(path("pods", key.tenant), query):
            metadata = pod["metadata"]
            if (
                controller_of(pod).get("uid") == key.name
                and "deletionTimestamp" not in metadata
                and not is_finished(pod)
            ):
                replicas.append(self._replica(pod))
                versions[metadata["name"]] = metadata["resourceVersion"]
        changes = cost_changes(replicas)
        desired = hash(frozenset((each.name, each.zone, each.ours, each.balanced) for each in replicas))
        written, failures, refusals = 0, [], []
        for name, cost in changes.items():  # one pod's trouble holds up no other
            if written == WRITES_PER_TURN:
                return Again()
            if self._limiter.is_exhausted(f"{key.name}/{name}", desired):
                refusals.append(f"something keeps undoing {DELETION_COST} on {name}")
                continue
            try:
                self._write(path("pods", key.tenant, name), versions[name], cost)
            except (Conflict, NotFound):  # the order may have changed
                return Again(0.2)
            except ApiError as error:
                if error.is_refusal:
                    refusals.append(str(error))
                else:
                    failures.append(error)
                continue
            self._limiter.count_write(f"{key.name}/{name}", desired)
            written += 1
        if failures:
            raise failures[0]
        if refusals:
            self._feed.sweep_later(key.tenant, RETRY_REFUSED_AFTER)
            return Refused(refusals[0])
        return Done()

    def _write(self, url: str, version: str, cost: int | None) -> None:
        value = str(cost) if cost else None
        patch = {"resourceVersion": version, "annotations": {DELETION_COST: value, names.OUR_COST: value}}
        self._view.cluster.merge(url, {"metadata": patch}, accept=metadata_only())
        DELETION_COSTS.inc()
