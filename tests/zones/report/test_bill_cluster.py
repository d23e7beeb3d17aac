"""The bill on a real API server: from stored records first, and then all the way from meters."""

import json
import shlex
from contextlib import ExitStack

import pytest

from scripts.render_manifests import template
from tests.support import Space, podwright
from tests.support.meters import ScriptedMeter, counts_of, dialled, install_meter
from tests.support.routing import add_pods, add_service
from tests.support.services import endpoints
from tests.support.terminal import on_terminal
from tests.zones.report.situations import flow
from webhook.demo.process import Process, podwright_command, wait_for
from webhook.demo.story import ZONES
from webhook.zones.meter.protocol import Report
from webhook.zones.meter.records import write_record
from webhook.zones.rules.measured import Period, ServiceCounts, TrafficRecord


@pytest.fixture(scope="module")
def stored(plane):
    """The records' API, with no leader to overwrite them."""
    chart = template("--set", "meter.enabled=true", "--show-only", "templates/traffic-records.yaml")
    plane.kubectl("apply", "-f", "-", stdin=chart.stdout)
    plane.kubectl("wait", "--for=condition=Established", "crd", "--all")
    return plane


def deploy(plane):
    space = Space(plane, {})
    add_pods(space, (2, 2, 2))
    service = add_service(space)
    wait_for("the slices", lambda: len(endpoints(space)) == 6)
    return space, service


def store(space, service, gigabytes):
    periods = [Period(seconds=86_400, flows=[flow(ZONES[0], ZONES[1], gigabytes)])]
    services = {"app": ServiceCounts(uid=service["metadata"]["uid"], periods=periods)}
    record = TrafficRecord(written_at=0, expires_at=2e10, nodes=3, services=services)
    write_record(space.cluster, space.name, record.as_json())


def bill(space, *arguments):
    return json.loads(space.podwright("zones", "-o", "json", *arguments).stdout)["bill"]


def may(space, user, resource):
    return space.kubectl("auth", "can-i", "list", resource, f"--as={user}", check=False).returncode == 0


@pytest.mark.parametrize("price", ["-0.01", "nan", "inf", "1e+308"])
def test_a_price_must_be_a_price(price):
    result = podwright("zones", f"--price={price}")
    assert result.returncode == 2 and f"--price must be from 0 to 1,000,000,000, not {price}" in result.stderr


def test_a_price_without_the_meter_says_how_to_turn_it_on(space):
    result = space.podwright("zones", "--price", "0.02")
    assert result.returncode == 0 and "--price has no effect" in result.stderr
    assert "helm upgrade podwright" in result.stderr and "--set meter.enabled=true" in result.stderr


def test_each_user_sees_the_figures_of_the_namespaces_that_they_may_read(stored):
    (own, service), other = deploy(stored), deploy(stored)
    store(own, service, 3)
    store(*other, 500)
    everything = podwright("zones", "-A", "-o", "json", kubeconfig=stored.kubeconfig).stdout
    assert json.loads(everything)["bill"]["bytesPerDay"]["now"] == 503e9

    own.kubectl("create", "rolebinding", "viewer", "--clusterrole=view", "--user=viewer")
    wait_for("the role", lambda: may(own, "viewer", "trafficrecords"))
    assert bill(own, "--as=viewer")["bytesPerDay"]["now"] == 3e9
    refused = other[0].podwright("zones", "--as=viewer")
    assert (refused.returncode, refused.stdout) == (2, "")

    own.kubectl("create", "role", "narrow", "--verb=list", "--resource=services,endpointslices")
    own.kubectl("create", "rolebinding", "narrow", "--role=narrow", "--user=narrow")
    wait_for("the role", lambda: may(own, "narrow", "services"))
    hidden = bill(own, "--as=narrow")
    assert hidden["bytesPerDay"] is None
    stored.kubectl(*shlex.split(hidden["notSeen"][0]["command"].replace("USER", "narrow"), comments=True)[1:])
    wait_for("the advised binding", lambda: may(own, "narrow", "trafficrecords"))
    assert bill(own, "--as=narrow")["bytesPerDay"]["now"] == 3e9


def test_the_bill_fits_a_terminal_and_a_record_of_another_version_is_not_zero(stored):
    space, service = deploy(stored)
    store(space, service, 123_456)
    lines = on_terminal("zones", "-n", space.name, "--price", "0.02", kubeconfig=stored.kubeconfig).splitlines()
    assert max(map(len, lines)) <= 80 and any(line.split()[:4] == ["app", "24.0", "h", "123,456"] for line in lines)
    write_record(space.cluster, space.name, b'{"version": 2}')
    result = space.podwright("zones", "--price", "0.02")
    assert "cannot be read" in result.stdout and "GB" not in result.stdout and "no effect" in result.stderr


def test_following_the_bill_of_real_meters_brings_its_saving(stored, tmp_path):
    stored.kubectl("delete", "node", "control-plane")
    space, service = deploy(stored)
    install, pods = install_meter(stored), space.pods()
    arguments = "zones", "--watch", "-o", "json", "-n", space.name, "--kubeconfig", stored.kubeconfig
    with ExitStack() as stack:
        stack.callback(install.process.kill)
        meters = {zone: stack.enter_context(ScriptedMeter(stored.cluster, f"worker-{zone}")) for zone in "abc"}
        for meter in meters.values():
            meter.report = Report(service=dialled(service, pods, 1_000_000, 100))
        wait_for("known clients", lambda: (counts := counts_of(space)) and counts.seconds and counts.known_until)
        watch = Process([*podwright_command(), *arguments], tmp_path / "watch.log").start()
        stack.callback(watch.kill)

        def latest():
            lines = [line for line in watch.log.read_text().split("\n")[:-1] if line.startswith("{")]
            return json.loads(lines[-1])["services"][0] if lines else {}

        before = wait_for("the first view", latest)
        assert (before["clients"], before["crossZoneShare"]) == ("measured", pytest.approx(2 / 3))
        assert before["measured"]["crossZoneBytes"] == before["measured"]["bytes"] * 2 / 3
        assert before["measured"]["bytesPerDay"]["whenGuarded"] == 0

        for zone, meter in meters.items():  # the clients reconnect, but for one in each zone
            local = [each for each in pods if each["spec"]["nodeName"] == f"worker-{zone}"]
            [(key, answers)] = dialled(service, local, 1_500_000, 300).items()
            far = next(each for each in pods if each not in local)
            meter.report = Report(service={key: answers | {far["status"]["podIP"]: (1_000_000, 0)}})
        for command in before["nextSteps"]:
            stored.kubectl(*shlex.split(command)[1:])

        def guarded():
            return ((found := latest())["measured"] or {}).get("wasGuarded") and found

        after = wait_for("counts with the hints", guarded, 60)
    per_day = after["measured"]["bytesPerDay"]
    assert (after["routing"], after["crossZoneShare"], after["nextSteps"]) == ("guarded", 0.25, [])
    assert per_day["oldConnections"] == per_day["now"] == per_day["wouldSave"] and per_day["alreadySaved"] > 0
