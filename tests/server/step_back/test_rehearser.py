"""The bounds on rehearsals, and which reviews share one. Without workers, all that is started keeps waiting."""

import threading

from tests.objects import make_pod, owned_by
from webhook.config import Config
from webhook.core.rules.parts import NOTHING, Part
from webhook.core.view import ClusterView
from webhook.kube.client.errors import ClusterError
from webhook.kube.queue import Key
from webhook.kube.supervisor import running
from webhook.server.step_back.refusals import Refusals
from webhook.server.step_back.rehearser import LARGEST_POD, MOST_WAITING, MOST_WAITING_PER_NAMESPACE, Rehearser
from webhook.server.step_back.retries import REQUESTS_BEFORE_DRY_RUN

POD = make_pod(ownerReferences=owned_by("a"))


def started(rehearser, namespace, count):
    cases = [rehearser.case_of(make_pod(labels={"n": str(index)}), namespace, Part.PROBES) for index in range(count)]
    for case in cases:
        rehearser.start(case)
    return sum(case.running is not None for case in cases)


def test_only_reviews_of_the_same_pod_and_parts_share_a_rehearsal():
    rehearser = Rehearser(None)
    case = rehearser.case_of(POD, "shop", Part.PROBES)
    rehearser.start(case)
    first = case.running
    rehearser.start(case)
    assert case.running is first
    assert rehearser.case_of(POD, "shop", Part.PROBES) is case
    assert rehearser.case_of(POD, "other", Part.PROBES).running is None
    assert rehearser.case_of(POD, "shop", Part.TOPOLOGY).running is None
    assert rehearser.case_of(make_pod(), "shop", Part.PROBES).running is None


def test_a_huge_pod_is_not_rehearsed():
    assert Rehearser(None).case_of(make_pod(container={"args": ["x" * LARGEST_POD]}), "shop", Part.PROBES) is None


def test_a_namespace_has_its_share_and_one_place_even_in_a_full_queue():
    rehearser = Rehearser(None)
    assert started(rehearser, "noisy", MOST_WAITING_PER_NAMESPACE + 5) == MOST_WAITING_PER_NAMESPACE
    for index in range(MOST_WAITING - MOST_WAITING_PER_NAMESPACE):
        rehearser.later(Key(f"tenant-{index}", "report"), print, 0)
    assert started(rehearser, "quiet", 5) == 1


def test_follow_ups_share_that_bound_and_are_not_retried():
    rehearser, done = Rehearser(None), threading.Semaphore(0)

    def fail():
        done.release()
        raise ClusterError("down")

    for index in range(MOST_WAITING_PER_NAMESPACE + 5):
        rehearser.later(Key("shop", str(index)), fail, 0)
    with running(rehearser.tasks()):
        assert all(done.acquire(timeout=5) for _ in range(MOST_WAITING_PER_NAMESPACE))
        assert not done.acquire(timeout=0.3)


def test_a_controller_is_rehearsed_only_once_it_keeps_asking_and_meanwhile_loses_nothing():
    refusals = Refusals(ClusterView(None, Config(), "podwright"))
    asks = [refusals.rehearse_pod(POD, "shop", Part.PROBES, is_dry_run=False) for _ in range(REQUESTS_BEFORE_DRY_RUN)]
    assert asks[0].case is None and asks[-1].case.running
    assert {refusals.parts_to_leave_out(ask, POD, "shop", Part.PROBES) for ask in asks} == {NOTHING}
