"""Freeing pods whose every update is refused because of podwright's labels or annotations.

A policy on pods never sees the keys that a Binding adds. If it allows only listed keys, it then refuses all updates of
the pod, even the removal of a finalizer: its Job cannot complete, and it cannot be deleted.

A dry run shows this. It is made for a sample of each namespace's pods, and for every pod that gives a sign of it.
"""

import threading
from collections.abc import Callable
from functools import partial
from typing import cast

from cachetools import TTLCache

from webhook import names
from webhook.core.feed import SWEEP_EVERY, PodEvent, PodFeed
from webhook.core.rehearsal.proof import rehearse
from webhook.core.rules.parts import METADATA, NOTHING, Part
from webhook.core.rules.pod import needs_facts
from webhook.core.view import ClusterView
from webhook.kube import events
from webhook.kube.client.cluster import metadata_only
from webhook.kube.client.errors import ApiError, Conflict, NotFound
from webhook.kube.client.paths import path, pod_path
from webhook.kube.objects import Object, annotations_of, is_finished, labels_of
from webhook.kube.queue import Again, Done, JobResult, Key, Pace, WorkQueue
from webhook.kube.supervisor import Task
from webhook.kube.types import Namespace, Pod
from webhook.topology.rules.plan import plan_topology

SAMPLE, SAMPLE_SECONDS = 3, 60  # pods of one namespace
ALL_PODS_SECONDS = 1800  # for which every pod of a namespace is tried, after one was frozen
TIME_TO_END = 2  # in which a finalizer is usually removed
MOST_WAITING_PER_NAMESPACE, MOST_REMEMBERED = 1000, 10_000
_LABELS = names.REWRITTEN, names.MEND_ENV
_ANNOTATIONS = names.PROBE_RECORD, names.AFFINITY_RECORD
_SKIPPING: Namespace = {"metadata": {"labels": {names.TOPOLOGY: "skip"}}}


class FrozenPods:
    def __init__(self, view: ClusterView, feed: PodFeed) -> None:
        self._view, self._feed, self._lock = view, feed, threading.Lock()
        self._queue, self._pace = WorkQueue("frozen-pods", 4), Pace(50, 100)
        self._samples: TTLCache[str, set[str]] = TTLCache(MOST_REMEMBERED, SAMPLE_SECONDS)
        self._with_policy: TTLCache[str, str] = TTLCache(MOST_REMEMBERED, ALL_PODS_SECONDS)  # and its webhook, if any
        feed.subscribe(self._consider)
        feed.subscribe(self._consider_ended, PodEvent.ENDED)
        self._queue.add(Key("", "finished pods"), self._consider_finished_pods)

    def tasks(self) -> list[Task]:
        return self._queue.tasks()

    def check(self, pod: Pod, delay: float = 0, is_still_due: Callable[[Pod], bool] = lambda _: True) -> None:
        key = Key(pod["metadata"]["namespace"], pod["metadata"]["name"])
        if not _has_our_keys(pod):
            return
        if self._queue.depth(key.tenant) < MOST_WAITING_PER_NAMESPACE:
            self._queue.add_unless_waiting(key, partial(self._check, key, is_still_due), delay)
        else:
            self._feed.sweep_later(key.tenant, 30)

    def _consider(self, pod: Pod, namespace: Namespace) -> None:
        if "deletionTimestamp" in pod["metadata"]:
            self._consider_ended(pod, namespace)
        elif _has_our_keys(pod) and self._is_sampled(pod):
            self.check(pod)

    def _is_sampled(self, pod: Pod) -> bool:
        namespace, uid = pod["metadata"]["namespace"], pod["metadata"]["uid"]
        with self._lock:
            sample = self._samples.setdefault(namespace, set())
            if is_new := uid not in sample and len(sample) < SAMPLE:
                sample.add(uid)
            return is_new or namespace in self._with_policy

    def _consider_ended(self, pod: Pod, _namespace: Namespace) -> None:
        if _has_finalizer(pod):
            self.check(pod, TIME_TO_END, _has_finalizer)

    def _consider_finished_pods(self) -> JobResult:
        """The feed tells of a pod's end only if this replica was leading then."""
        for phase in "Succeeded", "Failed":
            for pod in self._view.cluster.list(path("pods"), {"fieldSelector": f"status.phase={phase}"}, metadata=True):
                namespace = self._view.namespaces.items.get(pod["metadata"]["namespace"])
                if namespace and self._view.in_scope(namespace):
                    self._consider_ended(pod, namespace)
        return Again(SWEEP_EVERY)

    def _check(self, key: Key, is_still_due: Callable[[Pod], bool]) -> JobResult:
        self._pace.wait_for_turn()
        pod, namespace = self._view.cluster.find(path("pods", *key)), self._view.namespaces.items.get(key.tenant)
        if not (pod and namespace and _has_our_keys(pod) and is_still_due(pod)):
            return Done()
        with self._lock:
            proved_webhook = self._with_policy.get(key.tenant)
        without, errors, webhook = rehearse(partial(self._dry_run, pod), METADATA, proved_webhook or "")
        if not without:
            return Done()
        with self._lock:
            self._with_policy[key.tenant] = webhook
        if proved_webhook is None:
            self._feed.sweep_later(key.tenant, 0)
        cause = f"A policy refuses every update of the pod because of podwright's keys: {errors[NOTHING]}"
        has_ended = is_finished(pod) or "deletionTimestamp" in pod["metadata"]
        if Part.ANNOTATIONS in without and not has_ended and needs_facts(pod, self._view.of_namespace(namespace)):
            self._tell(pod, "UpdatesRefused", f"The pod reads podwright's annotations, so they stay. {cause}")
            return Done()
        guard = {"resourceVersion": pod["metadata"]["resourceVersion"]}
        try:
            self._view.cluster.merge(pod_path(pod), {"metadata": guard | self._removal(pod, without)})
        except (NotFound, Conflict):
            return Again()
        what = " and ".join(str(part.name).lower() for part in without)
        self._tell(pod, "MetadataRemoved", f"podwright took off the {what} that it had added. {cause}")
        return Done()

    def _dry_run(self, pod: Pod, without: Part) -> ApiError | None:
        self._pace.wait_for_turn()
        patch = {"metadata": self._removal(pod, without)}
        try:
            self._view.cluster.merge(pod_path(pod), patch, query={"dryRun": "All"}, accept=metadata_only())
        except ApiError as error:
            return error
        return None

    def _removal(self, pod: Pod, parts: Part) -> Object:
        undo = plan_topology(pod, pod["spec"].get("nodeName", ""), None, self._view.config, namespace=_SKIPPING)
        changes = {
            Part.LABELS: ("labels", undo.labels | dict.fromkeys(_LABELS)),
            Part.ANNOTATIONS: ("annotations", undo.annotations | dict.fromkeys(_ANNOTATIONS)),
        }
        return cast(Object, dict(changes[part] for part in parts))

    def _tell(self, pod: Pod, reason: str, message: str) -> None:
        events.record(self._view.cluster, "Pod", pod, reason, message)


def _has_finalizer(pod: Pod) -> bool:
    return bool(pod["metadata"].get("finalizers"))


def _has_our_keys(pod: Pod) -> bool:
    annotations, labels = annotations_of(pod), labels_of(pod)
    return any(key in annotations for key in (names.TOPOLOGY_RECORD, *_ANNOTATIONS)) or any(map(labels.get, _LABELS))
