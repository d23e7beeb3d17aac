"""Layouts on a real scheduler. The right ones raise no alarm, and the wrong ones still do."""

import json

import pytest

from tests.objects import make_pod, make_service, make_view, make_workload
from tests.support import Space, podwright
from tests.support.diagnosing import findings, operator_reference
from webhook.kube.workloads import Owner
from webhook.names import ZONE
from webhook.zones.audit.balance import Balance, zone_balance
from webhook.zones.audit.services import NamespaceServices

A, B, C = "eu-west-1a", "eu-west-1b", "eu-west-1c"
SPREAD = {
    "topologySpreadConstraints": [
        {
            "maxSkew": 1,
            "topologyKey": ZONE,
            "whenUnsatisfiable": "DoNotSchedule",
            "nodeTaintsPolicy": "Honor",
            "labelSelector": {"matchLabels": {"tier": "db"}},
        }
    ]
}
SERVICE = make_service(selector={"tier": "db"}, trafficDistribution="PreferClose")


def affinity(operator, *zones):
    terms = [{"matchExpressions": [{"key": ZONE, "operator": operator, "values": zones}]}]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    return {"affinity": {"nodeAffinity": required}}


def workload(name, replicas, spec, kind="Deployment"):
    extra = {"podManagementPolicy": "Parallel"} if kind == "StatefulSet" else {}
    pod = make_pod(command=None, spec=spec, labels={"tier": "db"})
    return make_workload(name, pod, kind=kind, replicas=replicas, **extra)


def deploy(plane, *workloads):
    space = Space(plane, {})
    for obj in SERVICE, *workloads:
        space.create(obj)
    space.wait_for_pods(sum(each["spec"]["replicas"] for each in workloads), lambda pod: pod["spec"].get("nodeName"))
    return space


def alarms(space):
    return [(each["kind"], each["name"], each["reason"]) for each in findings(space, "zone-balance")]


@pytest.fixture
def change_c(plane):
    def change(**spec):
        plane.kubectl("patch", "node/worker-c", "--type=merge", "-p", json.dumps({"spec": spec}))

    yield change
    change(taints=None, unschedulable=None)


def test_one_statefulset_for_each_zone(plane):
    plane.kubectl("label", "node/worker-c", "pool=c")
    pins = {"a": {"nodeSelector": {ZONE: A}}, "b": affinity("In", B), "c": {"nodeSelector": {"pool": "c"}}}
    space = deploy(plane, *(workload(name, 2, spec, "StatefulSet") for name, spec in pins.items()))
    assert alarms(space) == []
    space.kubectl("scale", "statefulset/a", "--replicas=4")
    space.wait_for_pods(8, lambda pod: pod["spec"].get("nodeName"))
    [found] = findings(space, "zone-balance")
    assert (found["kind"], found["reason"]) == ("Service", "uneven") and f"{A} 4, {B} 2, {C} 2" in found["message"]


def test_an_operators_workload_counts_with_the_others(plane):
    owned = workload("c", 2, affinity("In", C))
    owned["metadata"]["ownerReferences"] = operator_reference(Space(plane, {}))
    assert alarms(deploy(plane, workload("rest", 4, SPREAD | affinity("NotIn", C)), owned)) == []


@pytest.mark.parametrize("closed", [{"taints": [{"key": "gpu", "effect": "NoSchedule"}]}, {"unschedulable": True}])
def test_a_closed_zone_counts_only_once_it_opens(plane, change_c, closed):
    change_c(**closed)
    anti = {"weight": 100, "podAffinityTerm": {"topologyKey": ZONE, "labelSelector": {"matchLabels": {"tier": "db"}}}}
    space = deploy(
        plane,
        workload(
            "app", 4, {"affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [anti]}}}
        ),
    )
    assert sorted(pod["spec"]["nodeName"] for pod in space.pods()) == ["worker-a"] * 2 + ["worker-b"] * 2
    assert alarms(space) == []
    change_c(taints=None, unschedulable=None)
    assert alarms(space) == [("Deployment", "app", "uneven")]


def test_a_zone_that_affinity_excludes_or_only_an_idle_workload_could_use(plane):
    assert alarms(deploy(plane, workload("app", 4, SPREAD | affinity("In", A, B)), workload("idle", 0, {}))) == []


def test_a_workload_with_a_choice_of_zones_needs_a_constraint(plane):
    assert alarms(deploy(plane, workload("app", 1, affinity("In", A, B)))) == [("Deployment", "app", "no-spread")]


@pytest.mark.parametrize(
    ("spec", "want"),
    [({"nodeSelector": {ZONE: A}}, []), (affinity("In", A), []), (affinity("In", A, B), ["no-spread"])],
)
def test_in_files_a_template_that_names_one_zone_needs_no_constraint(spec, want):
    text = "\n---\n".join(map(json.dumps, [workload("app", 2, spec), SERVICE]))
    report = json.loads(podwright("audit", "-f", "-", "-o", "json", stdin=text).stdout)
    assert [each["reason"] for each in report["findings"]] == want


def anti_affinity(when, term):
    return {"affinity": {"podAntiAffinity": {f"{when}DuringSchedulingIgnoredDuringExecution": [term]}}}


@pytest.mark.parametrize(
    ("spec", "spreads"),
    [
        (SPREAD, True),
        (anti_affinity("required", {"topologyKey": ZONE}), True),
        (anti_affinity("preferred", {"weight": 1, "podAffinityTerm": {"topologyKey": ZONE}}), True),
        (anti_affinity("required", {"topologyKey": f"my.{ZONE}"}), False),
        ({"topologySpreadConstraints": [{"topologyKey": "kubernetes.io/hostname", "matchLabelKeys": [ZONE]}]}, False),
        (anti_affinity("preferred", None), False),
    ],
)
def test_only_a_topology_key_spreads_pods(spec, spreads):
    balance = Balance(NamespaceServices(make_view(), {Owner("shop", "Service", "app"): SERVICE}))
    owner = Owner("shop", "Deployment", "db")
    balance.add_template(owner, owner, make_pod(command=None, spec=spec, labels={"tier": "db"}))
    assert [each.code for each in zone_balance.check(balance)] == ([] if spreads else ["no-spread"])
