import json
import re
from base64 import b64encode
from datetime import UTC, datetime

from scripts.render_manifests import MANIFESTS, RENDERED
from tests.e2e.node import NODE, ZONE, shell
from tests.e2e.release import OWN, WEBHOOKS
from tests.objects import make_pod, zone_of
from tests.support import podwright
from webhook.core.certificates import issue
from webhook.demo.process import wait_for

STRANGER = issue(["other.example"], datetime.now(UTC)).ca


def failures(release):
    result = release.doctor()
    lines = [line for line in result.stdout.splitlines() if line.startswith("fail")]
    assert result.returncode == bool(lines), result.stderr
    return "\n".join(lines)


def healthy(release):
    return wait_for("doctor to pass", lambda: not failures(release))


def set_ca_bundle(release, bundle):
    patch = [{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": b64encode(bundle).decode()}]
    release.kubectl("patch", "mutatingwebhookconfiguration", "podwright", "--type=json", "-p", json.dumps(patch))


def test_doctor_passes_and_a_blanked_ca_bundle_is_repaired(release, space):
    lines = [line for line in release.doctor().stdout.splitlines() if "rehearsal" not in line]
    assert [line.split()[0] for line in lines] == ["ok"] * 14
    set_ca_bundle(release, b"")
    assert healthy(release)


def test_doctor_names_a_missing_permission_and_a_wrong_ca_bundle(release, space):
    take_patch = [{"op": "replace", "path": "/rules/3/verbs", "value": ["get"]}]
    release.kubectl("patch", "clusterrole", "podwright", "--type=json", "-p", json.dumps(take_patch))
    assert "may not patch mutatingwebhookconfigurations" in failures(release)
    set_ca_bundle(release, STRANGER)
    assert "caBundle does not match" in failures(release)
    # Without -n, the test pod may go to a namespace that requires topology, whose webhook still has the right CA.
    wait_for("the dry run to fail", lambda: "came back unchanged" in space.podwright("doctor").stdout)
    release.install()
    assert healthy(release)


def test_doctor_names_no_ready_replica(release, space):
    release.kill_all()
    wait_for("the cause", lambda: "no ready replica" in failures(release))
    release.revive()
    assert healthy(release)


def test_the_service_account_is_confined(release, space):
    space.create(make_pod(spec={"schedulerName": "nobody"}))
    account = f"--as=system:serviceaccount:{OWN}:podwright"
    rules = json.dumps([{"op": "add", "path": "/webhooks/0/rules/0/resources/-", "value": "secrets"}])
    for change in (
        ("set", "image", "pod/app", "app=other"),
        ("patch", "mutatingwebhookconfiguration/podwright", "--type=json", "-p", rules),
    ):
        assert "podwright may change only" in space.kubectl(account, *change, check=False).stderr


def test_your_own_secret_on_the_host_network(release, space, tmp_path):
    assert podwright("certs", "--cert-dir", tmp_path).returncode == 0
    release.kubectl("create", "secret", "tls", "own", f"--cert={tmp_path}/tls.crt", f"--key={tmp_path}/tls.key")
    release.helm("uninstall", "podwright", "--wait")
    release.plane.kubectl("label", "namespace", OWN, "pod-security.kubernetes.io/enforce-")
    own = "--set=tls.mode=secret,tls.secretName=own", f"--set-file=tls.caBundle={tmp_path}/ca.crt"
    release.install(*own, "--set=hostNetwork=true,replicas=1,networkPolicy.enabled=true", replicas=1)
    assert healthy(release)
    assert release.pods()[0]["status"]["podIP"] == NODE


def test_uninstall_and_the_plain_manifests(release, space):
    release.helm("uninstall", "podwright", "--wait")
    assert release.cluster.find(WEBHOOKS) is None

    shipped_name = re.search(r'image: "(.*)"', RENDERED.read_text())[1]
    shell("ctr", "-n", "k8s.io", "images", "tag", "lab.local/podwright:1", shipped_name)
    release.plane.kubectl("apply", "-k", MANIFESTS)
    release.settle()
    assert healthy(release)
    before = release.cluster.get(WEBHOOKS)["webhooks"]
    release.plane.kubectl("apply", "-k", MANIFESTS)
    assert release.cluster.get(WEBHOOKS)["webhooks"] == before
    assert zone_of(space.create(make_pod(spec={"nodeName": NODE}), dryRun="All")) == ZONE
    release.plane.kubectl("delete", "-k", MANIFESTS, "--wait=false")
    assert release.cluster.find(WEBHOOKS) is None
