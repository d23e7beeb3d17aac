"""Bare Pods, Bindings and updates under other people's policies, with the shipped defaults."""

import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.objects import first_container, make_pod, make_workload
from tests.support import ONE_LABEL, Space, metric
from tests.support.neighbours import REFUSE, binding_policy, metadata_policy, pod_policy, webhook
from tests.support.services import events
from webhook import names
from webhook.demo.process import wait_for
from webhook.kube.client.errors import ApiError
from webhook.kube.client.paths import pod_path
from webhook.kube.objects import annotations_of, labels_of
from webhook.server.step_back.retries import OVERDUE_AFTER

NO_FIELD_ENV = "object.spec.containers.all(c, c.?env.orValue([]).all(e, !has(e.valueFrom)))"
USES_ZONE = {"args": ["--rack=$(K8S_NODE_ZONE)"]}
READS_ANNOTATION = {
    "env": [{"name": "AZ", "valueFrom": {"fieldRef": {"fieldPath": f"metadata.annotations['{names.ZONE}']"}}}]
}
RANDOM_PODS = int(os.environ.get("PODWRIGHT_TEST_RANDOM_PODS", "40"))
JOB_LABELS = [
    "app",
    *(prefix + key for prefix in ("", "batch.kubernetes.io/") for key in ("job-name", "controller-uid")),
]


@pytest.fixture
def space(install):
    return Space(install.plane, ONE_LABEL)


def plain_pod(name="app", **settings):
    return make_pod(name, command=None, **settings)


def has_env(pod):
    return any(each["name"] == "K8S_NODE_ZONE" for each in first_container(pod).get("env", ()))


def is_bound(pod):
    return bool(pod["spec"].get("nodeName"))


def make_job(**container):
    pod = plain_pod(container=container, spec={"restartPolicy": "Never"})
    return {
        "kind": "Job",
        "metadata": {"name": "job"},
        "spec": {"template": make_workload("job", pod)["spec"]["template"]},
    }


def finish(space, pod):
    space.cluster.merge(pod_path(pod) + "/status", {"status": {"phase": "Succeeded"}})
    wait_for("the Job to complete", lambda: space.cluster.get(space.url("jobs", "job"))["status"].get("succeeded"), 60)


def test_each_bare_pod_gets_in_at_once_without_the_refused_part_and_is_told(space):
    with pod_policy(space, NO_FIELD_ENV, plain_pod()):
        assert "left out its env" in space.apply(plain_pod("tried"), "--dry-run=server").stderr
        with ThreadPoolExecutor(4) as pool:
            created = list(pool.map(space.create, [plain_pod(f"task-{at}", labels={"n": str(at)}) for at in range(8)]))
        assert "left out its env" in space.apply(plain_pod()).stderr
    assert not any(map(has_env, created))
    assert names.ZONE in annotations_of(space.wait_for_pod(is_bound))


def test_only_a_pod_that_would_get_a_wrong_value_stays_refused(space):
    with pod_policy(space, NO_FIELD_ENV, plain_pod()):
        for word, gets_in in [("$$(K8S_NODE_ZONE)", 1), ("${K8S_NODE_ZONE:-a}", 1), ("$(K8S_NODE_ZONE)", 0)]:
            result = space.apply(plain_pod(container={"args": [word]}), "--dry-run=server", check=False)
            assert (result.returncode == 0) == gets_in


def test_a_bare_pod_gets_past_a_webhook_that_refuses_our_env(install, space):
    with webhook(install, space, "zz-after", lambda pod: has_env(pod) and REFUSE):
        wait_for("the pod", lambda: space.apply(plain_pod(), check=False).returncode == 0, 20)
    assert not has_env(space.pod())


def test_a_policy_that_comes_later_is_found_on_the_second_try(space):
    for at in range(5):
        space.create(plain_pod(f"early-{at}", labels={"n": str(at)}))
    with pod_policy(space, NO_FIELD_ENV, plain_pod()):
        space.apply(plain_pod(), check=False)
        time.sleep(OVERDUE_AFTER + 0.05)
        assert space.apply(plain_pod(), check=False).returncode == 0


def test_a_namespace_without_a_policy_pays_for_few_dry_runs(install, space):
    before = metric(install, "podwright_rehearsals_total")
    created = [space.create(plain_pod(f"task-{at}", labels={"n": str(at)})) for at in range(60)]
    pods = space.wait_for_pods(60, lambda pod: names.LABELLED in labels_of(pod))
    assert all(map(has_env, created)) and all(names.ZONE in annotations_of(each) for each in pods)
    assert metric(install, "podwright_rehearsals_total") - before <= 10
    assert not events(space, "MetadataRemoved")


