"""Stepping back from a rewritten probe that never passed, and telling its owner.

A slow start and a loopback bind look alike from outside, so a stall holds only until a Ready pod settles it.
"""

import time
from functools import partial

from webhook.core.feed import PodFeed
from webhook.core.view import ClusterView
from webhook.kube import events
from webhook.kube.client.paths import path
from webhook.kube.queue import Again, Done, JobResult, Key, WorkQueue
from webhook.kube.supervisor import Task
from webhook.kube.types import Namespace, Pod
from webhook.metrics import STALLED_PROBES
from webhook.probes.evidence_writer import EvidenceWriter
from webhook.probes.replacer import StallReplacer
from webhook.probes.rules.evidence import Reachability
from webhook.probes.rules.record import Rewritten, rewritten_probes
from webhook.probes.rules.stalls import is_stalled, server_behind, stall_is_news, stalled_from, unreachable_binds

REASON = "RewrittenProbeNeverPassed"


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
