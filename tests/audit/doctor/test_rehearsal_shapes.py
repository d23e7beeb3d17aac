"""The rehearsal under policies about metadata and Bindings, and of pods that differ from their template."""

import pytest

from tests.objects import first_container, make_pod, make_workload
from tests.support import Space, podwright
from tests.support.diagnosing import NO_ENV, SKIP, annotate_template, doctor, enforce
from tests.support.neighbours import binding_policy
from webhook import names
from webhook.audit.doctor.dry_run import webhook_answers
from webhook.demo.process import wait_for
from webhook.kube.objects import annotations_of

OWN_LABELS = "object.metadata.?labels.orValue({}).all(key, !key.contains('podwright'))"


def test_a_pod_with_a_node_name_is_rehearsed_with_its_labels(install):
    space = Space(install.plane, {})
    enforce(space, OWN_LABELS, "known labels only")
    space.apply(make_workload(pod=make_pod(command=None, spec={"nodeName": "worker-a"}), replicas=0))
    code, [line] = doctor(space, "rehearsal")
    assert code == 1 and "env or labels are refused" in line and "known labels only" in line


def test_a_live_pod_is_rehearsed_without_the_env_that_it_was_given(space):
    space.create(make_pod(command=None))
    space.labelled()
    enforce(space, NO_ENV, "no env")
    code, [line] = doctor(space, "rehearsal")
    assert code == 1 and "env or labels are refused" in line


def test_a_new_pod_has_the_labels_that_its_controller_adds(install):
    space = Space(install.plane, {})
    space.apply(make_workload())
    space.wait_for_pods(1, lambda pod: pod["spec"].get("nodeName"))
    enforce(space, "'pod-template-hash' in object.metadata.?labels.orValue({})", "no bare pods")
    code, [line] = doctor(space, "rehearsal")
    assert code == 0 and line.startswith("ok")


@pytest.mark.parametrize("expression", [OWN_LABELS, OWN_LABELS.replace("labels", "annotations")])
def test_an_allow_list_is_not_blamed_on_the_probe_and_the_advice_cures_it(install, expression):
    space = Space(install.plane, {})
    enforce(space, expression, "known keys only")
    space.apply(make_workload(replicas=0))
    code, [line] = doctor(space, "rehearsal")
    assert code == 1 and "allow grpc" not in line
    assert all(key in line for key in (names.REWRITTEN, names.PROBE_RECORD, f"namespace {names.PROBES}=keep"))
    space.label({names.PROBES: "keep"})
    assert doctor(space, "rehearsal")[0] == 0


def test_a_refused_binding_fails_doctor_before_and_after_opt_in(install):
    space = Space(install.plane, {})
    space.apply(make_workload(replicas=0))
    space.kubectl("create", "serviceaccount", "tenant")
    space.kubectl("create", "rolebinding", "tenant", "--clusterrole=edit", f"--serviceaccount={space.name}:tenant")
    tenant = space.plane.kubeconfig_for(space.name, "tenant")
    with binding_policy(space, "!has(object.metadata.annotations)"):
        code, [line] = doctor(space, "rehearsal")
        assert code == 1 and "Binding is refused" in line and "house rules" in line
        assert "you may not create Bindings" in doctor(space, "rehearsal", kubeconfig=tenant)[1][0]

        space.label({names.ENABLED: "true"})
        wait_for("the opt-in", lambda: webhook_answers(space.cluster, space.name))
        space.kubectl("scale", "deployment/app", "--replicas=1")
        space.wait_for_pods(1, lambda pod: pod["spec"].get("nodeName"))  # without its facts
        code, [line] = doctor(space, "rehearsal")
        assert code == 1 and "Binding is refused" in line and "house rules" in line

        space.kubectl("set", "env", "deployment/app", "RACK=$(K8S_NODE_ZONE)")
        wait_for("a refused pod", lambda: any("house rules" in str(pod["status"]) for pod in space.pods()))
        for kubeconfig in space.plane.kubeconfig, tenant:
            code, [line] = doctor(space, "rehearsal", kubeconfig=kubeconfig)
            assert code == 1 and "Binding is refused" in line and "house rules" in line
        assert f"Deployment/app in {space.name}: " in podwright("doctor", kubeconfig=space.plane.kubeconfig).stdout

        annotate_template(space, SKIP)
        wait_for("the skipped pod", lambda: any(names.TOPOLOGY in annotations_of(pod) for pod in space.pods()))
        assert doctor(space, "rehearsal")[0] == 0


def test_an_allow_list_that_freezes_bound_pods_is_found(install):
    space = Space(install.plane, {})
    enforce(space, OWN_LABELS.replace("labels", "annotations"), "known keys only")
    space.apply(make_workload(pod=make_pod(command=None), replicas=0))
    code, [line] = doctor(space, "rehearsal")
    assert code == 0 and line.startswith("warn") and "covers updates" in line

    space.label({names.ENABLED: "true"})
    wait_for("the opt-in", lambda: "env" in first_container(space.create(make_pod(), dryRun="All")))
    space.kubectl("set", "env", "deployment/app", "RACK=$(K8S_NODE_ZONE)")  # so the pod keeps its annotations
    space.kubectl("scale", "deployment/app", "--replicas=1")
    [pod] = space.wait_for_pods(1, lambda pod: pod["spec"].get("nodeName"))
    assert "known keys only" in space.kubectl("label", "pod", pod["metadata"]["name"], "a=b", check=False).stderr
    code, [line] = doctor(space, "rehearsal")
    assert code == 1 and "every update" in line and "exempt" not in line
