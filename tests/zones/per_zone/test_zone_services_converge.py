"""Per-zone Services through opt-outs, other people's webhooks and policies, restores and an uninstall."""

import json

import pytest

from scripts.render_manifests import template
from tests.objects import make_pod, make_service
from tests.support import ACCOUNT, Space, metric, podwright, relabel_node, unique, wait_until_not_called
from tests.support.diagnosing import doctor, findings
from tests.support.neighbours import service_policy, webhook
from tests.support.services import ALL_ZONES, EVEN, add_pod, children, deploy, events, wait_until_serving
from webhook import names
from webhook.demo.install import LocalInstall
from webhook.demo.process import wait_for
from webhook.kube.client.paths import path
from webhook.kube.objects import annotations_of, controller_of, labels_of
from webhook.zones.rules.managed_services import is_pinned

COPIED = {"copyLabels": ["team"], "copyAnnotations": ["mesh.example.com/port"]}
CONFIG = json.dumps({"zones": {"services": True, "removeAfterSeconds": 1, **COPIED}})


@pytest.fixture(scope="module", autouse=True)
def install(plane):
    return LocalInstall(plane, CONFIG, template("--set-json", f"config={CONFIG}").stdout).start()


def remove_pods(space, zones="abc"):
    for zone in zones:
        space.cluster.send("DELETE", space.url("pods", zone), {"gracePeriodSeconds": 0})


def roll_servers(space):
    remove_pods(space)
    for zone in "abc":
        add_pod(space, zone)


def opt_out(install, space):
    space.label({names.ENABLED: "false"})
    wait_until_not_called(install, lambda: space.create(make_pod("next"), dryRun="All"))


def catch_up(install):
    """Until the controller has served a parent that is newer than every change so far."""
    marker = Space(install.plane)
    deploy(marker, "fallback")
    wait_until_serving(marker, EVEN)
    marker.kubectl("delete", "services", "--all")


def edit_parent(space, **metadata):
    space.cluster.merge(space.url("services", "app"), {"metadata": metadata})


def test_after_an_opt_out_they_serve_all_zones_and_nothing_else_may_be_written(install, space):
    deploy(space, "fallback")
    wait_until_serving(space, EVEN)
    opt_out(install, space)
    roll_servers(space)
    wait_until_serving(space, ALL_ZONES)
    code, lines = doctor(space, "zones")
    assert code == 0 and all(line.startswith("warn") and "not in scope" in line for line in lines)
    for patch in {"selector": {"app": "other"}}, {"selector": {names.ZONE: "eu-west-1a"}}, {"ports": [{"port": 1}]}:
        said = space.kubectl(
            ACCOUNT, "patch", "svc/app-eu-west-1a", "--type=merge", "-p", json.dumps({"spec": patch}), check=False
        )
        assert "only in namespaces that are in scope" in said.stderr
    space.label({names.ENABLED: "true"})
    wait_until_serving(space, EVEN)


def test_under_strict_an_opt_out_fails_with_its_cause_and_the_advice_cures_it(install, space):
    deploy(space, "strict")
    wait_until_serving(space, EVEN)
    opt_out(install, space)
    roll_servers(space)
    wait_until_serving(space, {name: set() for name in EVEN})
    found = findings(space, "zone-services")
    assert [(each["result"], each["reason"]) for each in found] == [("fail", "out-of-scope")] * 3
    everywhere = podwright("doctor", kubeconfig=space.plane.kubeconfig)
    assert everywhere.returncode == 1 and f"in {space.name}: the namespace is not in scope" in everywhere.stdout
    assert f"{names.PER_ZONE}=fallback" in found[0]["fix"]
    edit_parent(space, annotations={names.PER_ZONE: "fallback"})
    wait_until_serving(space, ALL_ZONES)
    edit_parent(space, annotations={names.PER_ZONE: None})
    assert {each["reason"] for each in findings(space, "zone-services")} == {"left-over"}


