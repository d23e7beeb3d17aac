"""Adding whatever did not reach a bound pod, and following its node."""

import time
from dataclasses import dataclass
from functools import partial
from typing import cast

from webhook import names
from webhook.core import trim
from webhook.core.controller import Controller, WriteLimiter
from webhook.core.feed import PodFeed
from webhook.core.owners import owner_key
from webhook.core.rules.owner_conflicts import StepBackStage
from webhook.core.rules.pod import needs_facts
from webhook.core.rules.scope import skips_topology
from webhook.core.view import ClusterView
from webhook.kube import events
from webhook.kube.client.cluster import metadata_only
from webhook.kube.client.errors import ApiError, Conflict, NotFound
from webhook.kube.client.paths import path
from webhook.kube.objects import Strings
from webhook.kube.queue import Again, Done, JobResult, Key, Refused, WorkQueue
from webhook.kube.rbac import Permission
from webhook.kube.supervisor import Task
from webhook.kube.types import Namespace, Pod
from webhook.metrics import FACTS, FIGHTS, REFUSED_PATCHES
from webhook.topology.frozen_pods import FrozenPods
from webhook.topology.rules.ownership import OwnerSpec, has_unrecorded_labels, manages_labels
from webhook.topology.rules.plan import MetadataChanges, plan_topology
from webhook.topology.rules.record import read_record

WORKERS = 8
MOST_WAITING = 8000
MOST_WAITING_PER_NAMESPACE = 1000
ENOUGH_TO_KEEP_BUSY = 50
RETRY_REFUSED_AFTER = 300


@dataclass(slots=True)
class _Waiting:
    uid: str
    node: str
    summary: bytes | None  # None where the pod must be read again


class LabelController(Controller):
    permissions = (Permission("pods", "get patch"), events.PERMISSION)

    def __init__(self, view: ClusterView, feed: PodFeed) -> None:
        self._view, self._feed = view, feed
        self._queue, self._limiter = WorkQueue("labels", WORKERS), WriteLimiter()
        self._frozen = FrozenPods(view, feed)
        feed.subscribe(self._consider)
        feed.hold_sweeps_while(self._is_busy)

    def tasks(self) -> list[Task]:
        return [*self._queue.tasks(), *self._frozen.tasks()]

    def _is_busy(self, namespace: str) -> bool:
        return self._queue.depth(namespace) >= ENOUGH_TO_KEEP_BUSY or len(self._queue) >= MOST_WAITING // 2

    def _consider(self, pod: Pod, namespace: Namespace) -> None:
        is_left_alone = self._view.evidence.owner_conflicts.about(namespace, pod) is StepBackStage.PODS_LEFT_ALONE
        if is_left_alone and not needs_facts(pod, self._view.of_namespace(namespace)):
            return
        metadata, node = pod["metadata"], pod["spec"]["nodeName"]
        key = Key(metadata["namespace"], metadata["name"])
        controller = owner_key(pod, key.tenant)
        owner = self._view.owners.cached(controller) if controller else None
        config = self._view.config
        unrecorded = manages_labels(pod, config) and has_unrecorded_labels(pod, read_record(pod), config.facts)
        must_ask = controller and owner is None and unrecorded
        if not must_ask and not self._plan(pod, node, owner):
            return
        depth = self._queue.depth(key.tenant)
        if depth >= MOST_WAITING_PER_NAMESPACE or (depth and len(self._queue) >= MOST_WAITING):
            self._feed.sweep_later(key.tenant, 1)
        else:
            summary = None if unrecorded else trim.pod_summary(pod, config.facts)  # it has no field managers
            self._queue.add(key, partial(self._label, key, _Waiting(metadata["uid"], node, summary)))

    def _facts(self, node: str) -> Strings | None:
        labels = self._view.nodes.items.get(node)
        return None if labels is None else self._view.config.facts_of(labels)

    def _plan(self, pod: Pod, node: str, owner: OwnerSpec | None) -> MetadataChanges:
        if (facts := self._facts(node)) is None:  # its pods are listed when the node appears
            return MetadataChanges()
        namespace = self._view.namespaces.items.get(pod["metadata"]["namespace"])
        return plan_topology(pod, node, facts, self._view.config, int(time.time()), owner=owner, namespace=namespace)

    def _label(self, key: Key, waiting: _Waiting) -> JobResult:
        if len(self._queue) < MOST_WAITING // 2:
            self._feed.resume_sweeps()
        url, cluster, owners = path("pods", *key), self._view.cluster, self._view.owners
        pod = trim.read_summary(waiting.summary) if waiting.summary else cluster.find(url, accept=metadata_only())
        if pod is None or pod["metadata"]["uid"] != waiting.uid:
            return Done()
        controller = owner_key(pod, key.tenant)
        owner = None
        if controller and manages_labels(pod, self._view.config):
            owner = owners.cached(controller) or owners.fetch(controller)
        if not (plan := self._plan(pod, waiting.node, owner)):
            return Done()
        desired = hash(
            (
                skips_topology(pod, self._view.namespaces.items.get(key.tenant)),
                controller,
                *(self._facts(waiting.node) or {}).items(),
            )
        )
        if self._limiter.is_exhausted(waiting.uid, desired):
            return self._give_way(pod, plan)
        guard = {"uid": waiting.uid, "resourceVersion": pod["metadata"]["resourceVersion"]}
        patch = {"metadata": {**guard, "labels": plan.labels, "annotations": plan.annotations}}
        waiting.summary = None
        try:
            patched = cluster.merge(url, patch, accept=metadata_only())
        except (NotFound, Conflict):
            return Again()
        except ApiError as error:
            if not error.is_refusal:
                raise
            return self._accept_refusal(pod, str(error))
        self._limiter.count_write(waiting.uid, desired)
        if self._plan(cast(Pod, patched), waiting.node, owner):  # a webhook undid it, so no event may follow
            return Again(1)
        for fact in self._view.config.facts:
            if plan.labels.get(fact) is not None or plan.annotations.get(fact) is not None:
                FACTS.labels(fact, "written", "controller").inc()
        return Done()

    def _accept_refusal(self, pod: Pod, cause: str) -> JobResult:
        REFUSED_PATCHES.inc()
        self._frozen.check(pod)
        self._feed.sweep_later(pod["metadata"]["namespace"], RETRY_REFUSED_AFTER)
        self._tell(pod, "LabelsRefused", f"podwright may not add the pod's topology: {cause}")
        return Refused(cause)

    def _give_way(self, pod: Pod, plan: MetadataChanges) -> JobResult:
        keys = sorted({*plan.labels, *plan.annotations} - {names.TOPOLOGY_RECORD}) or [names.TOPOLOGY_RECORD]
        self._feed.sweep_later(pod["metadata"]["namespace"], RETRY_REFUSED_AFTER)
        if self._tell(pod, "MetadataFight", f"Something keeps undoing {', '.join(keys)}, so podwright has backed off."):
            FIGHTS.inc()
        return Done()

    def _tell(self, pod: Pod, reason: str, message: str) -> bool:
        return events.record(self._view.cluster, "Pod", pod, reason, message)
