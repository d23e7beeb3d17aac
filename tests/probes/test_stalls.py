"""Stepping back from a probe that never passes. The test writes what a kubelet would; tests/e2e has a real one."""

import json
import time

import pytest

from scripts.render_manifests import template
from tests.objects import first_container, make_pod, make_workload
from tests.support import ACCOUNT, Space, metric
from tests.support.diagnosing import doctor, findings
from tests.support.kubelet import report, stall
from webhook import names
from webhook.demo.install import LocalInstall
from webhook.demo.process import wait_for
from webhook.probes.rules.stalls import GRACE

CONFIG = json.dumps({"probes": {"replaceStalled": True}})


@pytest.fixture(scope="module")
def install(plane):
    return LocalInstall(plane, CONFIG, template("--set", "config.probes.replaceStalled=true").stdout).start()


def is_native(pod):
    return "grpc" in first_container(pod)["readinessProbe"]


def next_is_native(space, **pod):
    return is_native(space.create(make_pod("next", **pod), dryRun="All"))


def deploy(space, replicas=1, pod=None):
    space.create(make_workload(pod=pod, replicas=replicas))
    return space.wait_for_pods(replicas, lambda pod: pod["spec"].get("nodeName"))


def uids(pods):
    return {pod["metadata"]["uid"] for pod in pods}


def test_a_stall_keeps_the_next_probes_until_the_pod_passes(space):
    older, stuck = deploy(space, 2)
    stall(space, stuck)
    wait_for("the stall", lambda: not next_is_native(space))
    assert not next_is_native(space, container={"image": "app:2"}, annotations={names.PROBES: "migrate"})
    assert next_is_native(space, container={"image": "other:1"})
    assert "kept (stalled)" in space.apply(make_workload("second"), "--dry-run=server").stderr

    report(space, older, ready=True, since=60)
    stall(space, space.create(make_pod("marker", container={"image": "marker:1"}, spec={"nodeName": "worker-a"})))
    wait_for("a later stall", lambda: not next_is_native(space, container={"image": "marker:1"}))
    assert not next_is_native(space)
    report(space, stuck, ready=True)
    wait_for("the rewrite to resume", lambda: next_is_native(space))


@pytest.mark.parametrize("ip", ["127.0.0.1", "::1"])
def test_the_advice_names_an_ipv4_bind_only_for_a_pod_that_is_probed_over_ipv6(space, ip):
    report(space, space.create(make_pod(spec={"nodeName": "worker-a"})), ready=False, since=100, ip=ip)
    events = "get", "events", "--field-selector=reason=RewrittenProbeNeverPassed"
    event = wait_for("the Event", lambda: space.kubectl(*events).stdout)
    [finding], [diagnosis] = findings(space, "stalled-probe"), doctor(space, "workloads")[1]
    for advice in event, finding["message"], diagnosis:
        assert "only on loopback" in advice and ("only on IPv4" in advice) == (ip == "::1")


def test_only_a_controllers_pod_that_never_passed_is_replaced_and_only_once(install):
    stuck, bare, slow, flaky, proved = spaces = [Space(install.plane) for _ in range(5)]
    [first] = deploy(proved)
    proved.label({names.PROBES: "verified"})
    report(proved, first, ready=True)
    wait_for("proof", lambda: next_is_native(proved) and not next_is_native(proved, container={"image": "app:2"}))
    proved.kubectl("scale", "deployment/app", "--replicas=2")
    [second] = [pod for pod in proved.wait_for_pods(2) if uids([pod]) != uids([first])]
    bare.create(make_pod())
    spared = {proved: second, bare: bare.labelled(), slow: deploy(slow)[0], flaky: deploy(flaky)[0]}
    doomed = deploy(stuck, 2)
    for space, pod in [*spared.items(), *((stuck, pod) for pod in doomed)]:
        stall(space, pod)
        wait_for("the stall", lambda space=space: not next_is_native(space))
    stalled = time.monotonic()
    report(slow, spared[slow], ready=True)
    report(flaky, spared[flaky], ready=False, since=50)  # so it was Ready until then

    def deleted(count):
        wait_for("a deletion", lambda: len(uids(doomed) - uids(stuck.pods())) >= count, 90)
        return time.monotonic()

    one, two = deleted(1), deleted(2)
    assert one - stalled > GRACE - 10 and two - one > 5
    assert not any(map(is_native, stuck.wait_for_pods(2)))
    assert all(uids([spared[space]]) <= uids(space.pods()) for space in spaces[1:])
    wait_for("the Events", lambda: stuck.kubectl("get", "events").stdout.count("StalledPodReplaced") == 2)
    assert metric(install, "podwright_replaced_pods_total") == 2


def test_the_service_account_may_delete_only_such_pods(install):
    def refusal(space, pod):
        return space.kubectl(ACCOUNT, "delete", "pod", pod["metadata"]["name"], "--dry-run=server", check=False).stderr

    space, other = Space(install.plane), Space(install.plane)
    waiting, ready = deploy(space, 2)
    report(space, ready, ready=True)
    owners = waiting["metadata"]["ownerReferences"]
    job = [{**owners[0], "apiVersion": "example.com/v1", "kind": "Task"}]
    one_off = space.create(make_pod("one-off", ownerReferences=job, spec={"restartPolicy": "Never"}))
    for pod in ready, one_off, space.create(make_pod("bare")):
        assert "podwright may delete only" in refusal(space, pod)
    assert "podwright may delete only" in refusal(other, deploy(other, pod=make_pod(command=None))[0])
    assert refusal(space, waiting) == ""


def test_deleting_is_granted_only_on_request_and_with_the_verifier():
    assert "delete]" not in template().stdout
    assert "needs verify" in template("--set", "config.probes.replaceStalled=true,config.probes.verify=false").stderr