def test_what_another_webhook_adds_stays_and_blocks_nothing(install, space):
    def stamp(service):
        metadata = service["metadata"]
        added = {
            "labels": {**labels_of(service), "stamp": unique("s")},
            "annotations": {**annotations_of(service), "cloud.google.com/neg": '{"ingress":true}'},
            "finalizers": sorted({*metadata.get("finalizers", ()), "example.com/cleanup"}),
        }
        return [{"op": "add", "path": f"/metadata/{field}", "value": value} for field, value in added.items()]

    with webhook(install, space, "zz-after", stamp, "services", "*"):
        deploy(space, "fallback")
        wait_until_serving(space, EVEN)
        remove_pods(space, "c")
        wait_until_serving(space, EVEN | {"app-eu-west-1c": set("ab")})
    assert all("cloud.google.com/neg" in annotations_of(each) for each in children(space).values())
    assert events(space, "PerZoneRefused") == []


def test_a_webhook_that_overrides_our_write_causes_no_write_loop(install, space):
    def override(service):
        labels = {**labels_of(service), "team": "platform", "stamp": unique("s")}
        return [{"op": "add", "path": "/metadata/labels", "value": labels}] if names.ZONE_OF in labels else []

    with webhook(install, space, "zz-after", override, "services", "*") as seen:
        deploy(space, "fallback")
        wait_until_serving(space, EVEN)
        wait_for("the Events", lambda: len(events(space, "PerZoneAltered")) == 3)
        writes = len(seen)
        catch_up(install)
        assert len(seen) == writes
        remove_pods(space, "c")
        wait_until_serving(space, EVEN | {"app-eu-west-1c": set("ab")})


def test_committed_services_are_handed_over_by_the_printed_command(space):
    deploy(space, "strict", "ab")
    space.kubectl("annotate", "service", "app", f"{names.PER_ZONE}-")
    wait_until_serving(space, {})
    space.kubectl("apply", "-f", "-", stdin=space.podwright("zones", "app", "--emit-services").stdout)
    edit_parent(space, annotations={names.PER_ZONE: "fallback"})
    code, lines = doctor(space, "zones")
    assert code == 1 and len(lines) == 3
    for line in lines:
        space.plane.kubectl(*line.partition("kubectl ")[2].split())
    wait_until_serving(space, EVEN | {"app-eu-west-1c": set("ab")})


def test_doctor_fails_on_the_missing_services_of_a_namespace_only_when_asked_about_it(install):
    outsider = Space(install.plane, {})
    deploy(outsider, "fallback")
    code, [line] = doctor(outsider, "zones")
    assert code == 1 and "have no Service" in line and f"{names.ENABLED}=true" in line
    assert outsider.name not in podwright("doctor", kubeconfig=install.plane.kubeconfig).stdout


def test_copied_keys_satisfy_a_policy_and_follow_the_parent(space):
    deploy(space, "fallback")
    wait_until_serving(space, EVEN)
    with service_policy(space, "has(object.metadata.labels) && 'team' in object.metadata.labels"):
        code, [line] = doctor(space, "zones")
        assert code == 1 and "would be refused" in line and "house rules" in line and "copyLabels" in line
        space.cluster.send("DELETE", space.url("services", "app-eu-west-1a"))
        assert "house rules" in wait_for("the Event", lambda: events(space, "PerZoneRefused"))[0]
        assert any("eu-west-1a has no Service" in line for line in doctor(space, "zones")[1])
        edit_parent(space, labels={"team": "a", "other": "b"}, annotations={"mesh.example.com/port": "1"})
        wait_until_serving(space, EVEN)
        assert doctor(space, "zones")[1][0].startswith("ok")

    def copied():
        return [(labels_of(each).get("team"), dict(annotations_of(each))) for each in children(space).values()]

    assert copied() == [("a", {"mesh.example.com/port": "1"})] * 3
    assert not any("other" in labels_of(each) for each in children(space).values())
    edit_parent(space, labels={"team": "b"}, annotations={"mesh.example.com/port": None})
    wait_for("the change", lambda: copied() == [("b", {})] * 3)


