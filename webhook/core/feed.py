"""Streaming pods to the controllers, without keeping any.

Pods are too many and too large to cache. One watch brings their changes. A sweep lists the pods of a namespace or a
node and offers each again: when a term starts, when that namespace or node changes, and every hour.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from enum import Enum, auto

from webhook.core.rules.scope import is_mirror, skips_owner, skips_topology
from webhook.core.view import ClusterView
from webhook.kube.client.paths import path
from webhook.kube.informer import key_of
from webhook.kube.objects import Object, Strings
from webhook.kube.queue import Again, Done, JobResult, Key, WorkQueue
from webhook.kube.supervisor import FunctionTask, Task
from webhook.kube.types import Namespace, Pod
from webhook.kube.watch import Watch

log = logging.getLogger(__name__)

Consumer = Callable[[Pod, Namespace], None]

SWEEP_EVERY = 3600
SECOND_LOOK_AFTER = 45  # longer than another replica's cache can lag, and so bind pods with old facts
_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"
_BOUND = f"spec.nodeName!=,{_UNFINISHED}"


class PodEvent(Enum):
    BOUND = auto()  # a bound pod has changed, or is swept
    SWEPT = auto()  # for a consumer that passes over pods which have not changed, and must still resync
    ENDED = auto()  # a bound pod has finished or gone
    CREATED = auto()  # bound or not
    DELETING = auto()  # someone has asked to delete it, bound or not


class PodFeed:
    """Sweeps take turns a page at a time, so a large namespace holds up no other."""

    def __init__(self, view: ClusterView) -> None:
        self._view = view
        self._consumers: dict[PodEvent, list[Consumer]] = {event: [] for event in PodEvent}
        self._busy_checks: list[Callable[[str], bool]] = []
        self._sweeps = WorkQueue("sweep", 2)
        self._held: set[Key] = set()

    def subscribe(self, consumer: Consumer, event: PodEvent = PodEvent.BOUND) -> None:
        self._consumers[event].append(consumer)

    def hold_sweeps_while(self, is_busy: Callable[[str], bool]) -> None:
        """The controller calls `resume_sweeps` when it may have room again."""
        self._busy_checks.append(is_busy)

    def resume_sweeps(self) -> None:
        for key in list(self._held):
            self._resume(key)

    def _resume(self, key: Key) -> None:
        if not self._must_hold(key):
            self._held.discard(key)
            self._sweeps.hurry(key)

    def _must_hold(self, key: Key) -> bool:
        return bool(key.tenant) and any(is_busy(key.tenant) for is_busy in self._busy_checks)

    def sweep_later(self, namespace: str, delay: float) -> None:
        """For a consumer that had to pass over a pod."""
        if (key := Key(namespace, f"again in {delay} s")) not in self._sweeps:
            self._sweeps.add(key, lambda: self._sweep_namespace(namespace), delay)

    def tasks(self) -> list[Task]:
        watch = Watch(self._view.cluster, path("pods"), {"fieldSelector": _UNFINISHED}, self._sync, self._event)
        return [FunctionTask("feed", self._follow_stores), watch, *self._sweeps.tasks()]

    def _follow_stores(self, stop: threading.Event) -> None:
        view = self._view
        with view.nodes.subscribe(self._node_changed), view.namespaces.subscribe(self._namespace_changed):
            self._ask_for_full_sweep()
            stop.wait()

    def _sync(self) -> str:
        """Sweep in the background, so that pods bound meanwhile do not wait behind a backfill."""
        first_page = next(self._view.cluster.pages(path("pods"), {"limit": 1}, metadata=True))
        self._ask_for_full_sweep()
        return str(first_page["metadata"]["resourceVersion"])

    def _ask_for_full_sweep(self) -> None:
        self._sweeps.add(Key("", "all"), self._sweep_all, delay=0.2)  # all ask at once, and one sweep serves them

    def _event(self, kind: str, pod: Pod) -> None:
        if kind == "ADDED":
            self._offer(pod, PodEvent.CREATED)
        if "deletionTimestamp" in pod["metadata"]:
            self._offer(pod, PodEvent.DELETING)
        if pod["spec"].get("nodeName"):
            self._offer(pod, PodEvent.ENDED if kind == "DELETED" else PodEvent.BOUND)

    def _offer(self, pod: Pod, *events: PodEvent) -> None:
        namespace = self._view.namespaces.items.get(pod["metadata"]["namespace"])
        if (
            namespace
            and self._view.in_scope(namespace)
            and not is_mirror(pod)
            and not skips_owner(pod, self._view.config)
        ):
            for consumer in (each for event in events for each in self._consumers[event]):
                try:
                    consumer(pod, namespace)
                except Exception:  # one odd pod must not end the sweep for those after it
                    log.exception("pod skipped", extra={"stage": "sweep", "key": key_of(pod)})

    def _sweep_all(self) -> JobResult:
        for name, namespace in list(self._view.namespaces.items.items()):
            self._namespace_changed(name, None, namespace)
        return Again(SWEEP_EVERY)

    def _namespace_changed(self, name: str, old: Namespace | None, new: Namespace | None) -> None:
        skip_changed = skips_topology({}, old) != skips_topology({}, new)
        if self._view.in_scope(new) and (skip_changed or not self._view.in_scope(old)):
            self._sweep_namespace(name)

    def _sweep_namespace(self, name: str) -> JobResult:
        self._start_sweep(Key(name, "pods"), _BOUND)
        return Done()

    def _node_changed(self, name: str, old: Strings | None, new: Strings | None) -> None:
        facts_of = self._view.config.facts_of
        if new is not None and (old is None or facts_of(old) != facts_of(new)):
            selector = f"spec.nodeName={name},{_UNFINISHED}"
            self._start_sweep(Key("", f"node {name}"), selector)
            if old is not None:
                self._start_sweep(Key("", f"node {name} again"), selector, SECOND_LOOK_AFTER)

    def _start_sweep(self, key: Key, selector: str, delay: float = 0) -> None:
        pages: Iterator[Object] | None = None

        def next_page() -> JobResult:
            nonlocal pages
            if self._must_hold(key):
                self._sweeps.add_unless_waiting(key, next_page, SWEEP_EVERY)
                self._held.add(key)
                self._resume(key)  # in case there is room already
                return Done()
            query: Object = {"fieldSelector": selector, "limit": 100}
            current, pages = pages or self._view.cluster.pages(path("pods", key.tenant), query), None
            page = next(current)
            pages = current  # only now, since a listing that has raised must start anew
            for pod in page.pop("items", None) or ():
                self._offer(pod, PodEvent.BOUND, PodEvent.SWEPT)
            return Again() if page["metadata"].get("continue") else Done()

        self._sweeps.add(key, next_page, delay)
