"""After `migrate`, every overlay must still build into what it built before, or its exact native form."""

import json
import os

import pytest
import yaml

from tests.support import podwright
from tests.support.repository import run, write
from tests.support.samples import BEFORE, pod_text
from webhook.demo.binaries import control_plane_binaries

BASE = pod_text("""
    env: [{name: SERVICE, value: dev}]
    readinessProbe: {exec: {command: [grpc_health_probe, "-addr=:50051", -service=$(SERVICE)]}}
""")
UNPATCHED = (
    BEFORE.replace("Pod", "PodTemplate").replace("\nspec:", "\ntemplate:\n spec:").replace("{name: app}", "{name: b}")
)
ADD_FLAG = [{"op": "add", "path": "/spec/containers/0/readinessProbe/exec/command/-", "value": "-tls"}]
TRANSFORMER = "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: t}, path: patch.yaml}"
REPLACEMENT = {
    "source": {"kind": "Pod"},
    "targets": [{"select": {"kind": "Pod"}, "fieldPaths": ["spec.containers.0.readinessProbe.exec.command.2"]}],
}
BY_HAND = "change both together, by hand"
OVERLAYS = {
    "file": ({"patches": [{"path": "patch.yaml"}]}, {"patch.yaml": BEFORE}),
    "inline": ({"patches": [{"patch": BEFORE}]}, {}),
    "json": ({"patches": [{"patch": json.dumps(ADD_FLAG), "target": {"kind": "Pod"}}]}, {}),
    "swap": ({"patches": [{"patch": pod_text("readinessProbe: {exec: null, httpGet: {port: 80}}")}]}, {}),
    "env": ({"patches": [{"patch": pod_text("env: [{name: SERVICE, value: prod}]")}]}, {}),
    "host network": ({"patches": [{"patch": pod_text("") + "  hostNetwork: true"}]}, {}),
    "transformer": ({"transformers": ["t.yaml"]}, {"t.yaml": TRANSFORMER, "patch.yaml": BEFORE}),
    "replacement": ({"replacements": [REPLACEMENT]}, {}),
}


@pytest.mark.parametrize("name", OVERLAYS)
@pytest.mark.parametrize("folder", ["", "base"])
def test_a_patched_probe_is_left_and_an_unpatched_one_is_not(tmp_path, name, folder):
    def build():
        built = run(control_plane_binaries() / "kubectl", "kustomize", root / "overlays/prod", home=tmp_path).stdout
        return sorted(yaml.safe_load_all(built), key=lambda obj: obj["kind"])

    root, (overlay, files) = tmp_path / ".deploy", OVERLAYS[name]
    (tmp_path / ".git").mkdir()
    write(root / "base", {"kustomization.yaml": "resources: [a.yaml, b.yaml]", "a.yaml": BASE, "b.yaml": UNPATCHED})
    write(root / "overlays/prod", {"kustomization.yaml": json.dumps({"resources": ["../../base"], **overlay}), **files})
    before, _ = build()
    result = podwright("migrate", "--write", "-f", root / folder)
    assert result.returncode == 0 and "kustomize changes" in result.stderr
    after, unpatched = build()
    assert after == before
    assert "grpc" in unpatched["template"]["spec"]["containers"][0]["readinessProbe"]


PATCHES = {"patches": [{"patch": json.dumps(ADD_FLAG), "target": {"kind": "Pod", "name": "app"}}]}
FLUX, ARGO = "kustomize.toolkit.fluxcd.io/v1", "argoproj.io/v1alpha1"


@pytest.mark.parametrize(
    ("version", "kind", "spec"),
    [
        (FLUX, "Kustomization", {"path": "./apps", **PATCHES}),
        (FLUX, "Kustomization", {"patchesStrategicMerge": [yaml.safe_load(BEFORE)]}),
        (ARGO, "Application", {"source": {"path": "apps", "kustomize": PATCHES}}),
        (ARGO, "ApplicationSet", {"template": {"spec": {"sources": [{"path": "{{path}}", "kustomize": PATCHES}]}}}),
    ],
)
def test_patches_that_flux_or_argo_cd_add_count(tmp_path, version, kind, spec):
    sync = yaml.safe_dump({"apiVersion": version, "kind": kind, "metadata": {"name": "apps"}, "spec": spec})
    write(tmp_path, {"apps/a.yaml": BASE, "apps/b.yaml": UNPATCHED, "clusters/sync.yaml": sync, ".git/HEAD": ""})
    os.mkfifo(tmp_path / "pipe.yaml")
    result = podwright("migrate", "--write", "apps", "clusters", cwd=tmp_path)
    assert "kustomize changes its handler in clusters/sync.yaml" in result.stderr
    assert [(tmp_path / name).read_text() for name in ("apps/a.yaml", "clusters/sync.yaml")] == [BASE, sync]
    assert "grpc:" in (tmp_path / "apps/b.yaml").read_text()


def test_the_audit_does_not_advise_a_migrate_that_would_do_nothing(tmp_path):
    kustomization = json.dumps({"resources": ["a.yaml", "b.yaml"], **PATCHES})
    write(tmp_path, {"kustomization.yaml": kustomization, "a.yaml": BASE, "b.yaml": UNPATCHED, ".git/HEAD": ""})
    findings = json.loads(podwright("audit", "-f", ".", "-o", "json", cwd=tmp_path).stdout)["findings"]
    assert [(each["reason"], each["fix"]) for each in findings] == [
        ("migratable", "migrate leaves it: kustomize changes its handler in kustomization.yaml; " + BY_HAND),
        ("migratable", "run podwright migrate --write on the manifest"),
    ]


def test_the_kustomizations_namespace_counts(tmp_path):
    namespace = "kind: Namespace\nmetadata: {name: shop, labels: {istio-injection: enabled}}"
    write(tmp_path, {"kustomization.yaml": "namespace: shop", "a.yaml": BEFORE, "ns.yaml": namespace, ".git/HEAD": ""})
    assert "kept (service-mesh)" in podwright("migrate", tmp_path).stderr
