"""Which pods reach the controllers."""

from tests.objects import make_pod
from tests.support import Space, relabel_node
from webhook import names
from webhook.core import feed
from webhook.core.controller import Controller
from webhook.demo.process import wait_for


class Listener(Controller):
    """Notes the pods that it is offered, and fails over one that is named `odd`."""

    def __init__(self, view, feed):
        self.feed, self.offered, self.busy = feed, [], False
        feed.subscribe(self._note)
        feed.hold_sweeps_while(lambda _namespace: self.busy)

    def _note(self, pod, _namespace):
        if pod["metadata"]["name"] == "odd":
            raise ValueError("an odd pod")
        self.offered.append(pod["metadata"]["name"])

    def tasks(self):
        return []

    def wait_for(self, name, times=1):
        wait_for(f"the pod {name}", lambda: self.offered.count(name) >= times, 15)


def opt_out_with_a_pod(rig):
    rig.label({names.ENABLED: None})
    wait_for("the cache", lambda: not rig.view.in_scope(rig.view.namespaces.items[rig.name]))
    rig.add_pod()
    rig.catch_up()


def test_pods_that_are_not_ours_to_touch_are_not_offered(rig):
    listener = rig.start(Listener, {"skipOwners": ["Task"]})
    task = {"apiVersion": "example.com/v1", "kind": "Task", "name": "task", "uid": "1", "controller": True}
    Space(rig.plane, {}).create(make_pod("outside", spec={"nodeName": "worker-a"}))
    rig.add_pod("mirror", annotations={"kubernetes.io/config.mirror": "x"})
    rig.add_pod("skipped", ownerReferences=[task])
    rig.create(make_pod("unbound", spec={"schedulerName": "nobody"}))
    rig.add_pod("last")
    listener.wait_for("last")
    assert set(listener.offered) == {"last"}


def test_a_sweep_leaves_out_finished_pods_and_goes_on_after_an_odd_one(rig):
    for name in "finished", "odd", "plain":
        rig.add_pod(name)
    rig.set_status("finished", phase="Succeeded")
    listener = rig.start(Listener)
    listener.wait_for("plain")
    assert set(listener.offered) == {"plain"}


def test_a_namespace_that_opts_in_is_swept_even_if_the_first_listing_fails(rig):
    listener = rig.start(Listener)
    opt_out_with_a_pod(rig)
    failure = rig.client.fail("GET", rig.url("pods"), times=1)
    rig.label({names.ENABLED: "true"})
    listener.wait_for("app")
    assert failure.seen


def test_a_sweep_waits_for_a_busy_controller(rig):
    listener = rig.start(Listener)
    opt_out_with_a_pod(rig)
    listener.busy = True
    rig.label({names.ENABLED: "true"})
    wait_for("the sweep to be held", lambda: any(key.tenant == rig.name for key in list(listener.feed._held)))
    rig.settle()
    assert listener.offered == []
    listener.busy = False
    listener.feed.resume_sweeps()
    listener.wait_for("app")


def test_a_nodes_pods_are_offered_twice_when_a_fact_changes_and_not_for_another_label(rig, monkeypatch):
    monkeypatch.setattr(feed, "SECOND_LOOK_AFTER", 0.5)
    rig.add_node({names.ZONE: "old"})
    listener = rig.start(Listener)
    rig.add_pod(node=rig.name)
    listener.wait_for("app")
    relabel_node(rig.plane, rig.name, {"other": "x"})
    wait_for("the new label", lambda: "other" in rig.view.nodes.items[rig.name])
    rig.settle()
    assert listener.offered == ["app"]
    relabel_node(rig.plane, rig.name, {names.ZONE: "new"})
    listener.wait_for("app", 3)