def test_services_from_a_backup_are_adopted_even_if_their_parent_comes_last(install, space):
    deploy(space, "fallback")
    wait_until_serving(space, EVEN)
    restored = Space(install.plane)
    for name, service in children(space).items():
        restored.create(
            make_service(name, selector=service["spec"]["selector"])
            | {"metadata": {"name": name, "labels": labels_of(service)}}
        )
    uids = [each["metadata"]["uid"] for each in children(restored).values()]
    catch_up(install)
    deploy(restored, "fallback", "ab")
    wait_until_serving(restored, EVEN | {"app-eu-west-1c": set("ab")})
    wait_for(
        "the owners", lambda: all(controller_of(each).get("name") == "app" for each in children(restored).values())
    )
    assert [each["metadata"]["uid"] for each in children(restored).values()] == uids


def test_a_zone_whose_node_is_labelled_late_is_pinned(install, space):
    install.plane.add_node("worker-late", {})
    add_pod(space, "late")
    deploy(space, "fallback", "ab")
    wait_until_serving(space, EVEN | {"app-eu-west-1c": {"a", "b", "late"}})
    relabel_node(install.plane, "worker-late", {names.ZONE: "eu-west-1c"})
    wait_until_serving(space, EVEN | {"app-eu-west-1c": {"late"}})
    space.kubectl("delete", "service", "app", "--cascade=foreground")
    space.cluster.send("DELETE", path("nodes", name="worker-late"))


def test_a_zone_that_only_a_stale_slice_names_loses_its_service(install, space):
    install.plane.add_node("worker-moved", {names.ZONE: "old"})
    add_pod(space, "moved")
    deploy(space, "strict")
    wait_until_serving(space, EVEN | {"app-old": {"moved"}})
    relabel_node(install.plane, "worker-moved", {names.ZONE: "eu-west-1c"})
    wait_until_serving(space, EVEN | {"app-eu-west-1c": {"c", "moved"}})
    space.kubectl("delete", "service", "app", "--cascade=foreground")
    space.cluster.send("DELETE", path("nodes", name="worker-moved"))


def test_a_new_service_is_pinned_at_once_and_zero_replicas_raise_no_alarm(install, space):
    in_fallback = metric(install, "podwright_zones_in_fallback")
    deploy(space, "fallback")
    wait_until_serving(space, EVEN)
    assert events(space, "ZoneFallbackEnded") == []
    remove_pods(space)
    wait_for("the fallback", lambda: not any(map(is_pinned, children(space).values())))
    assert findings(space, "zone-services") == [] and doctor(space, "zones")[1][0].startswith("ok")
    assert events(space, "ZoneFallback") == [] and metric(install, "podwright_zones_in_fallback") <= in_fallback


def test_doctor_fails_on_a_service_that_is_empty_while_its_parent_is_not(space):
    deploy(space, "strict", "ab")
    wait_until_serving(space, EVEN | {"app-eu-west-1c": set()})
    code, [line] = doctor(space, "zones")
    assert code == 1 and "app-eu-west-1c" in line and "no ready pod" in line
    add_pod(space, "c", annotations={names.TOPOLOGY: "skip"})
    assert "lack the zone label" in doctor(space, "zones")[1][0]


def test_a_parent_that_comes_back_headless_gets_headless_services(space):
    deploy(space, "strict")
    wait_until_serving(space, EVEN)
    space.kubectl("delete", "service", "app", "--cascade=orphan")
    assert children(space).keys() == EVEN.keys()
    parent = make_service(clusterIP="None")
    space.create(parent | {"metadata": {"name": "app", "annotations": {names.PER_ZONE: "strict"}}})
    wait_for(
        "headless Services", lambda: [each["spec"]["clusterIP"] for each in children(space).values()] == ["None"] * 3
    )


def test_the_documented_uninstall_loses_no_server(install, space):
    deploy(space, "strict")
    wait_until_serving(space, EVEN)
    assert {each["name"] for each in findings(space, "depends-on-podwright")} == EVEN.keys()
    space.kubectl("annotate", "service", "app", f"{names.PER_ZONE}=fallback", "--overwrite")
    space.kubectl("label", "namespace", space.name, f"{names.ENABLED}=false", "--overwrite")
    wait_for("a clean audit", lambda: findings(space, "depends-on-podwright") == [])
    install.stop()
    space.plane.kubectl("delete", "mutatingwebhookconfiguration", "podwright")
    roll_servers(space)
    wait_until_serving(space, ALL_ZONES)
