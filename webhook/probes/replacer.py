"""Deleting a pod that is stuck on a rewritten probe, so that its controller makes one with the exec probe."""

import logging
import time
from functools import partial

from webhook.core.view import ClusterView
from webhook.kube import events
from webhook.kube.client.errors import ApiError
from webhook.kube.client.paths import path, pod_path
from webhook.kube.queue import Again, Done, JobResult, Key, Refused, WorkQueue
from webhook.kube.supervisor import Task
from webhook.kube.types import Pod
from webhook.metrics import REPLACED_PODS
from webhook.probes.evidence_writer import EvidenceWriter
from webhook.probes.rules.record import rewritten_probes
from webhook.probes.rules.stalls import GRACE, replaceable_from, server_behind

log = logging.getLogger(__name__)

REASON = "StalledPodReplaced"
PAUSE_OVERALL = 2
PAUSE_PER_NAMESPACE = 10
MOST_WAITING_PER_NAMESPACE = 360  # what it can get through before the hourly sweep brings the rest


class StallReplacer:
    def __init__(self, view: ClusterView, writer: EvidenceWriter) -> None:
        self._view, self._writer = view, writer
        self._queue = WorkQueue("replace", 1)  # one worker, so the pauses need no lock
        self._paused_until: dict[str, float] = {}  # by namespace; the empty name is for all

    def tasks(self) -> list[Task]:
        return self._queue.tasks()

    def consider(self, key: Key) -> None:
        if key not in self._queue and self._queue.depth(key.tenant) < MOST_WAITING_PER_NAMESPACE:
            self._queue.add(key, partial(self._replace_if_stuck, key), delay=GRACE)

    def _replace_if_stuck(self, key: Key) -> JobResult:
        if (pause := self._pause_left(key.tenant)) > 0:
            return Again(pause)
        view = self._view
        pod: Pod | None = view.cluster.find(path("pods", *key))
        if pod is None or not view.in_scope(view.namespaces.items.get(key.tenant)):
            return Done()
        if not all(self._writer.is_saved(server_behind(pod, each, view.config)) for each in rewritten_probes(pod)):
            return Again(10)
        now = time.time()
        due = replaceable_from(pod, view.evidence.current, view.config, now)
        if due is None:
            return Done()
        return Again(due - now) if due > now else self._delete(pod)

    def _pause_left(self, namespace: str) -> float:
        return max(self._paused_until.get(scope, 0) for scope in ("", namespace)) - time.monotonic()

    def _delete(self, pod: Pod) -> JobResult:
        metadata, now = pod["metadata"], time.monotonic()
        self._paused_until = {scope: until for scope, until in self._paused_until.items() if until > now}
        self._paused_until |= {"": now + PAUSE_OVERALL, metadata["namespace"]: now + PAUSE_PER_NAMESPACE}
        # A pod that has turned Ready since we read it has a new version, so this fails and we look again.
        unchanged = {"uid": metadata["uid"], "resourceVersion": metadata["resourceVersion"]}
        try:
            self._view.cluster.send("DELETE", pod_path(pod), body={"preconditions": unchanged})
        except ApiError as error:
            if error.is_refusal:
                return Refused(str(error))
            raise
        REPLACED_PODS.inc()
        log.info("stalled pod deleted", extra={"namespace": metadata["namespace"], "pod": metadata["name"]})
        message = "podwright deleted this pod, whose rewritten probe never passed. Its successor keeps the exec probe."
        events.record(self._view.cluster, "Pod", pod, REASON, message)
        return Done()