def test_a_refused_binding_goes_without_the_facts_unless_the_pod_reads_one(space):
    with binding_policy(space, "!has(object.metadata.annotations)"):
        space.create(plain_pod("rack", container=USES_ZONE))
        space.create(plain_pod("reader", container=READS_ANNOTATION))
        space.create(plain_pod())
        space.wait_for_pod(is_bound)
        for name in "rack", "reader":
            assert not is_bound(space.wait_for_pod(lambda pod: "house rules" in str(pod["status"]), name))
    assert names.ZONE in annotations_of(space.wait_for_pod(is_bound, "rack"))


def test_a_binding_policy_that_comes_later_costs_one_retry(space):
    space.create(plain_pod("early"))
    space.wait_for_pod(is_bound, "early")
    with binding_policy(space, "!has(object.metadata.annotations)"):
        space.create(plain_pod())
        space.wait_for_pod(is_bound)


def test_a_binding_keeps_its_annotations_if_only_labels_are_refused(space):
    with binding_policy(space, "!has(object.metadata.labels) && !('a' in object.metadata.?annotations.orValue({}))"):
        space.create(plain_pod(container=USES_ZONE))
        assert names.ZONE in annotations_of(space.wait_for_pod(is_bound))


@pytest.mark.parametrize("operations", [("CREATE", "UPDATE"), ("UPDATE",)], ids=["both", "updates"])
def test_a_pod_loses_the_keys_that_get_its_updates_refused(space, operations):
    with metadata_policy(space, "annotations", [], operations):
        space.create(make_job())
        [pod] = space.wait_for_pods(1, lambda pod: is_bound(pod) and not annotations_of(pod))
        space.kubectl("label", "pod", pod["metadata"]["name"], "team=a")
        assert "house rules" in wait_for("the Event", lambda: events(space, "MetadataRemoved"))[0]
        finish(space, pod)
        space.kubectl("delete", "pod", pod["metadata"]["name"], "--force", "--timeout=20s")


def test_a_pod_that_uses_a_fact_keeps_it_until_it_ends(space):
    with metadata_policy(space, "annotations", []):
        space.create(make_job(**USES_ZONE))
        wait_for("the Event", lambda: events(space, "UpdatesRefused"), 30)
        [pod] = space.pods()
        assert names.ZONE in annotations_of(pod)
        finish(space, pod)


def test_a_policy_that_comes_while_a_pod_runs_does_not_hold_up_its_job(space):
    space.create(make_job())
    [pod] = space.wait_for_pods(1, lambda pod: names.LABELLED in labels_of(pod))
    with metadata_policy(space, "labels", JOB_LABELS):
        finish(space, pod)
    assert names.ZONE in annotations_of(space.pods()[0])


def test_a_pod_keeps_its_keys_under_a_policy_that_freezes_it_anyway(install, space):
    with metadata_policy(space, "annotations", [], ["UPDATE"]):
        space.create(plain_pod(annotations={"authors-own": "x"}))
        wait_for("the refused label patch", lambda: events(space, "LabelsRefused"), 30)
        space.create(plain_pod("freed"))
        wait_for("the other pod to be freed", lambda: events(space, "MetadataRemoved"), 30)
    assert names.ZONE in annotations_of(space.pod())


def test_a_webhook_that_refuses_at_random_costs_no_pod_its_env(install):
    rng, spaces = random.Random(1), [Space(install.plane, ONE_LABEL) for _ in range(2)]

    def create(space, pod):
        while True:
            try:
                return space.create(pod)
            except ApiError:
                time.sleep(0.05)

    def dice(_):
        return rng.random() < 0.5 and REFUSE

    controlled, bare = spaces
    with webhook(install, controlled, "zz-after", dice), webhook(install, bare, "zz-after", dice):
        for at in range(RANDOM_PODS // 4):
            controlled.create(make_workload(f"app-{at}", plain_pod(), replicas=2))
        for at in range(RANDOM_PODS // 2):
            create(bare, plain_pod(f"task-{at}", labels={"n": str(at)}))
        wait_for("most pods", lambda: len(controlled.pods()) >= RANDOM_PODS * 0.45, 600)
    pods = controlled.pods() + bare.pods()
    print(f"{len(pods)} pods, {metric(install, 'podwright_rehearsals_total', result='unclear')} unclear rehearsals")
    assert all(map(has_env, pods))
