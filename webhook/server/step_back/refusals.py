"""Stepping back when admission refuses podwright's change, which it never tells a webhook.

Dry runs give the proof. They miss a policy that goes by the pod's name or by who asks, so exec probes are also kept on
one suspicion: dry runs passed both before and after a real attempt that left no pod.
"""

import logging
import time
from dataclasses import dataclass
from functools import partial

from cachetools import LRUCache

from webhook.core.rules.parts import NOTHING, Part, dump_parts, in_words
from webhook.core.view import ClusterView
from webhook.kube import events
from webhook.kube.client.cluster import Cluster
from webhook.kube.objects import controller_of
from webhook.kube.queue import Key
from webhook.kube.supervisor import Task
from webhook.kube.types import Pod
from webhook.metrics import REFUSED_PODS
from webhook.names import LEFT_OUT, STEPPED_BACK
from webhook.server.step_back.attempt import Attempt
from webhook.server.step_back.rehearser import Case, Rehearser, Result
from webhook.server.step_back.retries import FORGET_AFTER, NEVER, CreateRequests, History, RecreatedPods, WhenToRehearse
from webhook.topology.rules.plan import MetadataChanges

log = logging.getLogger(__name__)

# All in seconds.
PROOF_IS_FRESH_FOR = 5
ACCEPTANCE_IS_FRESH_FOR = 1
BINDING_ACCEPTANCE_IS_FRESH_FOR = 300  # unless a pod is bound a second time, as after a refusal
REHEARSE_ALL_FOR = 60
KEEP_PROBES_FOR = 60
REPORT_EVERY = 600
TIME_TO_STORE_A_POD = 1
TOO_LATE_TO_TELL = 1  # trouble may have come and gone while a recheck waited its turn

BINDINGS_REMEMBERED = 4096
_SUSPICION = "A dry run is accepted, so the policy may go by the pod's name or by who creates it."


@dataclass(slots=True)
class Rehearsal:
    """What one review of a pod or a Binding has to do with dry runs."""

    case: Case | None = None
    is_worth_waiting_for: bool = False  # if the case is being rehearsed
    history: History | None = None  # of the pod's controller

    @property
    def result(self) -> Result | None:
        """An old one holds until the next is done, or a slow rehearsal would never be in time for a review."""
        return self.case.result if self.case else None


