"""Other ways to install. Each starts by removing the release, so these come last."""

import re

from scripts.render_manifests import MANIFESTS, RENDERED
from tests.e2e.node import NODE, ZONE, shell
from tests.e2e.release import OWN, WEBHOOKS, healthy
from tests.objects import make_pod, zone_of
from tests.support import podwright


def test_your_own_secret_on_the_host_network(release, space, tmp_path):
    assert podwright("certs", "--cert-dir", tmp_path).returncode == 0
    release.kubectl("create", "secret", "tls", "own", f"--cert={tmp_path}/tls.crt", f"--key={tmp_path}/tls.key")
    release.helm("uninstall", "podwright", "--wait", "--ignore-not-found")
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
