"""`doctor -n` and the audit where podwright is not installed."""

import pytest

from tests.objects import make_pod, make_workload
from tests.support import Space, podwright
from tests.support.diagnosing import (
    KEEP,
    NO_ENV,
    NO_GRPC,
    SAME_LABELS,
    SKIP,
    annotate_template,
    doctor,
    enforce,
    findings,
    operator_reference,
)
from webhook import names

ON_A = {"nodeName": "worker-a"}


@pytest.fixture
def space(plane):
    return Space(plane, {})


@pytest.mark.parametrize(
    ("expression", "cause", "cure"),
    [
        (NO_GRPC, "the native probe is refused", KEEP),
        (NO_ENV, "env or labels are refused", SKIP),
        (SAME_LABELS, "the label patch is refused", SKIP),
    ],
)
def test_a_refusal_is_quoted_and_the_advice_cures_it(space, expression, cause, cure):
    enforce(space, expression, "house rule 7")
    space.create(make_workload(pod=make_pod(spec=ON_A), strategy={"type": "Recreate"}))
    space.wait_for_pods(1)
    code, [line] = doctor(space, "rehearsal")
    assert code == 1 and line.startswith(f"fail rehearsal Deployment/app in {space.name}")
    assert cause in line and "house rule 7" in line and ": ".join(*cure.items()) in line
    annotate_template(space, cure)
    space.kubectl("delete", "pods", "--all", "--force")
    code, [line] = doctor(space, "rehearsal")
    assert code == 0 and line.startswith("ok")


def test_every_kind_is_rehearsed_with_its_owner_and_claims(space):
    enforce(space, f"!has(object.metadata.ownerReferences) || {NO_GRPC}", "no grpc")
    mounting = make_pod(container={"volumeMounts": [{"name": "data", "mountPath": "/data"}]})
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claims = [{"metadata": {"name": "data"}, "spec": claim}]
    space.create(make_workload("sts", mounting, kind="StatefulSet", volumeClaimTemplates=claims))
    space.create(make_workload("ds", kind="DaemonSet"))
    job = {"spec": {"template": {"spec": make_pod(spec={"restartPolicy": "Never"})["spec"]}}}
    space.create({"kind": "CronJob", "metadata": {"name": "cj"}, "spec": {"schedule": "0 0 1 1 *", "jobTemplate": job}})
    for name in "db-0", "db-1":
        space.create(make_pod(name, ownerReferences=operator_reference(space)))
    space.create(make_pod("bare"))
    before = {pod["metadata"]["name"] for pod in space.pods("!app")}
    _, lines = doctor(space, "rehearsal")
    assert sorted(line.split()[0:3:2] for line in lines) == [
        ["fail", title] for title in ("Cluster/db", "CronJob/cj", "DaemonSet/ds", "StatefulSet/sts")
    ]
    assert {pod["metadata"]["name"] for pod in space.pods("!app")} == before


def test_what_cannot_be_told_is_never_ok(space):
    space.create(make_workload(replicas=0))
    space.kubectl("create", "rolebinding", "view", "--clusterrole=view", f"--serviceaccount={space.name}:default")
    _, [line] = doctor(space, "rehearsal", kubeconfig=space.plane.kubeconfig_for(space.name, "default"))
    assert line.startswith("warn") and "not checked" in line and "cannot create" in line
    enforce(space, "false", "closed")
    code, [line] = doctor(space, "rehearsal")
    assert code == 0 and line.startswith("warn") and "not checked" in line and "closed" in line
    absent = podwright("doctor", "-n", "absent", kubeconfig=space.plane.kubeconfig)
    assert absent.returncode == 1 and "absent does not exist" in absent.stdout


def test_owners_that_compare_pods_are_listed_until_cured(space, tmp_path):
    space.create(make_pod("db-0", ownerReferences=operator_reference(space)))
    space.create(make_pod("tf"), fieldManager="HashiCorp")
    space.create(make_pod("argo", annotations={"argocd.argoproj.io/tracking-id": "a:/Pod:b/argo"}))
    space.create(make_pod("flux", labels={"kustomize.toolkit.fluxcd.io/name": "apps"}))
    space.create(make_pod("by-hand"))
    space.create(make_workload(pod=make_pod(labels={"argocd.argoproj.io/instance": "a"})))
    space.wait_for_pods(6)
    listed = {each["name"]: each for each in findings(space, "pod-owner")}
    reasons = {name: each["reason"] for name, each in listed.items()}
    assert reasons == {"db": "operator", "tf": "terraform", "argo": "argo-cd", "flux": "flux"}
    assert "add Cluster.db.example.com to config.skipOwners" in listed["db"]["fix"]
    advice = {each["name"]: each["fix"] for each in findings(space, "grpc-probe")}
    assert "operator of Cluster/db" in advice["db"] and "migrate" not in advice["db"] and "migrate" in advice["app"]

    (config := tmp_path / "config.yaml").write_text("skipOwners: [Cluster.db.example.com]")
    space.kubectl("annotate", "pod", "tf", "argo", "flux", f"{names.TOPOLOGY}=skip", f"{names.PROBES}=keep")
    report = space.podwright("audit", "--config", config).stdout
    assert "grpc-probe" in report and "pod-owner" not in report