class Refusals:
    def __init__(self, view: ClusterView) -> None:
        self._view, self._requests, self._rehearser = view, CreateRequests(), Rehearser(view.cluster)
        self.recreated_pods = RecreatedPods()
        self._bound: LRUCache[int, bool] = LRUCache(BINDINGS_REMEMBERED)
        view.unscheduled.subscribe(on_added=self._requests.pod_appeared)

    def tasks(self) -> list[Task]:
        return self._rehearser.tasks()

    def rehearse_pod(self, pod: Pod, namespace: str, parts: Part, *, is_dry_run: bool) -> Rehearsal:
        """Call it once for each review. `parts` are those of the pod's change that may be left out."""
        controller = None if is_dry_run else controller_of(pod)
        if controller:
            history, when = self._requests.count(namespace, controller["uid"])
        else:
            history, when = self._requests.count_bare_pod(namespace, is_dry_run=is_dry_run)
        case = None if when is WhenToRehearse.NEVER else self._rehearser.case_of(pod, namespace, parts)
        if case and not _is_fresh(case.result):
            self._rehearser.start(case, partial(_remember if controller else _remember_bare_pod, history))
        return Rehearsal(case, when is WhenToRehearse.BEFORE_ANSWERING, history if controller else None)

    def rehearse_binding(self, namespace: str, pod_uid: str, node: str, plan: MetadataChanges) -> Rehearsal:
        """Call it once for each review."""
        is_repeated, self._bound[hash(pod_uid)] = hash(pod_uid) in self._bound, True
        case = self._rehearser.case_of_binding(namespace, node, plan)
        if _is_fresh(case.result, ACCEPTANCE_IS_FRESH_FOR if is_repeated else BINDING_ACCEPTANCE_IS_FRESH_FOR):
            return Rehearsal(case)
        self._rehearser.start(case)
        return Rehearsal(case, is_worth_waiting_for=True)

    def parts_to_leave_out(self, rehearsal: Rehearsal, pod: Pod, namespace: str, parts: Part) -> Part:
        history, result = rehearsal.history, rehearsal.result
        proved = (result and result.without) or NOTHING
        if history is None:
            return proved
        suspected = parts & Part.PROBES if time.monotonic() < history.keep_probes_until else NOTHING
        without = proved | suspected
        history.rewrote = Part.PROBES in parts and Part.PROBES not in without
        if rehearsal.case is None or result is None or result.without is None:
            return without
        attempt = Attempt.of(pod, namespace, without, result.created)
        delay = max(TIME_TO_STORE_A_POD, 3 * result.duration)
        if without and (without != history.reported or time.monotonic() > history.reported_until):
            report = partial(self._report, attempt, history, result.refusal, tries=2)
            self._rehearser.later(Key(namespace, f"report {attempt.controller}"), report, delay)
        if history.rewrote and result.rewritten and _is_fresh(result):
            recheck = partial(self._recheck, attempt, history, rehearsal.case.id, time.monotonic() + delay)
            self._rehearser.later(Key(namespace, f"recheck {attempt.controller}"), recheck, delay)
        return without

    def _recheck(self, attempt: Attempt, history: History, case_id: str, due: float) -> None:
        if history.no_pod_since is None or (case := self._rehearser.find(case_id)) is None:
            return
        # The API server is asked, since our watch may be behind.
        if attempt.left_a_pod(self._rehearser.pods(attempt.namespace, attempt.query), self._view.config):
            history.no_pod_since = None
        elif time.monotonic() - due < TOO_LATE_TO_TELL:
            case.result = self._rehearser.rehearse_now(case)
            if case.result.without == attempt.without:
                history.keep_probes_until = history.rehearse_all_until = time.monotonic() + KEEP_PROBES_FOR

    def _report(self, attempt: Attempt, history: History, refusal: str, tries: int) -> None:
        """Only a real pod is reported, so that a forged review writes nothing."""
        pods = self._rehearser.pods(attempt.namespace, attempt.query)
        if pod := attempt.stepped_back_pod(pods, self._view.config):
            announce(self._view.cluster, pod, attempt.without, refusal)
            history.reported, history.reported_until = attempt.without, time.monotonic() + REPORT_EVERY
            return
        history.keep_probes_until = NEVER  # keeping the probes did not help
        if tries > 1:
            again = partial(self._report, attempt, history, refusal, tries - 1)
            self._rehearser.later(Key(attempt.namespace, f"report again {attempt.controller}"), again, 5)


def _is_fresh(result: Result | None, acceptance_seconds: float = ACCEPTANCE_IS_FRESH_FOR) -> bool:
    """Trouble that is not ours counts as an acceptance here: the pod gets the whole change."""
    if result is None:
        return False
    return time.monotonic() - result.finished < (PROOF_IS_FRESH_FOR if result.without else acceptance_seconds)


def _remember(history: History, result: Result) -> None:
    if result.without:
        history.rehearse_all_until = result.finished + REHEARSE_ALL_FOR


def _remember_bare_pod(history: History, result: Result) -> None:
    history.bare_pods_tried, history.no_pod_since = history.bare_pods_tried + 1, None
    if result.without:
        history.rehearse_all_until = result.finished + FORGET_AFTER


def announce(cluster: Cluster, pod: Pod, without: Part, refusal: str) -> None:
    """Tell the workload's owners, in an Event on its controller."""
    owner, namespace = controller_of(pod), pod["metadata"]["namespace"]
    cause = f"The refusal: {refusal}" if refusal else _SUSPICION
    message = f"Pods were refused, so podwright left out {in_words(without)}. {cause}"
    log.info("stepped back", extra={"namespace": namespace, "controller": owner["name"], "cause": message})
    controller = {"metadata": {"namespace": namespace, "name": owner["name"], "uid": owner["uid"]}}
    kind, version, topic, left_out = owner["kind"], owner["apiVersion"], str(without.value), dump_parts(without)
    if events.record(
        cluster, kind, controller, STEPPED_BACK, message, topic, api_version=version, annotations={LEFT_OUT: left_out}
    ):
        REFUSED_PODS.inc()
