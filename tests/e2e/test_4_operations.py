import json
from base64 import b64encode
from datetime import UTC, datetime

from tests.e2e.release import OWN, failures, healthy
from tests.objects import make_pod
from webhook.core.certificates import issue
from webhook.demo.process import wait_for

STRANGER = issue(["other.example"], datetime.now(UTC)).ca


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
