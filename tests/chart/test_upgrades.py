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
from tests.support import ACCOUNT
from webhook.core.certificates import issue
from webhook.demo.process import wait_for
from webhook.kube.client.paths import path
from webhook.names import INSTALL_NAMESPACE as OWN
from webhook.names import METER, SECRET
from webhook.server.tls.secret import ManagedSecret
from webhook.zones.meter.records import API_VERSION

WEBHOOKS = path("mutatingwebhookconfigurations", name="podwright")
OWN_CA, ANOTHER_CA = (issue(["podwright"], datetime.now(UTC)).ca for _ in range(2))
NEW_VALUES = "commonLabels", "extraEnv", "podSecurityContext", "securityContext", "meter"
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


def earlier_chart(folder):
    """This one, without the values that came after the first release."""
    earlier = shutil.copytree(MANIFESTS / "chart", folder / "chart")
    values = yaml.safe_load((earlier / "values.yaml").read_text())
    del values["ports"]["meter"], values["hostPorts"]["meter"], values["networkPolicy"]["meterFrom"]
    (earlier / "values.yaml").write_text(json.dumps({key: values[key] for key in values.keys() - {*NEW_VALUES}}))
    return earlier


def follow_cure(release, refusal):
    assert refusal.returncode != 0 and "Nothing was changed" in refusal.stderr, refusal.stderr
    [cure] = [shlex.split(line) for line in refusal.stderr.splitlines() if line.startswith("  kubectl ")]
    release.plane.kubectl(*cure[1:])


def test_every_change_of_tls_mode_works_or_is_refused_with_a_cure(release):
    for mode in MODES if release.major == 4 else ("self-managed", "secret", "self-managed"):
        if mode == "secret" and release.major == 4:
            before = release.state()
            follow_cure(release, release.set_mode(mode))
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
    succeeds(release.upgrade(chart=earlier_chart(tmp_path)))
    succeeds(release.upgrade("--reuse-values", "--set=podSecurityContext.runAsUser=1000"))
    spec = release.deployment()["spec"]["template"]["spec"]
    seccomp = {"type": "RuntimeDefault"}
    assert spec["securityContext"] == {"runAsUser": 1000, "runAsNonRoot": True, "seccompProfile": seccomp}
    assert spec["containers"][0]["securityContext"]["capabilities"] == {"drop": ["ALL"]}


def test_the_meter_comes_with_reused_values_once_pod_security_lets_its_pods_in(release, tmp_path):
    level = "restricted" if release.major == 4 else "baseline"
    release.plane.kubectl("label", "namespace", OWN, f"pod-security.kubernetes.io/enforce={level}", "--overwrite")
    succeeds(release.upgrade("--set=networkPolicy.enabled=true", chart=earlier_chart(tmp_path)))
    before, turn_on = release.state(), ("--reuse-values", "--set=meter.enabled=true")
    follow_cure(release, release.upgrade(*turn_on))
    assert release.state() == before
    succeeds(release.upgrade(*turn_on))

    def pods():
        return list(release.cluster.list(path("pods", OWN), {"labelSelector": f"app.kubernetes.io/name={METER}"}))

    wait_for("a meter for each node", lambda: len(pods()) >= len(list(release.cluster.list(path("nodes")))))
    spec = release.cluster.get(path("daemonsets", OWN, METER))["spec"]["template"]["spec"]
    assert (spec["tolerations"], spec["nodeSelector"]) == ([{"operator": "Exists"}], {"kubernetes.io/os": "linux"})
    assert spec["containers"][0]["resources"]["limits"] == {"memory": "192Mi"}


@pytest.mark.parametrize("release", [4], indirect=True)
def test_the_rights_that_come_with_the_meter_are_confined(release):
    succeeds(release.upgrade("--set=meter.enabled=true"))
    kubectl, meter = release.plane.kubectl, f"--as=system:serviceaccount:{OWN}:{METER}"
    kubectl("wait", "--for=condition=Established", "crd", "--all")

    def refusal(*flags, **metadata):
        record = {"apiVersion": API_VERSION, "kind": "TrafficRecord", "metadata": {"name": "podwright", **metadata}}
        apply = "apply", "-n", "default", "--server-side", *flags, "-f", "-"
        return kubectl(ACCOUNT, *apply, stdin=json.dumps(record), check=False).stderr

    finalizers, owners = ["example.com/x"], [{"apiVersion": "v1", "kind": "Service", "name": "a", "uid": "a"}]
    wait_for("the policy", lambda: "owners or finalizers" in refusal("--dry-run=server", finalizers=finalizers), 20)
    assert "owners or finalizers" in refusal(ownerReferences=owners)
    assert "cannot patch" in refusal(name="other")
    assert refusal() == refusal(labels={"a": "b"}) == ""
    assert "owners or finalizers" in refusal(finalizers=finalizers)

    def rights(account):
        lines = kubectl("auth", "can-i", "--list", "-n", OWN, account).stdout.splitlines()
        return {" ".join(line.split()) for line in lines}

    assert rights(meter) - rights(f"--as=system:serviceaccount:{OWN}:default") == {f"configmaps [] [{METER}] [get]"}
