"""What doctor says of zone routing, with the real EndpointSlice controller."""

import itertools
import json
import os
import shlex
import signal

import pytest

from tests.support import Space, neighbours, podwright
from tests.support.interceptor import ALWAYS, Interceptor
from tests.support.routing import GUARDED, add_pods, add_service, install_routing, records
from tests.support.services import endpoints, set_ready, slices
from webhook import names
from webhook.audit.doctor import certificate, namespaces
from webhook.core.checks.examination import Examination
from webhook.demo.install import CANARY_NAMESPACE
from webhook.demo.process import wait_for
from webhook.kube.client.paths import path
from webhook.zones.doctor import old_hints, zone_routing
from webhook.zones.rules.settings import TOPOLOGY_MODE


@pytest.fixture(scope="module")
def install(plane):
    return install_routing(plane)


@pytest.fixture
def space(install):
    """It has not opted in to anything else."""
    space = Space(install.plane, GUARDED)
    yield space
    space.kubectl("delete", "services", "--all")


def examine(space, check):
    return list(check(Examination(space.cluster, space.name, ())))


def doctor(plane, *flags):
    return json.loads(podwright("doctor", "-o", "json", *flags, kubeconfig=plane.kubeconfig).stdout)["checks"]


def has_hints(space, service="app"):
    return any(each.get("hints") for each in endpoints(space, service))


def add_routed(space, name="app", **spec):
    add_service(space, name, **spec)
    wait_for("the hints", lambda: has_hints(space, name) and all(records(space, name)), 30)


def slice_webhook(install, space, mutate):
    """It runs after podwright's."""

    def of_slices(obj):
        return mutate(obj) if obj["kind"] == "EndpointSlice" else []

    return neighbours.webhook(install, space, "zz-after", of_slices, "pods", "UPDATE")


def point_at_slices(space, seen):
    url = path("mutatingwebhookconfigurations")
    [other] = [each for each in space.cluster.list(url) if each["metadata"]["name"] != names.INSTALL_NAME]
    other["webhooks"][0]["rules"][0] |= {"apiGroups": ["discovery.k8s.io"], "resources": ["endpointslices"]}
    space.cluster.send("PUT", f"{url}/{other['metadata']['name']}", body=other)

    def is_called():
        space.cluster.merge(
            space.url("endpointslices", slices(space)[0]["metadata"]["name"]), {}, query={"dryRun": "All"}
        )
        return seen[-1]["kind"] == "EndpointSlice"

    wait_for("the other webhook", is_called)
    return other["metadata"]["name"]


def test_an_install_that_only_routes_is_healthy(install, space):
    add_pods(space, (1, 4, 4))
    set_ready(space, "app-b0", False)
    add_service(space, "a-gains-nothing", selector={"app": "nobody"})
    add_service(space, "auto", annotations={TOPOLOGY_MODE: "Auto"})
    add_service(space, "close", labels={names.ZONE_ROUTING: "none"}, trafficDistribution="PreferClose")
    add_routed(space)
    canary = path("namespaces", name=CANARY_NAMESPACE)
    space.cluster.merge(canary, {"metadata": {"labels": {names.ENABLED: None}}})
    for flags in [], ["-n", space.name]:
        checks = doctor(install.plane, *flags)
        assert [each for each in checks if each["grade"] not in ("ok", "skip")] == []
        [routing] = [each for each in checks if each["check"] == "routing"]
        assert routing["grade"] == "ok" and f"of app in {space.name}" in routing["message"]
    space.label({names.ZONE_ROUTING: "none"})
    assert namespaces.check(Examination(space.cluster, None, ())).message == "no namespace has opted in"


def test_services_that_gain_nothing_are_no_failure(space):
    add_pods(space, [2])
    add_service(space)
    wait_for("the endpoints", lambda: len(endpoints(space)) == 2)
    assert [each.grade for each in examine(space, zone_routing.check)] == ["skip"]


def test_hints_that_are_not_read(space):
    add_pods(space, (2, 2, 2))
    add_routed(space)
    space.label({"istio-injection": "enabled"})
    warning, _ = examine(space, zone_routing.check)
    assert warning.grade == "warn" and "Istio" in warning.message


@pytest.mark.parametrize("servers", [(2, 2, 2), (2,)], ids=["routed", "gains-nothing"])
def test_a_webhook_that_hangs(install, space, servers):
    add_pods(space, servers)
    (add_routed if len(servers) > 1 else add_service)(space)
    exam = Examination(space.cluster, space.name, ())
    os.kill(install.process.child.pid, signal.SIGSTOP)
    try:
        [diagnosis] = zone_routing.check(exam)
        ca_bundle = certificate.check(exam) if len(servers) > 1 else None
    finally:
        os.kill(install.process.child.pid, signal.SIGCONT)
    assert diagnosis.grade == "fail" and "hangs" in diagnosis.message
    assert not ca_bundle or ca_bundle.next_step.advice.startswith("restart podwright serve")


