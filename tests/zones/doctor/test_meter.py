"""What doctor and the audit say with the meter on. The tests stand in for the kubelet, and then for the leader too."""

import json
import shlex
import time
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest

from scripts.render_manifests import template
from tests.support import Space, podwright
from tests.support.meters import OWN, ScriptedMeter, dialled, install_meter
from tests.support.routing import GUARDED, add_pods, add_service, hints_of
from tests.support.services import endpoints
from webhook import names
from webhook.audit.doctor.install import check_permissions
from webhook.audit.from_cluster import audit_cluster
from webhook.core.checks.examination import Examination
from webhook.core.install.find import CONFIG_KEY, find_install
from webhook.demo.process import wait_for
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.paths import path, pod_path
from webhook.kube.objects import controller_of
from webhook.kube.rbac import Permission
from webhook.zones.doctor import meter, meter_pods, zone_routing
from webhook.zones.meter.protocol import Report
from webhook.zones.meter.records import write_record
from webhook.zones.rules.measured import Flow, Gap, GapCause, Period, Route, ServiceCounts, TrafficRecord
from webhook.zones.survey import Survey

LONG_AGO = "2020-01-01T00:00:00Z"
RUNNING = {"running": {"startedAt": LONG_AGO}}
DAEMON_SET = path("daemonsets", OWN, names.METER)
ENFORCE = "pod-security.kubernetes.io/enforce"


def pods_of_meter(cluster):
    pods = (each for each in cluster.list(path("pods", OWN)) if controller_of(each).get("kind") == "DaemonSet")
    return {pod["spec"].get("nodeName"): pod for pod in pods if "deletionTimestamp" not in pod["metadata"]}


def set_state(cluster, node, state, last=None):
    pod = wait_for(f"a meter on {node}", lambda: pods_of_meter(cluster).get(node))
    container = {"name": "meter", "image": "meter", "imageID": "", "ready": state == RUNNING, "restartCount": 0}
    status = {"containerStatuses": [container | {"state": state, "lastState": last or {}}]}
    cluster.merge(pod_path(pod) + "/status", {"status": status})


def age_node(cluster, node, ready="True"):
    conditions = [{"type": "Ready", "status": ready, "lastTransitionTime": LONG_AGO}]
    cluster.merge(path("nodes", name=node) + "/status", {"status": {"conditions": conditions}})


def node_names(cluster):
    return [each["metadata"]["name"] for each in cluster.list(path("nodes"))]


@pytest.fixture(scope="module")
def install(plane):
    install = install_meter(plane)
    plane.kubectl("label", "namespace", OWN, f"{ENFORCE}=privileged", "--overwrite")
    rendered = template("--set", "meter.enabled=true", "--show-only", "templates/meter.yaml").stdout
    plane.kubectl("apply", "-f", "-", stdin=rendered)  # a local install has no DaemonSet
    for node in node_names(plane.cluster):
        age_node(plane.cluster, node)
        set_state(plane.cluster, node, RUNNING)
    return install


@pytest.fixture(scope="module")
def space(install):
    space = Space(install.plane, GUARDED)
    add_pods(space, (3, 3, 3))
    add_service(space)
    return space


@pytest.fixture(scope="module")
def stopped(install, space):
    """From here on, the tests write the records."""
    install.stop()


@pytest.fixture
def healthy(stopped, space):
    """A node that a test adds goes afterwards."""
    before = node_names(space.cluster)
    store(space)
    yield
    for node in set(node_names(space.cluster)) - set(before):
        space.cluster.send("DELETE", path("nodes", name=node))


def store(space, age=0, **fields):
    written = time.time() - age
    record = TrafficRecord(written_at=written, expires_at=written + 900, nodes=4, **fields)
    gaps = [each.model_copy(update={"last_seen": written + each.last_seen}) for each in record.gaps]
    write_record(space.cluster, space.name, record.model_copy(update={"gaps": gaps}).as_json())


def all_from_one_zone(service):
    flow = Flow(route=Route.SERVICE, client="eu-west-1a", server="eu-west-1a", bytes=10**9, connections=1000)
    periods, uid = [Period(seconds=60, flows=[flow])], service["metadata"]["uid"]
    counts = ServiceCounts(uid=uid, periods=periods, known_until=time.time() + 900, ceilings={"eu-west-1a": 1})
    return {service["metadata"]["name"]: counts}


def examine(space, check=meter.check):
    return list(check(Examination(space.cluster, space.name, ())))


def only_problem(space):
    [found] = examine(space)
    assert found.grade in ("warn", "fail")
    return f"{found.message}. {found.next_step}"


def is_healthy(space):
    return [each.grade for each in examine(space)] == ["ok"]


