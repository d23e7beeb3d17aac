"""Operators that own pods, with the shipped defaults."""

import itertools

import pytest

from tests.objects import first_container, make_pod
from tests.support import ONE_LABEL, Space
from tests.support.diagnosing import doctor, findings, operator_reference
from tests.support.services import events
from webhook import names
from webhook.demo.process import wait_for
from webhook.kube.client.paths import pod_path
from webhook.kube.objects import annotations_of


@pytest.fixture
def space(install):
    return Space(install.plane, ONE_LABEL)


def owned_pod(space, name="db-0", **container):
    pod = make_pod(name, command=None, container=container, ownerReferences=operator_reference(space))
    if name.endswith("-"):
        pod["metadata"]["generateName"] = pod["metadata"].pop("name")
    return pod


def has_env(pod):
    return "env" in first_container(pod)


def delete(space, pod):
    space.cluster.send("DELETE", pod_path(pod), {"gracePeriodSeconds": 0})


def bound(space, pod):
    return space.wait_for_pod(lambda each: each["spec"].get("nodeName"), pod["metadata"]["name"])


def replace_while(space, sent, must_go, most=15):
    """As fast as an operator can. Gives the number of replacements."""
    for replacements in range(most):
        if not must_go(pod := space.create(sent)):
            return replacements
        delete(space, pod)
    return most


def wait_until_the_leader_has_seen_it_all(space):
    space.create(make_pod("last", command=None))
    space.labelled("last")


@pytest.mark.parametrize("name", ["db-0", "db-"])
def test_an_operator_that_compares_specs_is_left_alone_after_three_replacements(space, name):
    assert replace_while(space, owned_pod(space, name), has_env) == 3
    [pod] = space.wait_for_pods(1, lambda pod: names.ZONE in annotations_of(pod))
    assert "leaves their specs alone" in wait_for("the Event", lambda: events(space, "PodsReplaced"))[0]
    assert [each["reason"] for each in findings(space, "pod-owner")] == ["left-alone"]
    assert "kept replacing" in doctor(space, "workloads")[1][0]

    other = owned_pod(space, "other")
    other["metadata"]["ownerReferences"][0]["uid"] = "another"
    assert has_env(space.create(other)) and not has_env(pod)


def test_an_operator_that_waits_for_its_pod_to_run_is_noticed_too(space):
    def runs_with_env(pod):
        space.plane.mark_running(bound(space, pod), "192.0.2.1")
        return has_env(pod)

    assert replace_while(space, owned_pod(space), runs_with_env) == 3


def test_an_operator_that_compares_metadata_too_gets_untouched_pods(space):
    assert replace_while(space, owned_pod(space), lambda pod: annotations_of(bound(space, pod))) == 5
    wait_until_the_leader_has_seen_it_all(space)
    assert not annotations_of(space.pod("db-0")) and not findings(space, "pod-topology")


def test_podwright_resumes_if_the_pods_are_replaced_without_its_changes_too(space):
    seen = []

    def until_the_env_is_back(pod):
        seen.append(has_env(bound(space, pod)))
        return not (seen[-1] and False in seen)

    assert replace_while(space, owned_pod(space), until_the_env_is_back) <= 7
    wait_for("the Event", lambda: "has resumed" in str(events(space, "PodsReplaced")))
    delete(space, space.pod("db-0"))
    assert replace_while(space, owned_pod(space), has_env, most=6) == 6


def test_a_pod_that_uses_a_variable_never_loses_it(space):
    assert replace_while(space, owned_pod(space, args=["$(K8S_NODE_ZONE)"]), has_env, most=8) == 8
    assert "They keep its env" in wait_for("the Event", lambda: events(space, "PodsReplaced"))[0]


def test_upgrades_and_a_restart_cost_a_healthy_operator_nothing(space):
    pods = {}
    for version, at in itertools.product((1, 2, 3, 4, 4), range(3)):
        if at in pods:
            delete(space, pods[at])
        pods[at] = space.create(owned_pod(space, f"db-{at}", image=f"db:{version}"))
        assert has_env(pods[at])
    wait_until_the_leader_has_seen_it_all(space)
    assert not events(space, "PodsReplaced")


@pytest.mark.parametrize("phase", ["Running", "Succeeded", "Failed"])
def test_a_runner_of_many_short_pods_keeps_its_env(space, phase):
    def has_run(pod):
        space.cluster.merge(pod_path(bound(space, pod)) + "/status", {"status": {"phase": phase}})
        return has_env(pod)

    assert replace_while(space, owned_pod(space, "job-"), has_run, most=10) == 10
    wait_until_the_leader_has_seen_it_all(space)
    assert not events(space, "PodsReplaced")


def test_evictions_are_not_replacements(space):
    for _ in range(5):
        pod = space.create(owned_pod(space))
        space.plane.mark_running(bound(space, pod), "192.0.2.1")
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "db-0"}}
        space.cluster.send("POST", f"{pod_path(pod)}/eviction", body=eviction)
        delete(space, pod)
        assert has_env(pod)
