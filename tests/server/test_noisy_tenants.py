"""No tenant stalls the others. `make bench ARGS=tenants` runs these at full size, and measures time and memory."""

import json
import time

import pytest

from benchmarks import noise
from tests.support import unique
from webhook import names
from webhook.demo.install import LocalInstall
from webhook.demo.process import wait_for

REFUSED_PODS = 100
UNCHANGED = {"uid": "1", "allowed": True}


@pytest.fixture(scope="module")
def install(plane):
    return LocalInstall(plane).start()


@pytest.mark.parametrize("reason", ["Invalid", "Forbidden"])
def test_refused_updates_hold_up_nobody_and_are_not_repeated(install, reason):
    plane, frozen, second = install.plane, unique("frozen"), unique("second")
    for namespace, count in (frozen, REFUSED_PODS), (second, 3):
        plane.add_node(namespace, {names.ZONE: "before"})
        noise.add_old_pods(plane, namespace, count, node=namespace)
    noise.refuse_updates(plane, frozen, reason)
    before = noise.refused_patches(plane)
    noise.opt_in(plane, frozen)
    wait_for("the first refusal", lambda: noise.refused_patches(plane) > before)

    noise.opt_in(plane, second)
    wait_for("the second namespace's labels", lambda: noise.all_in_zone(plane, second, "before"))
    noise.move_node(plane, second, "after")
    wait_for("the relabelled node's pods", lambda: noise.all_in_zone(plane, second, "after"))

    wait_for("a try at each pod", lambda: noise.refused_patches(plane) - before >= REFUSED_PODS)
    time.sleep(3)  # room for retries to show
    assert noise.refused_patches(plane) - before <= 2 * REFUSED_PODS
    plane.cluster.send("DELETE", f"/api/v1/namespaces/{frozen}/pods", {"gracePeriodSeconds": 0})


def test_ordinary_pods_are_patched_while_unfinished_bodies_are_open(install, space):
    wait_for("the webhook", lambda: noise.is_patched(install.plane, space.name))
    with noise.ordinary_pods(install.plane, space.name) as patched, noise.unfinished_bodies(install, 12):
        enough = len(patched) + 10
        wait_for("ten more pods", lambda: len(patched) >= enough)
    assert all(patched)


@pytest.mark.parametrize("padding", ["nested empty lists", "empty objects", "tiny strings"])
def test_a_padded_review_is_refused_or_allowed_unchanged(install, space, padding):
    status, body = noise.post(install, noise.padded_review(space.name, padding))
    assert 400 <= status < 500 or json.loads(body)["response"] == UNCHANGED
    assert noise.is_patched(install.plane, space.name)


def test_a_workload_with_many_templates_is_not_searched(install, space):
    status, body = noise.post(install, noise.slow_templates_review(space.name))
    assert (status, json.loads(body)["response"]) == (200, UNCHANGED)
