"""Stepping back from an operator that keeps replacing the pods that podwright changed, and telling its users."""

import threading
import time
from functools import partial

from webhook.core.controller import Controller
from webhook.core.feed import PodEvent, PodFeed
from webhook.core.rules.owner_conflicts import OwnerConflict, OwnerKey, StepBackStage, operator_of, owner_key
from webhook.core.rules.pod import needs_facts
from webhook.core.rules.replacements import LASTS, Replacements, next_conflict
from webhook.core.view import ClusterView
from webhook.kube import events
from webhook.kube.queue import Again, Done, JobResult, Key, WorkQueue
from webhook.kube.supervisor import Task
from webhook.kube.types import Namespace, OwnerReference, Pod

EXPIRE_EVERY = 60
_SAVE = Key("", "save")
_REPLACES = "It keeps replacing its pods"
_MESSAGES = {
    StepBackStage.SPECS_LEFT_ALONE: f"{_REPLACES}, so for a day podwright leaves their specs alone: they get no env.",
    StepBackStage.PODS_LEFT_ALONE: f"{_REPLACES}, so podwright leaves their specs, labels and annotations alone.",
    StepBackStage.RESUMED: f"{_REPLACES} without podwright's changes too, so podwright has resumed them.",
}
_KEEPS_ENV = (
    f"{_REPLACES}, so for a day podwright leaves their probes and affinity alone. They keep its env, since they need "
    "it. If they are still replaced, have the operator send those env entries itself."
)


class OwnerConflictController(Controller):
    permissions = (events.PERMISSION,)

    def __init__(self, view: ClusterView, feed: PodFeed) -> None:
        self._view, self._feed, self._replacements = view, feed, Replacements()
        self._queue, self._lock = WorkQueue("owner-conflicts", 2), threading.Lock()
        self._unsaved: dict[OwnerKey, OwnerConflict] = {}
        self._queue.add(_SAVE, self._save)
        feed.subscribe(self._pod_appeared, PodEvent.CREATED)
        feed.subscribe(self._pod_deleted, PodEvent.DELETING)
        feed.subscribe(self._renew, PodEvent.SWEPT)

    def tasks(self) -> list[Task]:
        return self._queue.tasks()

    def _pod_appeared(self, pod: Pod, _namespace: Namespace) -> None:
        if owner := operator_of(pod):
            self._replacements.pod_appeared(pod, owner_key(pod["metadata"]["namespace"], owner))

    def _pod_deleted(self, pod: Pod, namespace: Namespace) -> None:
        if not (owner := operator_of(pod)):
            return
        key, view = owner_key(pod["metadata"]["namespace"], owner), self._view.of_namespace(namespace)
        in_a_row = self._replacements.pod_deleted(pod, key)
        if conflict := next_conflict(pod, in_a_row, self._known(key), view, time.time()):
            self._record(key, conflict)
            keeps_env = conflict.stage is StepBackStage.SPECS_LEFT_ALONE and needs_facts(pod, view)
            message = _KEEPS_ENV if keeps_env else _MESSAGES[conflict.stage]
            self._queue.add(Key(key[0], f"{key[1]} {conflict.stage}"), partial(self._tell, key[0], owner, message))
            if conflict.stage is StepBackStage.RESUMED:  # its running pods lack their labels
                self._feed.sweep_later(key[0], 1)

    def _renew(self, pod: Pod, namespace: Namespace) -> None:
        """To label its running pods would have the operator replace them all."""
        if self._view.evidence.owner_conflicts.about(namespace, pod) is StepBackStage.PODS_LEFT_ALONE:
            key, lasts = owner_key(pod["metadata"]["namespace"], operator_of(pod)), LASTS[StepBackStage.PODS_LEFT_ALONE]
            if (known := self._known(key)) and known.until < time.time() + lasts / 2:
                self._record(key, known._replace(until=int(time.time() + lasts)))

    def _known(self, key: OwnerKey) -> OwnerConflict | None:
        with self._lock:
            return self._unsaved.get(key) or self._view.evidence.owner_conflicts.by_owner.get(key)

    def _record(self, key: OwnerKey, conflict: OwnerConflict) -> None:
        with self._lock:
            self._unsaved[key] = conflict
        self._queue.add(_SAVE, self._save)

    def _save(self) -> JobResult:
        with self._lock:
            saving = dict(self._unsaved)
        self._view.evidence.record_conflicts(saving)
        with self._lock:
            self._unsaved = {key: each for key, each in self._unsaved.items() if saving.get(key) != each}
        return Again(EXPIRE_EVERY)

    def _tell(self, namespace: str, owner: OwnerReference, message: str) -> JobResult:
        about = {"metadata": {"namespace": namespace, "name": owner["name"], "uid": owner["uid"]}}
        kind, version = owner["kind"], owner["apiVersion"]
        events.record(self._view.cluster, kind, about, "PodsReplaced", message, topic=message, api_version=version)
        return Done()
