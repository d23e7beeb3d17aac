import threading

from tests.objects import make_pod, zone_of
from tests.support import is_labelled
from tests.support.interceptor import ALWAYS
from webhook import names
from webhook.core.controller import MOST_WRITES, WriteLimiter
from webhook.demo.process import wait_for
from webhook.topology import controller as labels
from webhook.topology.controller import LabelController


def test_a_pod_is_patched_once_and_then_left_alone(rig):
    rig.start(LabelController)
    rig.add_pod()
    assert zone_of(rig.labelled()) == "eu-west-1a"
    rig.edit(labels={"other": "x"})
    rig.settle()
    assert len(rig.client.writes()) == 1


def test_a_label_that_its_user_sets_just_before_the_patch_is_kept(rig):
    rig.start(LabelController)
    rig.client.before("PATCH", rig.app, lambda _: rig.edit(labels={names.ZONE: "mine"}))
    rig.add_pod()
    assert zone_of(rig.labelled()) == "mine"


def test_a_successor_with_the_same_name_does_not_get_the_old_pods_zone(rig):
    def replace(_request):
        rig.remove()
        rig.create(make_pod(command=None, spec={"schedulerName": "nobody"}))

    rig.start(LabelController)
    race = rig.client.before("PATCH", rig.app, replace)
    rig.add_pod()
    rig.settle_after(race)
    assert (zone_of(rig.pod()), rig.event_reasons()) == (None, [])


def test_a_refused_patch_is_reported_and_not_repeated(rig):
    rig.start(LabelController)
    refusal = rig.client.fail("PATCH", rig.app, 403)
    rig.add_pod()
    rig.settle_after(refusal)
    assert (len(refusal.seen), rig.event_reasons()) == (1, ["LabelsRefused"])


def test_a_refused_patch_is_not_repeated_because_its_event_failed(rig):
    rig.start(LabelController)
    refusal, failure = rig.client.fail("PATCH", rig.app, 403), rig.client.fail("POST", rig.url("events"))
    rig.add_pod()
    rig.settle_after(failure)
    assert len(refusal.seen) == 1


def test_a_failed_patch_is_repeated_and_is_no_refusal(rig):
    rig.start(LabelController)
    rig.client.fail("PATCH", rig.app, 500, times=1)
    rig.add_pod()
    rig.wait_for_pod(is_labelled, seconds=15)
    assert rig.event_reasons() == []


def test_a_patch_that_a_webhook_empties_is_repeated_although_no_event_follows(rig):
    rig.start(LabelController)
    rig.client.before("PATCH", rig.app, lambda request: request.body["metadata"].update(labels={}, annotations={}))
    rig.add_pod()
    assert zone_of(rig.wait_for_pod(is_labelled, seconds=15)) == "eu-west-1a"


def test_it_gives_way_to_whatever_keeps_removing_the_label(rig):
    rig.start(LabelController)
    rival = rig.client.after("PATCH", rig.app, lambda _: rig.edit(labels={names.ZONE: None}), ALWAYS)
    rig.add_pod()
    assert wait_for("the Event", rig.event_reasons, 15) == ["MetadataFight"]
    assert len(rival.seen) == MOST_WRITES


def test_a_fight_is_over_one_pod_and_one_aim():
    limiter = WriteLimiter()
    for _ in range(MOST_WRITES):
        assert not limiter.is_exhausted("pod", 1)
        limiter.count_write("pod", 1)
    assert (limiter.is_exhausted("pod", 1), limiter.is_exhausted("pod", 2), limiter.is_exhausted("other", 1)) == (
        True,
        False,
        False,
    )


def test_a_pod_waits_for_a_node_that_is_not_known_yet(rig):
    rig.start(LabelController)
    rig.add_pod(node=rig.name)
    rig.add_pod("later")
    rig.labelled("later")
    assert rig.client.writes(rig.app) == []
    rig.add_node({names.ZONE: "new"})
    assert zone_of(rig.wait_for_pod(is_labelled, seconds=15)) == "new"


def test_pods_that_a_full_queue_passed_over_are_labelled_later(rig, monkeypatch):
    monkeypatch.setattr(labels, "MOST_WAITING_PER_NAMESPACE", 1)
    rig.start(LabelController)
    released = threading.Event()
    held = rig.client.before("PATCH", rig.url("pods") + "/.*", lambda _: released.wait(30), ALWAYS)
    for index in range(12):
        rig.add_pod(f"p{index}")
    wait_for("a patch", lambda: held.seen)
    released.set()
    assert rig.wait_for_pods(12, is_labelled, seconds=20)


def test_a_sweep_that_waited_for_the_controller_goes_on_when_it_has_room(rig, monkeypatch):
    monkeypatch.setattr(labels, "WORKERS", 1)
    monkeypatch.setattr(labels, "ENOUGH_TO_KEEP_BUSY", 1)
    controller, release = rig.start(LabelController), threading.Event()
    rig.client.before("PATCH", rig.url("pods", "first"), lambda _: release.wait(30))
    for name in "first", "second":
        rig.add_pod(name)
    rig.catch_up()
    sweeps = len(rig.client.requests("GET", rig.url("pods")))
    controller._feed.sweep_later(rig.name, 0)
    wait_for("the sweep to be held", lambda: any(key.tenant == rig.name for key in list(controller._feed._held)))
    release.set()
    assert wait_for("the sweep", lambda: len(rig.client.requests("GET", rig.url("pods"))) > sweeps, 15)