def audited(space, cluster=None, install=None):
    report = audit_cluster(cluster or space.cluster, install or find_install(space.cluster), space.name)
    found = (each for each in report.findings if each.assessment.rule.id == "zone-routing")
    return next(each.assessment for each in found if each.owner.name == "app")


def test_measured_traffic_is_audited_and_the_advice_cures_it(install, space):
    service, pods = space.cluster.get(space.url("services", "app")), space.pods()
    with ExitStack() as running:
        meters = {node: running.enter_context(ScriptedMeter(space.cluster, node)) for node in node_names(space.cluster)}
        wait_for("a quiet record", lambda: "too little traffic" in audited(space).cause)
        for zone, part in zip("abc", (4, 1, 1), strict=True):
            meters[f"worker-{zone}"].report = Report(service=dialled(service, pods, 1000 * part, 100 * part))
        wait_for(
            "the shares", lambda: audited(space).cause.startswith("67% of the measured traffic came from eu-west-1a")
        )
        assert audited(space, Cluster(install.kubeconfig)).code == "always-borrows"
        *_, count, _, _, zone = audited(space).next_step.advice.split()
        assert zone == "eu-west-1a"
        add_pods(space, [int(count)], first=3)
        wait_for("no borrowing", lambda: hints_of(space) == {"a>a": 3 + int(count), "b>b": 3, "c>c": 3})
        assert audited(space).cause == "every zone has enough servers for its measured traffic"
        result = podwright("doctor", "-o", "json", kubeconfig=space.plane.kubeconfig)
    checks = json.loads(result.stdout)["checks"]
    assert [each for each in checks if each["grade"] not in ("ok", "skip")] == []
    assert {"meter", "routing", "permissions"} <= {each["check"] for each in checks if each["grade"] == "ok"}


