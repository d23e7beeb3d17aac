"""Per-zone Services, with the real EndpointSlice controller and garbage collector."""

import json
import signal
import time

import pytest

from scripts.render_manifests import template
from tests.objects import make_service
from tests.support import ACCOUNT, Space, metric
from tests.support.services import EVEN, add_pod, children, deploy, events, set_ready, wait_until_serving
from webhook import names
from webhook.demo.install import LocalInstall, status_page
from webhook.demo.process import free_port, wait_for
from webhook.kube.client.paths import path
from webhook.names import ZONE

CONFIG = json.dumps({"zones": {"services": True, "removeAfterSeconds": 3}})


@pytest.fixture(scope="module", autouse=True)
def install(plane):
    return LocalInstall(plane, CONFIG, template("--set-json", f"config={CONFIG}").stdout).start()


def test_services_follow_zones_ports_and_a_change_of_leader(install, space, capsys):
    deploy(space, "fallback")
    wait_until_serving(space, EVEN)

    space.plane.add_node("worker-d", {ZONE: "EU-West-1d"})
    wait_until_serving(space, EVEN | {"app-eu-west-1d": set("abc")})
    add_pod(space, "d")
    wait_until_serving(space, EVEN | {"app-eu-west-1d": {"d"}})

    before, began = metric(install, "podwright_zone_fallbacks_total"), time.monotonic()
    set_ready(space, "d", False)
    wait_until_serving(space, EVEN | {"app-eu-west-1d": set("abc")})
    with capsys.disabled():
        print(f"\nLast pod unready to fallback: {time.monotonic() - began:.2f} s")
    version = children(space)["app-eu-west-1d"]["metadata"]["resourceVersion"]
    for ready in True, False, True, False:
        set_ready(space, "d", ready)
        time.sleep(0.4)
    assert children(space)["app-eu-west-1d"]["metadata"]["resourceVersion"] == version  # no flapping
    assert metric(install, "podwright_zone_fallbacks_total") == before + 1
    assert metric(install, "podwright_zones_in_fallback") == 1 and any(
        "EU-West-1d" in each for each in events(space, "ZoneFallback")
    )
    assert "zone-empty" in space.podwright("audit").stdout

    status = free_port()
    second = space.plane.run("second", install.serve_command(free_port(), status))
    wait_for("the second replica", lambda: status_page(status, "/readyz")[0] == 200)
    install.process.child.send_signal(signal.SIGTERM)
    ports = [{"name": "new", "port": 1, "protocol": "TCP", "targetPort": 2}]
    space.cluster.merge(space.url("services", "app"), {"spec": {"ports": ports, "sessionAffinity": "ClientIP"}})
    wait_for("the ports", lambda: all(each["spec"]["ports"] == ports for each in children(space).values()))
    space.cluster.merge(
        space.url("services", "app"), {"spec": {"sessionAffinity": "None", "sessionAffinityConfig": None}}
    )
    wait_for(
        "the affinity", lambda: all(each["spec"]["sessionAffinity"] == "None" for each in children(space).values())
    )
    set_ready(space, "d")
    wait_until_serving(space, EVEN | {"app-eu-west-1d": {"d"}})
    install.process.child.wait(30)
    install.process.kill()
    install.process.start()
    second.child.send_signal(signal.SIGTERM)

    space.cluster.send("DELETE", space.url("pods", "d"), {"gracePeriodSeconds": 0})
    space.cluster.send("DELETE", path("nodes", name="worker-d"))
    wait_until_serving(space, EVEN)
    assert "zone-services" not in space.podwright("audit").stdout
    space.kubectl("annotate", "service", "app", f"{names.PER_ZONE}-")
    wait_until_serving(space, {})
    space.plane.processes.pop("second").kill()
    install.wait_until_working()


def test_strict_never_falls_back_and_an_edit_is_undone(space):
    deploy(space, "strict", "ab")
    wait_until_serving(space, EVEN | {"app-eu-west-1c": set()})
    space.cluster.merge(space.url("services", "app-eu-west-1c"), {"spec": {"selector": {ZONE: "eu-west-1a", "x": "y"}}})
    wait_for(
        "the repair",
        lambda: children(space)["app-eu-west-1c"]["spec"]["selector"] == {"app": "app", ZONE: "eu-west-1c"},
    )
    space.kubectl("delete", "service", "app")
    wait_until_serving(space, {})


def test_a_service_that_was_exposed_by_hand_becomes_plain_again(space):
    deploy(space, "strict", "")
    wait_for("the Services", lambda: len(children(space)) == 3)
    before = {name: each["spec"] for name, each in children(space).items()}
    edits = {"type": "LoadBalancer"}, {"externalIPs": ["192.0.2.1"]}, {"type": "ExternalName", "externalName": "x.test"}
    for name, edit in zip(EVEN, edits, strict=True):
        space.cluster.merge(space.url("services", name), {"spec": edit})
    anywhere = {"clusterIP": None, "clusterIPs": None}  # an ExternalName gives its address back
    wait_for(
        "the repair",
        lambda: all(each["spec"] | anywhere == before[name] | anywhere for name, each in children(space).items()),
    )
    assert events(space, "PerZoneRefused") == []


