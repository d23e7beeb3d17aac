import pytest

from tests.objects import make_binding, make_pod, make_workload
from tests.support.interceptor import ALWAYS
from webhook import names
from webhook.core.controller import MOST_WRITES
from webhook.demo.process import wait_for
from webhook.kube.client.errors import ApiError
from webhook.kube.objects import annotations_of
from webhook.zones import scale_down
from webhook.zones.rules.scale_down import DELETION_COST
from webhook.zones.scale_down import ScaleDownController


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(scale_down, "SETTLE_SECONDS", 0.1)


def deploy(rig, replicas=2, name="app", kind="ReplicaSet"):
    """Its pods are in one zone. Their successors stay unbound."""
    pod = make_pod(command=None, spec={"schedulerName": "nobody"}, annotations={names.SCALE_DOWN: "balanced"})
    extra = {"podManagementPolicy": "Parallel"} if kind == "StatefulSet" else {}
    rig.create(make_workload(name, pod, kind=kind, replicas=replicas, **extra))
    pods = [each["metadata"]["name"] for each in rig.wait_for_pods(replicas, selector=f"app={name}")]
    for each in pods:
        rig.cluster.send("POST", rig.url("pods", each) + "/binding", body=make_binding("worker-a", each))
    return pods


def costs(rig):
    return {pod["metadata"]["name"]: cost for pod in rig.pods() if (cost := annotations_of(pod).get(DELETION_COST))}


def patched(request):
    return request.url.rpartition("/")[2]


def test_a_cost_that_its_user_sets_just_before_the_patch_is_kept(rig):
    deploy(rig)
    race = rig.client.before("PATCH", ".*", lambda sent: rig.edit(patched(sent), annotations={DELETION_COST: "100"}))
    rig.start(ScaleDownController)
    rig.settle_after(race)
    assert costs(rig)[patched(race.seen[0])] == "100"


def test_a_refused_cost_is_not_sent_again(rig):
    deploy(rig)
    refusal = rig.client.fail("PATCH", ".*", 403)
    rig.start(ScaleDownController)
    rig.settle_after(refusal)
    assert len(refusal.seen) == 1


def test_a_refused_cost_is_sent_again_by_a_later_sweep(rig, monkeypatch):
    monkeypatch.setattr(scale_down, "RETRY_REFUSED_AFTER", 1)
    deploy(rig)
    rig.client.fail("PATCH", ".*", 403, times=1)
    rig.start(ScaleDownController)
    assert list(wait_for("the cost", lambda: costs(rig), 15).values()) == ["-1"]


def test_a_refused_pod_holds_up_no_other(rig):
    deploy(rig, 3)

    def refuse_the_first_pod(request):
        if request.url == refusal.seen[0].url:
            raise ApiError({"code": 403})

    refusal = rig.client.before("PATCH", ".*", refuse_the_first_pod, ALWAYS)
    rig.start(ScaleDownController)
    assert len(wait_for("the other cost", lambda: costs(rig), 15)) == 1


def test_a_failed_cost_is_sent_again(rig):
    deploy(rig)
    rig.client.fail("PATCH", ".*", 500, times=1)
    rig.start(ScaleDownController)
    assert list(wait_for("the cost", lambda: costs(rig), 15).values()) == ["-1"]


def test_it_gives_way_to_whatever_keeps_removing_the_cost(rig):
    deploy(rig)
    removal = {DELETION_COST: None, names.OUR_COST: None}
    rival = rig.client.after("PATCH", ".*", lambda sent: rig.edit(patched(sent), annotations=removal), ALWAYS)
    rig.start(ScaleDownController)
    rig.settle_after(rival)
    assert len(rival.seen) == MOST_WRITES


def test_only_the_live_pods_of_one_replica_set_are_ranked_together(rig):
    _, ending, failed = deploy(rig, 3)
    rig.cluster.send("DELETE", rig.url("pods", ending))
    rig.set_status(failed, phase="Failed")
    deploy(rig, 1, "other")
    deploy(rig, 2, "stateful", "StatefulSet")
    rig.start(ScaleDownController)
    rig.settle()
    assert rig.client.writes() == []


def test_a_status_update_costs_no_request_but_a_departure_is_followed(rig):
    pods = deploy(rig)
    rig.start(ScaleDownController)
    [staying] = {*pods} - wait_for("the cost", lambda: costs(rig), 15).keys()
    rig.settle()
    before = len(rig.client.requests("GET"))
    rig.plane.mark_running(rig.pod(staying), "127.0.0.1")
    rig.settle()
    assert len(rig.client.requests("GET")) == before
    rig.set_status(staying, phase="Failed")
    wait_for("the last pod to lose its cost", lambda: not costs(rig), 15)
