"""Stepping back from a rewritten probe that never passed, and telling its owner.

A slow start and a loopback bind look alike from outside, so a stall holds only until a Ready pod settles it.
"""

import logging
import time
from functools import partial

from webhook.core.feed import PodFeed
from webhook.core.view import ClusterView
from webhook.kube import events
from webhook.kube.client.errors import ApiError
from webhook.kube.client.paths import path, pod_path
from webhook.kube.queue import Again, Done, JobResult, Key, Refused, WorkQueue
from webhook.kube.supervisor import Task
from webhook.kube.types import Namespace, Pod
from webhook.metrics import REPLACED_PODS, STALLED_PROBES
from webhook.probes.evidence_writer import EvidenceWriter
from webhook.probes.rules.evidence import Reachability
from webhook.probes.rules.record import Rewritten, rewritten_probes
from webhook.probes.rules.stalls import (
    GRACE,
    is_stalled,
    replaceable_from,
    server_behind,
    stall_is_news,
    stalled_from,
    unreachable_binds,
)

log = logging.getLogger(__name__)

REASON = "RewrittenProbeNeverPassed"
REPLACED_REASON = "StalledPodReplaced"
PAUSE_OVERALL = 2
PAUSE_PER_NAMESPACE = 10
MOST_WAITING_PER_NAMESPACE = 360  # what it can get through before the hourly sweep brings the rest


class StallReplacer:
    """Deletes a pod that is stuck on a rewritten probe, so that its controller makes one with the exec probe."""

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
        events.record(self._view.cluster, "Pod", pod, REPLACED_REASON, message)
        return Done()


class StallReporter:
    def __init__(
        self, view: ClusterView, feed: PodFeed, writer: EvidenceWriter, replacer: StallReplacer | None
    ) -> None:
        self._view, self._feed, self._writer, self._replacer = view, feed, writer, replacer
        self._queue = WorkQueue("stalled", 2)
        feed.subscribe(self._consider)

    def tasks(self) -> list[Task]:
        return self._queue.tasks()

    def _consider(self, pod: Pod, _namespace: Namespace) -> None:
        key = Key(pod["metadata"]["namespace"], pod["metadata"]["name"])
        if times := [since for found in rewritten_probes(pod) if (since := stalled_from(pod, found)) is not None]:
            self._queue.add(key, partial(self._look_again, key), delay=min(times) - time.time() + 1)
        else:
            self._queue.discard(key)

    def _look_again(self, key: Key) -> JobResult:
        pod: Pod | None = self._view.cluster.find(path("pods", *key))
        if pod is None:
            return Done()
        now, stalled, later = time.time(), [], []
        for found in rewritten_probes(pod):
            if is_stalled(pod, found, now):
                stalled.append(found)
                self._record(pod, found, now)
            elif (since := stalled_from(pod, found)) and since > now:
                later.append(since - now + 1)
        if stalled and self._replacer:
            self._replacer.consider(key)
        for found in stalled:
            self._report(pod, found)
        return Again(min(later)) if later else Done()

    def _record(self, pod: Pod, found: Rewritten, now: float) -> None:
        server = server_behind(pod, found, self._view.config)
        if stall_is_news(pod, self._writer.known(server), now):
            self._writer.record(server, Reachability.STALLED)
            self._feed.sweep_later(server.namespace, 3)  # the pod may have turned Ready since we read it

    def _report(self, pod: Pod, found: Rewritten) -> None:
        container = found.container["name"]
        message = (
            f"The {found.kind} of {container}, which podwright rewrote, has never passed. "
            f"Either the server starts slowly, or it listens {unreachable_binds(pod)}, which a native probe cannot "
            "reach. New pods of this server keep their exec probe, so delete this one if it stays stuck. "
            "To keep the exec probe for good, annotate the pod template with podwright.dev/probes: keep"
        )
        if events.record(self._view.cluster, "Pod", pod, REASON, message, f"{container}/{found.kind}"):
            STALLED_PROBES.inc()
