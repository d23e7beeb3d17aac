"""Dry-running the pods and Bindings of reviews. Anything on the pod network can cause that, hence the bounds."""

import hashlib
import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import orjson
from cachetools import LRUCache

from webhook.core.rehearsal.proof import rehearse
from webhook.core.rehearsal.stand_in import EVERYTHING, drop_what_was_added_twice, dry_run_query, stand_in_for
from webhook.core.rules.parts import METADATA, NOTHING, Part
from webhook.kube.client.cluster import APPLY_PATCH, Cluster, Query, metadata_only
from webhook.kube.client.errors import ApiError, ClusterError, NotFound
from webhook.kube.client.paths import path
from webhook.kube.objects import Object, created_at
from webhook.kube.queue import Done, JobResult, Key, Pace, WorkQueue
from webhook.kube.rbac import Permission
from webhook.kube.supervisor import Task
from webhook.kube.types import Pod
from webhook.metrics import REHEARSALS
from webhook.names import REHEARSAL
from webhook.probes.rules.record import is_rewritten
from webhook.topology.rules.plan import MetadataChanges

log = logging.getLogger(__name__)

PERMISSIONS = (
    Permission("pods", "create patch", REHEARSAL),
    Permission("pods/binding", "create", REHEARSAL),
)
WORKERS = 8
REQUESTS_PER_SECOND, BURST = 50, 100
MOST_WAITING, MOST_WAITING_PER_NAMESPACE = 2000, 64
MOST_BYTES, LARGEST_POD = 12 * 1024 * 1024, 2 * 1024 * 1024
LONGEST_REFUSAL = 700
_BYTES_BESIDE_THE_POD = 2048


@dataclass(frozen=True, slots=True)
class Result:
    without: Part | None  # what must be left out. None if nothing was proved, not even that the pod is accepted.
    finished: float
    refusal: str = ""
    # Of the dry run that was accepted:
    rewritten: bool = False
    created: float = 0  # by the API server's clock
    duration: float = 0


@dataclass(slots=True)
class Case:
    """A result holds only for pods with this very stand-in, so a forged pod proves nothing about a real one."""

    id: str
    namespace: str
    parts: Part
    stand_in: bytes
    result: Result | None = None
    running: Future[None] | None = None
    is_being_refused: bool = False  # in the rehearsal that is running