@pytest.mark.parametrize(
    "hints", [lambda _: {}, lambda endpoint: {"forZones": [{"name": endpoint["zone"]}]}], ids=["none", "own-zone"]
)
def test_another_webhook_overwrites_the_hints(install, space, hints):
    def overwrite(obj):
        return [
            {"op": "add", "path": f"/endpoints/{at}/hints", "value": hints(each)}
            for at, each in enumerate(obj["endpoints"] or ())
        ]

    add_pods(space, (1, 4, 4))
    add_routed(space)
    with slice_webhook(install, space, overwrite) as seen:
        culprit = point_at_slices(space, seen)
        for _ in "before", "after":  # Kubernetes has written the slice again
            [diagnosis] = examine(space, zone_routing.check)
            assert diagnosis.grade == "fail" and "overwrites the hints of app" in diagnosis.message
            assert culprit in diagnosis.next_step.advice
            space.kubectl("annotate", "service", "app", "a=b")
    wait_for("the cure", lambda: [each.grade for each in examine(space, zone_routing.check)] == ["ok"])


def test_a_write_during_the_dry_run_does_not_hide_an_overwrite(install, space):
    def remove_hints(obj):
        return [{"op": "add", "path": f"/endpoints/{at}/hints", "value": {}} for at, _ in enumerate(obj["endpoints"])]

    add_pods(space, (1, 4, 4))
    add_routed(space)
    url, client = space.url("endpointslices", slices(space)[0]["metadata"]["name"]), Interceptor(space.plane.kubeconfig)
    counter = itertools.count()

    def write_after_every_other_listing(_request):
        if (number := next(counter)) % 2:
            space.cluster.merge(url, {"metadata": {"annotations": {"write": str(number)}}})

    client.after("GET", space.url("endpointslices"), write_after_every_other_listing, ALWAYS)
    with slice_webhook(install, space, remove_hints) as seen:
        point_at_slices(space, seen)
        [diagnosis] = zone_routing.check(Examination(client, space.name, ()))
    assert diagnosis.grade == "fail"


def test_another_webhook_that_leaves_hints_alone_is_not_blamed(install, space):
    add_pods(space, (1, 4, 4))
    add_routed(space)
    with slice_webhook(install, space, lambda _: [{"op": "add", "path": "/metadata/labels/a", "value": "b"}]) as seen:
        point_at_slices(space, seen)
        set_ready(space, "app-c0", False)
        assert [each.grade for each in examine(space, zone_routing.check)] == ["ok"]


def test_a_running_podwright_leaves_no_hints_behind(space):
    add_pods(space, (1, 4, 4))
    add_routed(space)
    add_routed(space, "close", trafficDistribution="PreferClose")
    assert examine(space, old_hints.check) == []
    space.label({names.ZONE_ROUTING: None})
    assert examine(space, old_hints.check) == []


def test_hints_that_an_uninstall_leaves_behind(install, space):
    """It ends the install, so it comes last."""
    add_pods(space, (1, 4, 4))
    add_routed(space)
    add_routed(space, "close", trafficDistribution="PreferClose")
    add_service(space, "never", labels={names.ZONE_ROUTING: "none"}, trafficDistribution="PreferClose")

    def versions():
        return [each["metadata"]["resourceVersion"] for name in ("app", "close") for each in slices(space, name)]

    settled = []  # Kubernetes looks once more after each write that it did not make
    wait_for("quiet", lambda: settled.append(versions()) or settled[-20:] == [settled[-1]] * 20)
    install.stop()
    config = path("configmaps", names.INSTALL_NAMESPACE, names.INSTALL_NAME)
    working = space.cluster.get(config)["data"]
    space.cluster.merge(config, {"data": {"config.yaml": "zones: ["}})
    assert examine(space, old_hints.check) == []  # replicas keep their last good config
    space.cluster.merge(config, {"data": {"config.yaml": "{}"}})
    [turned_off] = examine(space, old_hints.check)
    space.cluster.merge(config, {"data": working})
    space.cluster.send("DELETE", path("mutatingwebhookconfigurations", name=names.INSTALL_NAME))
    absent, left = doctor(install.plane)
    assert (absent["grade"], left["grade"], left["check"]) == ("fail", "warn", "hints")
    assert left["message"] == turned_off.message and "routes app, close in" in left["message"]
    install.plane.kubectl(*shlex.split(left["fix"])[1:])
    wait_for("the cure", lambda: not has_hints(space) and not examine(space, old_hints.check))
    assert all(records(space)) and has_hints(space, "close")  # neither is a reason to warn