def test_settings_follow_the_parent_there_and_back(space):
    deploy(space, "strict", "")
    for settings in (
        {"ipFamilyPolicy": "PreferDualStack", "internalTrafficPolicy": "Local", "publishNotReadyAddresses": True},
        {"ipFamilyPolicy": "SingleStack", "internalTrafficPolicy": "Cluster", "publishNotReadyAddresses": None},
    ):
        space.cluster.merge(space.url("services", "app"), {"spec": settings})

        def follow(settings=settings):
            return [{key: each["spec"].get(key) for key in settings} for each in children(space).values()] == [
                settings
            ] * 3

        wait_for(f"{settings}", follow)
    add_pod(space, "a")
    wait_for("the advice", lambda: "It has per-zone Services" in space.podwright("zones", "app").stdout)


def test_a_copy_of_a_per_zone_service_is_left_alone(space):
    deploy(space, "strict", "")
    own = wait_for("a Service", lambda: children(space).get("app-eu-west-1a"))
    metadata = {field: own["metadata"][field] for field in ("labels", "ownerReferences")} | {"name": "copy"}
    copy = space.create(make_service() | {"metadata": metadata})
    ports = [{"port": 1, "protocol": "TCP", "targetPort": 2}]
    space.cluster.merge(space.url("services", "app"), {"spec": {"ports": ports}})
    wait_for(
        "the ports",
        lambda: [name for name, each in children(space).items() if each["spec"]["ports"] == ports] == list(EVEN),
    )
    assert children(space)["copy"]["spec"] == copy["spec"] and events(space, "PerZoneRefused") == []


def test_a_pod_without_the_label_does_not_end_the_fallback(space):
    add_pod(space, "c", annotations={names.TOPOLOGY: "skip"})
    deploy(space, "fallback", "ab")
    wait_until_serving(space, EVEN | {"app-eu-west-1c": set("abc")})


def test_names_that_are_taken_or_too_long_are_reported(space):
    theirs = space.create(make_service("app-eu-west-1a"))
    deploy(space, "strict", "")
    deploy(space, "strict", "", name="x" * 60)
    wait_for("the Services", lambda: len(children(space)) == 5 and len(events(space, "PerZoneNameChanged")) == 3)
    assert (
        "app-eu-west-1a is taken" in events(space, "PerZoneNameTaken")[0]
        and "zone-missing" in space.podwright("audit").stdout
    )
    space.kubectl("annotate", "service", "app", f"{names.PER_ZONE}-")
    wait_for("the removal", lambda: len(children(space)) == 3)
    assert space.cluster.get(space.url("services", "app-eu-west-1a")) == theirs


def test_the_service_account_is_refused_any_other_write(space):
    deploy(space, "strict", "")
    own = wait_for("a Service", lambda: children(space).get("app-eu-west-1a"))
    copy = {field: own["metadata"][field] for field in ("name", "labels", "ownerReferences")}

    def refused(*arguments, where=space, stdin=None):
        result = where.kubectl(ACCOUNT, *arguments, "--dry-run=server", stdin=json.dumps(stdin), check=False)
        return "podwright may" in result.stderr

    assert not refused("delete", "service", "app-eu-west-1a")
    assert refused("delete", "service", "app") and refused("create", "service", "clusterip", "new", "--tcp=1")
    assert refused("create", "-f", "-", stdin=make_service() | {"metadata": copy | {"name": "database"}})
    assert refused("create", "-f", "-", where=Space(space.plane, {}), stdin=make_service() | {"metadata": copy})
    new = copy | {"name": "app-z", "labels": copy["labels"] | {ZONE: "z"}}
    assert not refused("create", "-f", "-", stdin=make_service() | {"metadata": new})
    for extra in (
        {"annotations": {"example.com/expose": "true"}},
        {"annotations": {"example.com/expose": "true"}, "managedFields": [{}]},
        {"labels": new["labels"] | {"a": "b"}},
        {"finalizers": ["example.com/x"]},
        {"ownerReferences": []},
    ):
        assert refused("create", "-f", "-", stdin=make_service() | {"metadata": new | extra}), extra
    for name, patch in (
        ("app", {"spec": {"selector": {"app": "other"}}}),
        ("app", {"metadata": {field: copy[field] for field in ("labels", "ownerReferences")}}),
        ("app-eu-west-1a", {"spec": {"type": "LoadBalancer"}}),
        ("app-eu-west-1a", {"spec": {"externalIPs": ["192.0.2.1"]}}),
        ("app-eu-west-1a", {"spec": {"selector": None}}),
        ("app-eu-west-1a", {"metadata": {"annotations": {"a": "b"}}}),
        ("app-eu-west-1a", {"metadata": {"annotations": {"a": "b"}, "managedFields": [{}]}}),
        ("app-eu-west-1a", {"metadata": {"labels": {"a": "b"}}}),
        ("app-eu-west-1a", {"metadata": {"ownerReferences": None}}),
        ("app-eu-west-1a", {"metadata": {"finalizers": ["example.com/x"]}}),
    ):
        assert refused("patch", "service", name, "--type=merge", "-p", json.dumps(patch)), patch
