"""Stepping back when admission refuses podwright's change, which it never tells a webhook.

Dry runs give the proof. They miss a policy that goes by the pod's name or by who asks, so exec probes are also kept on
one suspicion: dry runs passed both before and after a real attempt that left no pod.
"""

import time
from dataclasses import dataclass
from functools import partial

from cachetools import LRUCache

from webhook.core.rules.parts import NOTHING, Part
from webhook.core.view import ClusterView
from webhook.kube.objects import controller_of
from webhook.kube.queue import Key
from webhook.kube.supervisor import Task
from webhook.kube.types import Pod
from webhook.server.step_back.asks import FORGET_AFTER, NEVER, Asks, History, Look
from webhook.server.step_back.attempt import Attempt
from webhook.server.step_back.event import announce
from webhook.server.step_back.rehearser import Case, Rehearser, Result
from webhook.server.step_back.repeats import Repeats
from webhook.topology.rules.plan import MetadataChanges

# All in seconds.
PROOF_IS_FRESH_FOR = 5
ACCEPTANCE_IS_FRESH_FOR = 1
BINDING_ACCEPTANCE_IS_FRESH_FOR = 300  # unless a pod is bound a second time, as after a refusal
WARY_FOR = 60
SUSPECT_FOR = 60
REPORT_EVERY = 600
TIME_TO_STORE_A_POD = 1
TOO_LATE_TO_TELL = 1  # trouble may have come and gone while a second look waited its turn

BINDINGS_REMEMBERED = 4096


@dataclass(slots=True)
class Ask:
    """One review of a pod or a Binding."""

    case: Case | None = None
    is_worth_waiting_for: bool = False  # if the case is being rehearsed
    history: History | None = None  # of the pod's controller

    @property
    def result(self) -> Result | None:
        """An old one holds until the next is done, or a slow rehearsal would never be in time for an ask."""
        return self.case.result if self.case else None


class Refusals:
    def __init__(self, view: ClusterView) -> None:
        self._view, self._asks, self._rehearser = view, Asks(), Rehearser(view.cluster)
        self.repeats = Repeats()
        self._bound: LRUCache[int, bool] = LRUCache(BINDINGS_REMEMBERED)
        view.unscheduled.on_added.append(self._asks.pod_appeared)

    def tasks(self) -> list[Task]:
        return self._rehearser.tasks()

    def ask(self, pod: Pod, namespace: str, parts: Part, *, is_dry_run: bool) -> Ask:
        """Call it once for each review. `parts` are those of the pod's change that may be left out."""
        controller = None if is_dry_run else controller_of(pod)
        if controller:
            history, look = self._asks.count(namespace, controller["uid"])
        else:
            history, look = self._asks.count_bare_pod(namespace, is_dry_run=is_dry_run)
        case = None if look is Look.NO else self._rehearser.case_of(pod, namespace, parts)
        if case and not _is_fresh(case.result):
            self._rehearser.start(case, partial(_remember if controller else _remember_bare_pod, history))
        return Ask(case, look is Look.BEFORE_ANSWERING, history if controller else None)

    def ask_to_bind(self, namespace: str, pod_uid: str, node: str, plan: MetadataChanges) -> Ask:
        """Call it once for each review."""
        is_repeated, self._bound[hash(pod_uid)] = hash(pod_uid) in self._bound, True
        case = self._rehearser.case_of_binding(namespace, node, plan)
        if _is_fresh(case.result, ACCEPTANCE_IS_FRESH_FOR if is_repeated else BINDING_ACCEPTANCE_IS_FRESH_FOR):
            return Ask(case)
        self._rehearser.start(case)
        return Ask(case, is_worth_waiting_for=True)

    def parts_to_leave_out(self, ask: Ask, pod: Pod, namespace: str, parts: Part) -> Part:
        history, result = ask.history, ask.result
        proved = (result and result.without) or NOTHING
        if history is None:
            return proved
        suspected = parts & Part.PROBES if time.monotonic() < history.suspected_until else NOTHING
        without = proved | suspected
        history.rewrote = Part.PROBES in parts and Part.PROBES not in without
        if ask.case is None or result is None or result.without is None:
            return without
        attempt = Attempt.of(pod, namespace, without, result.created)
        delay = max(TIME_TO_STORE_A_POD, 3 * result.duration)
        if without and (without != history.reported or time.monotonic() > history.reported_until):
            report = partial(self._report, attempt, history, result.refusal, tries=2)
            self._rehearser.later(Key(namespace, f"report {attempt.controller}"), report, delay)
        if history.rewrote and result.rewritten and _is_fresh(result):
            second_look = partial(self._look_again, attempt, history, ask.case.id, time.monotonic() + delay)
            self._rehearser.later(Key(namespace, f"second look {attempt.controller}"), second_look, delay)
        return without

    def _look_again(self, attempt: Attempt, history: History, case_id: str, due: float) -> None:
        if history.unanswered_since is None or (case := self._rehearser.find(case_id)) is None:
            return
        # The API server is asked, since our watch may be behind.
        if attempt.left_a_pod(self._rehearser.pods(attempt.namespace, attempt.query), self._view.config):
            history.unanswered_since = None
        elif time.monotonic() - due < TOO_LATE_TO_TELL:
            case.result = self._rehearser.rehearse_now(case)
            if case.result.without == attempt.without:
                history.suspected_until = history.wary_until = time.monotonic() + SUSPECT_FOR

    def _report(self, attempt: Attempt, history: History, refusal: str, tries: int) -> None:
        """Only a real pod is reported, so that a forged review writes nothing."""
        pods = self._rehearser.pods(attempt.namespace, attempt.query)
        if pod := attempt.stepped_back_pod(pods, self._view.config):
            announce(self._view.cluster, pod, attempt.without, refusal)
            history.reported, history.reported_until = attempt.without, time.monotonic() + REPORT_EVERY
            return
        history.suspected_until = NEVER  # keeping the probes did not help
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
        history.wary_until = result.finished + WARY_FOR


def _remember_bare_pod(history: History, result: Result) -> None:
    history.bare_pods_tried, history.unanswered_since = history.bare_pods_tried + 1, None
    if result.without:
        history.wary_until = result.finished + FORGET_AFTER
