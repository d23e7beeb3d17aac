import pytest
import yaml

from tests.objects import admitted, make_pod, make_service, make_view, make_workload
from webhook.audit.from_files import audit_files
from webhook.audit.rules import check
from webhook.core.checks.subjects import AuditedPod
from webhook.files.sources.reading import read_inputs
from webhook.kube.workloads import Owner
from webhook.names import LABELLED, PER_ZONE, ROLE, ZONE
from webhook.topology.audit.selectors import LabelNeeds

OFF = make_view({"topology": {"labels": False}})
WORKERS = {"matchLabels": {ROLE: "worker"}}
NOT_WORKERS = {"matchExpressions": [{"key": ROLE, "operator": "NotIn", "values": ["worker"]}]}
ROLE_FILE = {"path": "role", "fieldRef": {"fieldPath": f"metadata.labels['{ROLE}']"}}
PINNED = make_service(selector={"app": "app", ZONE: "a"})


def of_kind(kind, **spec):
    return {"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": "it"}, "spec": spec}


def workload(name="app", labels=None, **spec):
    return make_workload(name, make_pod(command=None, spec=spec, labels=labels or {}))


def found(tmp_path, objects, view, rule="withheld-label"):
    (file := tmp_path / "all.yaml").write_text(yaml.safe_dump_all(objects))
    report, _ = audit_files(read_inputs([str(file)]), lambda _: view, None)
    assessments = (each.assessment for each in report.findings)
    return [f"{each.result} {each.code}" for each in assessments if each.rule.id == rule]


@pytest.mark.parametrize(
    ("objects", "want"),
    [
        ([make_service(selector={LABELLED: "true"})], ["fail service-selector"]),
        ([PINNED, workload()], ["warn service-selector"]),
        ([PINNED, workload(labels={ZONE: "a"})], []),
        ([PINNED, workload("other", {ZONE: "a"})], ["warn service-selector"]),
        ([of_kind("NetworkPolicy", ingress=[{"from": [{"podSelector": NOT_WORKERS}]}])], ["fail policy-selector"]),
        ([of_kind("NetworkPolicy", ingress=[{"from": [{"namespaceSelector": WORKERS}]}])], []),
        ([of_kind("NetworkPolicy", podSelector={"matchLabels": [1], "matchExpressions": [None, 2]})], []),
        ([of_kind("PodDisruptionBudget", selector=WORKERS)], ["fail policy-selector"]),
        (
            [of_kind("CiliumNetworkPolicy", egress=[{"toEndpoints": [{"matchLabels": {f"k8s:{ROLE}": "worker"}}]}])],
            ["fail policy-selector"],
        ),
        ([of_kind("PersistentVolumeClaim", selector={"matchLabels": {ZONE: "a"}})], []),
        ([workload(topologySpreadConstraints=[{"labelSelector": WORKERS}])], ["fail placement-selector"]),
        ([workload(nodeSelector={ZONE: "a"}, topologySpreadConstraints=[{"topologyKey": ZONE}])], []),
        ([workload(volumes=[{"name": "v", "downwardAPI": {"items": [ROLE_FILE]}}])], ["fail label-reference"]),
        ([workload(labels={ROLE: "mine"}, volumes=[{"name": "v", "downwardAPI": {"items": [ROLE_FILE]}}])], []),
    ],
)
def test_what_needs_a_label(tmp_path, objects, want):
    assert found(tmp_path, objects, OFF) == want
    assert found(tmp_path, objects, make_view()) == []


def test_a_label_in_another_namespace_does_not_help():
    needs = LabelNeeds({ZONE}, live=True)
    service = Owner("shop", "Service", "app")
    needs.add_object(service, PINNED, ())
    for namespace, unmet in ("other", [service]), ("shop", []):
        needs.add_pod(Owner(namespace, "Pod", "app"), make_pod(labels={"app": "app", ZONE: "a"}))
        assert [owner for owner, _ in needs.unmet()] == unmet


def test_asking_for_per_zone_services(tmp_path):
    service = make_service()
    service["metadata"]["annotations"] = {PER_ZONE: "strict"}
    assert found(tmp_path, [service], OFF, "zone-services") == ["fail impossible"]


def test_only_an_annotation_can_be_missing():
    bare, facts, events = make_pod(command=None, spec={"nodeName": "n1"}), {ZONE: "a"}, {"LabelsRefused": "no"}
    for pod, want in (bare, ["labels-refused", "missing"]), (admitted(bare, OFF, facts), []):
        assert [each.code for each in check(AuditedPod(pod, OFF, facts, events=events))] == want
