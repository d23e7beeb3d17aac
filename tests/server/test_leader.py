"""The controllers run only while this replica leads."""

import time

from prometheus_client import REGISTRY

from tests.objects import zone_of
from tests.support import is_labelled
from tests.support.kubelet import report
from webhook.config import Config
from webhook.demo.process import wait_for
from webhook.kube.objects import labels_of
from webhook.kube.supervisor import running
from webhook.server.leader import leader_task


def lead(rig, seconds_left=lambda: 3600, config=None):
    leader = leader_task(rig.sync(config), seconds_left)
    rig.stack.enter_context(running([leader]))
    return leader


def test_nothing_is_sent_before_a_term_or_after_it(rig):
    lease, looks = [0], []
    rig.add_pod()
    leader = lead(rig, lambda: looks.append(1) or lease[0])
    wait_for("a look at the Lease", lambda: looks)
    leader.wait_until_off()
    assert rig.client.requests(url=rig.url("pods") + ".*") == rig.feed_watches() == []
    lease[0] = 3600
    leader.wake()
    rig.labelled()
    lease[0] = 0
    leader.wait_until_off()
    rig.add_pod("late")
    assert leader._supervisor.join(15) == []  # so no thread is left that could label it
    assert not is_labelled(rig.pod("late"))


def test_a_term_ends_when_the_lease_runs_out_although_nothing_wakes_the_leader(rig):
    ends = []

    def seconds_left():
        ends.append(time.monotonic() + 1)
        return max(0, ends[0] - time.monotonic())

    lead(rig, seconds_left)
    wait_for("the term", lambda: rig.feed_watches() or REGISTRY.get_sample_value("podwright_leader"))
    wait_for("its end", lambda: not REGISTRY.get_sample_value("podwright_leader"), 15)
    assert len(ends) < 10  # it did not poll


def test_a_new_config_reaches_pods_that_do_not_change(rig):
    rig.add_pod()
    lead(rig)
    assert zone_of(rig.labelled()) == "eu-west-1a"
    wait_for("the feed's watch", lambda: rig.feed_watches())
    rig.settle()
    rig.view.reconfigure(Config.model_validate({"facts": {"example.com/tier": {"default": "gold"}}}))
    assert rig.wait_for_pod(lambda pod: labels_of(pod).get("example.com/tier") == "gold", seconds=15)


def test_a_controller_that_is_turned_off_does_not_run(rig):
    report(rig, rig.add_rewritten_pod(), ready=True)
    lead(rig, config={"probes": {"verify": False}})
    rig.labelled()
    wait_for("the feed's watch", lambda: rig.feed_watches())
    rig.settle()
    assert rig.evidence() == []