class Rehearser:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._lock = cluster, threading.Lock()
        self._queue, self._pace = WorkQueue("rehearsal", WORKERS), Pace(REQUESTS_PER_SECOND, BURST)
        self._cases: LRUCache[str, Case] = LRUCache(MOST_BYTES, lambda case: len(case.stand_in) + _BYTES_BESIDE_THE_POD)
        self._proved_webhooks: LRUCache[str, str] = LRUCache(MOST_WAITING)  # by namespace

    def tasks(self) -> list[Task]:
        return self._queue.tasks()

    def case_of(self, pod: Pod, namespace: str, parts: Part) -> Case | None:
        """None if the pod is too large."""
        stand_in = stand_in_for(pod)
        if len(stand_in) > LARGEST_POD:
            return None
        digest = hashlib.sha256(f"{namespace}/{parts.value}/".encode() + stand_in).hexdigest()
        return self.find(digest) or Case(digest, namespace, parts, stand_in)

    def case_of_binding(self, namespace: str, node: str, plan: MetadataChanges) -> Case:
        """A Binding shows a policy nothing of the pod, so one rehearsal serves all that get the same keys."""
        case_id = f"{namespace}/{','.join(plan.labels)}/{','.join(plan.annotations)}"
        if known := self.find(case_id):
            return known
        metadata = {"name": REHEARSAL, "labels": plan.labels, "annotations": plan.annotations}
        stand_in = orjson.dumps({"kind": "Binding", "metadata": metadata, "target": {"kind": "Node", "name": node}})
        return Case(case_id, namespace, METADATA, stand_in)

    def find(self, case_id: str) -> Case | None:
        """Waiting jobs hold only the ID, so that the cache alone bounds the memory."""
        with self._lock:
            return self._cases.get(case_id)

    def start(self, case: Case, on_result: Callable[[Result], None] = lambda _: None) -> None:
        key = Key(case.namespace, case.id)
        if case.running:
            return
        if not self._has_room(key):
            REHEARSALS.labels("dropped").inc()
            return
        case.running = Future()
        with self._lock:
            self._cases[case.id] = case
        self._queue.add(key, partial(self._run, case.id, on_result))

    def later(self, key: Key, work: Callable[[], None], delay: float) -> None:
        """For other requests that a review causes. They share the bounds, and are not retried."""

        def job() -> JobResult:
            try:
                work()
            except ClusterError as error:
                log.info("cannot follow up on a pod", extra={"namespace": key.tenant, "error": str(error)})
            return Done()

        if self._has_room(key):
            self._queue.add_unless_waiting(key, job, delay)

    def pods(self, namespace: str, query: Query) -> Iterator[Pod]:
        self._pace.wait_for_turn()
        for page in self._cluster.pages(path("pods", namespace), query):
            yield from page.pop("items", None) or ()
            self._pace.wait_for_turn()

    def rehearse_now(self, case: Case) -> Result:
        stand_in: Object = orjson.loads(case.stand_in)
        accepted: dict[Part, tuple[Pod, float]] = {}

        def dry_run(without: Part) -> ApiError | None:
            while True:
                try:
                    if stand_in["kind"] == "Binding":
                        self._bind(case.namespace, stand_in, without)
                    else:
                        accepted[without] = self._apply(case.namespace, stand_in, without)
                    return None
                except ApiError as error:
                    if stand_in["kind"] == "Binding" or not drop_what_was_added_twice(stand_in, str(error)):
                        case.is_being_refused = True
                        return error

        with self._lock:
            proved_webhook = self._proved_webhooks.get(case.namespace, "")
        try:
            without, errors, webhook = rehearse(dry_run, case.parts, proved_webhook)
        except ClusterError:
            without = None
        if without is None:
            REHEARSALS.labels("unclear").inc()
            return Result(None, time.monotonic())
        REHEARSALS.labels("refused" if without else "accepted").inc()
        if webhook:
            with self._lock:
                self._proved_webhooks[case.namespace] = webhook
        refusal = str(errors[NOTHING]).removeprefix(f'pods "{REHEARSAL}" is forbidden: ') if without else ""
        result = Result(without, time.monotonic(), refusal[:LONGEST_REFUSAL])
        if without not in accepted:
            return result
        pod, duration = accepted[without]
        created = created_at(pod)
        return replace(result, rewritten=is_rewritten(pod), created=created, duration=duration)

    def _has_room(self, key: Key) -> bool:
        depth = self._queue.depth(key.tenant)
        return depth == 0 or (depth < MOST_WAITING_PER_NAMESPACE and len(self._queue) < MOST_WAITING)

    def _run(self, case_id: str, on_result: Callable[[Result], None]) -> JobResult:
        if (case := self.find(case_id)) and (running := case.running):
            try:
                case.result = self.rehearse_now(case)
                on_result(case.result)
            finally:
                case.running, case.is_being_refused = None, False
                running.set_result(None)
        return Done()

    def _apply(self, namespace: str, stand_in: Object, without: Part) -> tuple[Pod, float]:
        """Unlike a POST, an apply can be granted for one name. Gives the pod's metadata, and how long that took."""
        self._pace.wait_for_turn()
        url, began = path("pods", namespace, REHEARSAL), time.monotonic()
        options = {"content_type": APPLY_PATCH, "accept": metadata_only()}
        return self._cluster.send("PATCH", url, dry_run_query(without), stand_in, **options), time.monotonic() - began

    def _bind(self, namespace: str, stand_in: Object, without: Part) -> None:
        """The pod does not exist, which the API server finds out only after admission has passed."""
        self._pace.wait_for_turn()
        left_out = {str(part.name).lower() for part in without}
        metadata = {field: value for field, value in stand_in["metadata"].items() if field not in left_out}
        url = path("pods", namespace, REHEARSAL) + "/binding"
        with suppress(NotFound):
            self._cluster.send("POST", url, dry_run_query(EVERYTHING), stand_in | {"metadata": metadata})
