"""What counts as a stall, and when a stalled pod is deleted."""

import time

import pytest

from tests.support.kubelet import ago, report, stall
from webhook import names
from webhook.demo.process import wait_for
from webhook.kube.client.paths import path
from webhook.probes import stalled
from webhook.probes.controller import ProbeController
from webhook.probes.rules import stalls
from webhook.probes.rules.record import rewritten_probes

REPLACING = {"probes": {"replaceStalled": True}}


@pytest.fixture(autouse=True)
def short_grace(monkeypatch):
    monkeypatch.setattr(stalled, "GRACE", 1)
    monkeypatch.setattr(stalls, "GRACE", 1)


def wait_for_deletion(rig, seconds=30):
    wait_for("the deletion", lambda: not rig.pods(), seconds)


def rest_after_the_stall(rig):
    wait_for("the stall", rig.evidence, 30)
    rig.settle()


@pytest.mark.parametrize(("reason", "evidence"), [("Error", ["stalled"]), ("OOMKilled", [])])
def test_an_oom_kill_is_no_stall(rig, reason, evidence):
    pod = rig.add_rewritten_pod(kind="livenessProbe")
    stall(rig, pod)
    [status] = rig.pod()["status"]["containerStatuses"]
    killed = {"exitCode": 137, "reason": reason, "startedAt": ago(60), "finishedAt": ago(5)}
    status |= {"state": {"waiting": {}}, "lastState": {"terminated": killed}, "restartCount": 1, "started": False}
    rig.set_status(containerStatuses=[status])
    rig.start(ProbeController)
    rig.settle()
    assert rig.evidence() == evidence


def test_a_pod_that_turns_ready_before_the_second_look_has_not_stalled(rig):
    rig.start(ProbeController)
    pod = rig.add_rewritten_pod()
    race = rig.client.before("GET", rig.app, lambda _: report(rig, pod, ready=True))
    stall(rig, pod)
    rig.settle_after(race)
    assert (rig.evidence(), rig.event_reasons()) == (["proved"], [])


def test_a_pod_that_stays_stuck_does_not_undo_later_proof(rig):
    rig.start(ProbeController)
    stuck, later = rig.add_rewritten_pod(), rig.add_rewritten_pod("later")
    time.sleep(1)  # the API server's times are in whole seconds
    report(rig, later, ready=True)
    wait_for("proof", rig.evidence, 30)
    rig.remove("later")
    stall(rig, stuck)
    wait_for("the Event", rig.event_reasons, 30)
    rig.settle()
    assert rig.evidence() == ["proved"]


def test_no_pod_is_deleted_unless_the_config_asks_for_it(rig):
    rig.start(ProbeController)
    stall(rig, rig.add_rewritten_pod())
    rest_after_the_stall(rig)
    assert rig.client.requests("DELETE") == []


def test_a_stalled_pod_is_deleted_even_where_no_event_can_be_written(rig):
    rig.start(ProbeController, REPLACING)
    rig.client.fail("POST", rig.url("events"), 403, "exceeded quota")
    stall(rig, rig.add_rewritten_pod())
    wait_for_deletion(rig)
    assert rig.evidence() == ["stalled"]


def test_a_pod_that_turns_ready_just_before_its_deletion_stays(rig):
    rig.start(ProbeController, REPLACING)
    pod = rig.add_rewritten_pod()
    race = rig.client.before("DELETE", rig.app, lambda _: report(rig, pod, ready=True))
    stall(rig, pod)
    rig.settle_after(race)
    assert rig.pods() and stalled.REPLACED_REASON not in rig.event_reasons()


def test_a_successor_with_the_same_name_is_not_deleted(rig):
    rig.start(ProbeController, REPLACING)
    race = rig.client.before("DELETE", rig.app, lambda _: (rig.remove(), rig.add_pod()))
    stall(rig, rig.add_rewritten_pod())
    rig.settle_after(race)
    assert [list(rewritten_probes(pod)) for pod in rig.pods()] == [[]]


def test_a_pod_stays_if_its_namespace_opts_out_during_the_grace(rig):
    def opt_out(_request):
        rig.label({names.ENABLED: None})
        wait_for("the cache", lambda: not rig.view.in_scope(rig.view.namespaces.items[rig.name]))

    rig.start(ProbeController, REPLACING)
    rig.client.after("GET", rig.app, opt_out)
    stall(rig, rig.add_rewritten_pod())
    rest_after_the_stall(rig)
    assert rig.client.requests("DELETE") == []


def test_a_pod_stays_until_every_replica_can_know_of_the_stall(rig, monkeypatch):
    monkeypatch.setattr(stalls, "GRACE", 3600)
    rig.start(ProbeController, REPLACING)
    stall(rig, rig.add_rewritten_pod())
    rest_after_the_stall(rig)
    assert rig.client.requests("DELETE") == []


def test_a_deletion_waits_until_the_stall_is_saved(rig):
    rig.start(ProbeController, REPLACING)
    outage = rig.client.fail("PATCH", path("configmaps", "default", names.EVIDENCE))
    stall(rig, rig.add_rewritten_pod())
    wait_for("the look before a deletion", lambda: len(rig.client.requests("GET", rig.app)) >= 2, 30)
    assert rig.client.requests("DELETE") == []
    outage.remove()
    wait_for_deletion(rig)


def test_a_refused_deletion_is_not_repeated(rig, monkeypatch):
    monkeypatch.setattr(stalled, "PAUSE_OVERALL", 0)
    monkeypatch.setattr(stalled, "PAUSE_PER_NAMESPACE", 0)
    rig.start(ProbeController, REPLACING)
    refusal = rig.client.fail("DELETE", rig.app, 403)
    stall(rig, rig.add_rewritten_pod())
    rig.settle_after(refusal)
    assert len(refusal.seen) == 1


@pytest.mark.parametrize(("overall", "per_namespace"), [(3600, 0), (0, 3600)])
def test_deletions_are_spaced_out(rig, monkeypatch, overall, per_namespace):
    monkeypatch.setattr(stalled, "PAUSE_OVERALL", overall)
    monkeypatch.setattr(stalled, "PAUSE_PER_NAMESPACE", per_namespace)
    for name in "one", "two":
        stall(rig, rig.add_rewritten_pod(name))
    rig.start(ProbeController, REPLACING)
    wait_for("a deletion", lambda: rig.client.requests("DELETE"), 30)
    rig.settle()
    assert len(rig.pods()) == 1
