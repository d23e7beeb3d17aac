import pytest

from tests.objects import admitted, first_container, make_binding, make_pod, make_view, make_workload, owned_by
from webhook.audit.preview.output import preview_lines
from webhook.audit.preview.simulate import TargetNode, preview_pod
from webhook.config import Config
from webhook.core.rules.pod import apply_plan, visible_env
from webhook.kube.objects import annotations_of, labels_of
from webhook.kube.patch import Patch
from webhook.names import LABELLED, REGION, REWRITTEN, ROLE, TOPOLOGY_RECORD, ZONE
from webhook.topology.rules.binding import plan_binding
from webhook.topology.rules.label_uses import selector_warnings, withheld_label_warnings
from webhook.topology.rules.ownership import OwnerSpec
from webhook.topology.rules.plan import plan_topology

VIEW = make_view({"topology": {"labels": False}})
OFF, ON = VIEW.config, Config()
FACTS = {ZONE: "a", ROLE: "worker"}
PLACED = {"nodeName": "n1"}


def reconciled(pod, facts, config):
    patch = Patch(pod)
    apply_plan(patch, plan_topology(pod, "n1", facts, config, 100, owner=OwnerSpec()))
    assert not plan_topology(patch.result, "n1", facts, config, 200, owner=OwnerSpec())
    return patch.result


def test_a_new_pod_has_only_the_probe_label():
    pod = admitted(make_pod(spec=PLACED), VIEW, FACTS)
    assert labels_of(pod) == {REWRITTEN: "true"}
    assert visible_env(pod, first_container(pod))["K8S_NODE_ZONE"] == "a"


@pytest.mark.parametrize("from_kubernetes", [{}, {ZONE: "a"}])
def test_the_binding_leaves_nothing_to_do(from_kubernetes):
    pod = make_pod(ownerReferences=owned_by("u"))
    plan = plan_binding(make_binding("n1"), pod, FACTS, OFF, OwnerSpec())
    assert not plan.labels and plan.annotations.items() >= FACTS.items()
    pod["metadata"] |= {"annotations": plan.annotations, "labels": from_kubernetes}
    assert reconciled(pod, FACTS, OFF) == pod
    moved = reconciled(pod, {ZONE: "b"}, OFF)
    assert (labels_of(moved), annotations_of(moved)[ZONE]) == (from_kubernetes, "b")


def test_a_running_pod_keeps_its_labels_true_and_gains_none():
    pod = reconciled(make_pod(), FACTS, ON)
    assert reconciled(pod, FACTS, OFF) == pod
    pod = reconciled(pod, {ZONE: "b", REGION: "r"}, OFF)
    assert labels_of(pod) == {ZONE: "b", LABELLED: "true"}
    assert labels_of(reconciled(pod, {ZONE: "b", REGION: "r"}, ON)) == {ZONE: "b", REGION: "r", LABELLED: "true"}


@pytest.mark.parametrize("spec", [{}, PLACED])
@pytest.mark.parametrize("keeps_record", [True, False])
def test_a_copy_of_a_labelled_pod_loses_the_labels(spec, keeps_record):
    copy = reconciled(make_pod(command=None, spec=spec, labels={"app": "x"}), FACTS, ON)
    if not keeps_record:
        del copy["metadata"]["annotations"][TOPOLOGY_RECORD]
    assert labels_of(admitted(copy, VIEW, FACTS if spec else None)) == {"app": "x"}


@pytest.mark.parametrize(("key", "warns"), [(ZONE, False), (LABELLED, False), (REWRITTEN, True)])
def test_a_selector_may_exclude_a_label_that_never_comes(key, warns):
    workload = make_workload()
    workload["spec"]["selector"]["matchExpressions"] = [{"key": key, "operator": "DoesNotExist"}]
    assert selector_warnings(workload, ON)
    assert bool(selector_warnings(workload, OFF)) == warns


def test_a_workload_that_reads_a_label_is_warned():
    container = {"env": [{"name": "Z", "valueFrom": {"fieldRef": {"fieldPath": f"metadata.labels['{ZONE}']"}}}]}
    workload = make_workload(pod=make_pod(container=container))
    assert withheld_label_warnings(workload, OFF) == [
        f"topology.labels is false, so podwright adds no label {ZONE}; read the annotation"
    ]
    shown = "\n".join(preview_lines(preview_pod(workload, workload["spec"]["template"], VIEW, TargetNode("n1", FACTS))))
    assert "env and annotations only" in shown and f"warning: {withheld_label_warnings(workload, OFF)[0]}" in shown
    assert not withheld_label_warnings(workload, ON)
    assert not withheld_label_warnings(make_workload(pod=make_pod(container=container, labels={ZONE: "a"})), OFF)


@pytest.mark.parametrize(("services", "labels"), [(True, True), (False, True), (False, False)])
def test_labels_are_needed_only_for_per_zone_services(services, labels):
    config = Config.model_validate({"topology": {"labels": labels}, "zones": {"services": services}})
    assert (config.zones.services, config.topology.labels) == (services, labels)