@pytest.mark.usefixtures("healthy")
def test_unrelated_trouble_and_new_nodes_raise_no_alarm(space):
    for node in "joining", "broken":
        space.plane.add_node(node, {names.ZONE: "eu-west-1a"})
    age_node(space.cluster, "broken", "False")
    for node in "joining", "broken":
        set_state(space.cluster, node, {"waiting": {"reason": "ErrImagePull"}})
    space.kubectl("create", "deployment", "never-starts", "--image=absent")
    past = Gap(cause=GapCause.BYPASSED, zone="eu-west-1b", nodes=1, last_seen=-10)
    store(space, gaps=[past, Gap(cause=GapCause.NO_METER, zone="eu-west-1a", nodes=1, last_seen=0)])
    assert is_healthy(space)
    age_node(space.cluster, "joining")
    assert only_problem(space).startswith("no meter runs on joining: its container does not start (ErrImagePull)")
    set_state(space.cluster, "joining", {"waiting": {"reason": "ContainerCreating"}})  # as in a rollout
    assert is_healthy(space)
    set_state(space.cluster, "joining", {"running": {"startedAt": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")}})
    assert is_healthy(space)


@pytest.mark.usefixtures("healthy")
@pytest.mark.parametrize(
    ("ended", "wanted"),
    [
        ({"message": "a\nerror: no nftables\n"}, "crashes (error: no nftables)"),
        ({"reason": "OOMKilled"}, "meter.resources"),
    ],
)
def test_a_meter_that_crashes(space, ended, wanted):
    space.plane.add_node(node := f"crashing-{len(wanted)}", {})
    age_node(space.cluster, node)
    set_state(space.cluster, node, {"waiting": {"reason": "CrashLoopBackOff"}}, {"terminated": {"exitCode": 1} | ended})
    assert wanted in only_problem(space)


@pytest.mark.usefixtures("healthy")
@pytest.mark.parametrize(
    ("cause", "wanted"),
    [
        (GapCause.NO_METER, "reach podwright's pods"),
        (GapCause.BYPASSED, "bypassed netfilter"),
        (GapCause.TOO_MANY_SERVICE_PAIRS, "scans Services"),
        (GapCause.TOO_MANY_DIRECT_DIALS, "scans addresses"),
    ],
)
def test_a_current_gap(space, cause, wanted):
    store(
        space, age=200, gaps=[Gap(cause=cause, zone="eu-west-1b", nodes=1, last_seen=0)], unknown_zones=["eu-west-1b"]
    )
    assert wanted in only_problem(space) and "eu-west-1b" in only_problem(space)
    assert ("bypasses" if cause is GapCause.BYPASSED else "not seen all traffic") in audited(space).cause


@pytest.mark.usefixtures("healthy")
def test_records_that_have_expired_or_are_absent(space, monkeypatch):
    store(space, age=1000)
    monkeypatch.setattr(meter_pods, "SECONDS_TO_START", 0)
    assert f"has expired in {space.name}" in only_problem(space)
    assert "no recent measurements" in audited(space).cause
    other = Space(space.plane)
    assert is_healthy(other)  # it has no Service
    add_service(other)
    assert f"is absent in {other.name}" in only_problem(other)
    age_of_install = time.time() - meter_pods.created_at(space.cluster.get(DAEMON_SET))
    monkeypatch.setattr(meter_pods, "SECONDS_TO_START", age_of_install)
    assert is_healthy(other)  # its Service is new


@pytest.mark.usefixtures("healthy")
def test_old_counts_do_not_make_doctor_expect_hints(space):
    """No leader runs here, so no slice gets the annotation: as if newer counts had shown that hints gain nothing."""
    other = Space(space.plane, GUARDED)
    add_pods(other, (3, 3, 3))
    store(other, age=240, services=all_from_one_zone(add_service(other)))
    wait_for("the endpoints", lambda: len(endpoints(other)) == 9)
    assert [each.grade for each in examine(other, zone_routing.check)] == ["skip"]


@pytest.mark.usefixtures("healthy")
def test_per_zone_services_are_judged_by_named_clients(space):
    def clients_of(service):
        store(space, services=all_from_one_zone(service))
        return Survey(space.cluster, space.name).routed(service, [], 1.5).clients

    asks = {names.PER_ZONE: "guarded"}
    clients = clients_of(add_service(space, "parent", {names.ZONE_ROUTING: "none"}, asks))
    assert not clients.are_known and clients.measured_shares == {"eu-west-1a": 1}
    assert "follow named clients only" in " ".join(space.podwright("zones", "parent").stdout.split())
    assert clients_of(add_service(space, "hinted-too", annotations=asks)).are_measured


@pytest.mark.usefixtures("healthy")
def test_nodes_that_the_daemon_set_leaves_out(space):
    def place(**spec):
        space.cluster.merge(DAEMON_SET, {"spec": {"updateStrategy": on_delete, "template": {"spec": spec}}})

    on_delete = {"type": "OnDelete", "rollingUpdate": None}
    term = {"matchExpressions": [{"key": "pool", "operator": "DoesNotExist"}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}
    place(
        tolerations=[{"key": key, "operator": "Exists"} for key in ("node-role.kubernetes.io/control-plane",)],
        affinity=affinity,
    )
    space.plane.add_node("windows", {"kubernetes.io/os": "windows"})
    space.plane.add_node("pooled", {"pool": "x"})
    space.plane.add_node("tainted", {"pool": "x"}, [{"key": "gpu", "effect": "NoSchedule"}])
    space.cluster.merge(path("nodes", name="tainted"), {"metadata": {"labels": {"pool": None}}})
    for node in "windows", "pooled", "tainted":
        age_node(space.cluster, node)
    pooled, tainted, windows = (each.message for each in examine(space))
    assert "on pooled: the DaemonSet's nodeSelector" in pooled and "on windows: it needs a Linux node" in windows
    assert tainted.endswith("on tainted: the DaemonSet does not tolerate the taint gpu")


@pytest.mark.usefixtures("healthy")
def test_pod_security_refuses_the_pods(space):
    space.plane.kubectl("label", "namespace", OWN, f"{ENFORCE}=restricted", "--overwrite")
    space.plane.add_node("refused", {})
    age_node(space.cluster, "refused")
    found = wait_for(
        "the refusal", lambda: next((each for each in examine(space) if "Pod Security" in each.cause), None)
    )
    for command in found.next_step.command.split(" && "):
        space.plane.kubectl(*shlex.split(command)[1:])
    set_state(space.cluster, "refused", RUNNING)
    assert is_healthy(space)


@pytest.mark.usefixtures("healthy")
def test_parts_of_the_install_are_missing(space):
    """It takes the install apart, so it comes last."""
    needs = [Permission("secrets", "deletecollection", when="meter.enabled")]
    assert check_permissions(Examination(space.cluster, None, needs)).grade == "fail"
    store(space, services=all_from_one_zone(space.cluster.get(space.url("services", "app"))))
    config = path("configmaps", OWN, names.INSTALL_NAME)
    metering = space.cluster.get(config)["data"]
    space.cluster.merge(config, {"data": {CONFIG_KEY: "zones: {routing: true}"}})
    assert examine(space) == [] and check_permissions(Examination(space.cluster, None, needs)).grade == "ok"
    assert "meter.enabled=true" in audited(space).next_step.advice  # the record that is left over does not count
    space.cluster.merge(config, {"data": metering})
    for kind, name, wanted in (
        ("crd", names.TRAFFIC_RECORDS, "there is no CRD"),
        ("rolebinding", names.METER, "may not get the ConfigMap"),
        ("daemonset", names.METER, "there is no DaemonSet"),
    ):
        space.plane.kubectl("-n", OWN, "delete", kind, name)
        wait_for(wanted, lambda wanted=wanted: any(wanted in each.cause for each in examine(space)))
    assert "no recent measurements" in audited(space).cause
