"""Real Helm against a real API server. No pod runs, so the tests write caBundle when its writer would."""

import json
import shlex
import shutil
import subprocess
from base64 import b64decode, b64encode
from datetime import UTC, datetime

import pytest
import yaml

from scripts.render_manifests import MANIFESTS, helm
from webhook.core.certificates import issue
from webhook.kube.client.paths import path
from webhook.names import INSTALL_NAMESPACE as OWN
from webhook.names import SECRET
from webhook.server.tls.secret import ManagedSecret

WEBHOOKS = path("mutatingwebhookconfigurations", name="podwright")
OWN_CA, ANOTHER_CA = (issue(["podwright"], datetime.now(UTC)).ca for _ in range(2))
NEW_VALUES = "commonLabels", "extraEnv", "podSecurityContext", "securityContext"
# Each of the six changes once. Helm 3 knows no owners of fields, so one round trip does for it.
MODES = "self-managed", "secret", "cert-manager", "self-managed", "cert-manager", "secret", "self-managed"


class Release:
    def __init__(self, plane, major):
        self.plane, self.cluster, self.major = plane, plane.cluster, major

    def helm(self, *arguments):
        command = [helm(self.major), f"--kubeconfig={self.plane.kubeconfig}", "-n", OWN, *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=120)

    def upgrade(self, *arguments, chart=MANIFESTS / "chart"):
        return self.helm("upgrade", "--install", "podwright", chart, *arguments)

    def set_mode(self, mode, bundle=OWN_CA):
        return self.upgrade(f"--set=tls.mode={mode},tls.secretName=own", f"--set=tls.caBundle={bundle.decode()}")

    def bundles(self):
        return {b64decode(each["clientConfig"].get("caBundle", "")) for each in self.cluster.get(WEBHOOKS)["webhooks"]}

    def fill_in_bundle(self, mode):
        """Returns what the bundle should now be."""
        if mode == "self-managed":
            ManagedSecret(self.cluster, OWN).read()
            return b64decode(self.cluster.get(path("secrets", OWN, SECRET))["data"]["ca.crt"])
        if mode == "cert-manager":
            configuration = self.cluster.get(WEBHOOKS)
            for webhook in configuration["webhooks"]:
                webhook["clientConfig"]["caBundle"] = b64encode(b"injected").decode()
            self.cluster.send("PUT", WEBHOOKS, {"fieldManager": "cert-manager-cainjector"}, configuration)
            return b"injected"
        return OWN_CA

    def state(self):
        revisions = [each["metadata"]["name"] for each in self.cluster.list(path("secrets", OWN))]
        return self.deployment()["spec"], self.cluster.get(WEBHOOKS)["webhooks"], revisions

    def deployment(self):
        return self.cluster.get(path("deployments", OWN, "podwright"))


@pytest.fixture(scope="module")
def prepared(plane):
    plane.add_namespace(OWN, {})
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    for kind, plural in ("Certificate", "certificates"), ("Issuer", "issuers"):
        spec = {
            "group": "cert-manager.io",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        }
        definition = {"metadata": {"name": f"{plural}.cert-manager.io"}, "spec": spec}
        plane.cluster.send("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", body=definition)
    plane.kubectl("wait", "--for=condition=Established", "crd", "--all")
    return plane


@pytest.fixture(params=[3, 4], ids="helm{}".format)
def release(request, prepared):
    release = Release(prepared, request.param)
    yield release
    succeeds(release.helm("uninstall", "podwright"))


def succeeds(result):
    assert result.returncode == 0, result.stderr


def test_every_change_of_tls_mode_works_or_is_refused_with_a_cure(release):
    for mode in MODES if release.major == 4 else ("self-managed", "secret", "self-managed"):
        if mode == "secret" and release.major == 4:
            before = release.state()
            refusal = release.set_mode(mode)
            assert refusal.returncode != 0 and "Nothing was changed" in refusal.stderr, refusal.stderr
            [cure] = [shlex.split(line) for line in refusal.stderr.splitlines() if line.startswith("  kubectl ")]
            release.plane.kubectl(*cure[1:])
            assert release.state() == before
        succeeds(release.set_mode(mode))
        wanted = release.fill_in_bundle(mode)
        assert release.bundles() == {wanted}
        arguments = release.deployment()["spec"]["template"]["spec"]["containers"][0]["args"]
        assert ("--self-managed-tls" in arguments) == (mode == "self-managed")

    # A rollback renders nothing, so the chart cannot refuse it.
    succeeds(release.helm("rollback", "podwright", *(["--force-conflicts"] if release.major == 4 else [])))
    assert release.bundles() == {OWN_CA}
    succeeds(release.set_mode("secret", ANOTHER_CA))
    assert release.bundles() == {ANOTHER_CA}


@pytest.mark.parametrize("release", [4], indirect=True)
def test_reused_values_that_lack_the_new_ones_keep_the_pod_confined(release, tmp_path):
    earlier = shutil.copytree(MANIFESTS / "chart", tmp_path / "chart")
    values = yaml.safe_load((earlier / "values.yaml").read_text())
    (earlier / "values.yaml").write_text(json.dumps({key: values[key] for key in values.keys() - {*NEW_VALUES}}))
    succeeds(release.upgrade(chart=earlier))
    succeeds(release.upgrade("--reuse-values", "--set=podSecurityContext.runAsUser=1000"))
    spec = release.deployment()["spec"]["template"]["spec"]
    seccomp = {"type": "RuntimeDefault"}
    assert spec["securityContext"] == {"runAsUser": 1000, "runAsNonRoot": True, "seccompProfile": seccomp}
    assert spec["containers"][0]["securityContext"]["capabilities"] == {"drop": ["ALL"]}
