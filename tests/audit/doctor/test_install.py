import pytest

from tests.objects import make_pod, make_workload
from tests.support import Space
from tests.support.diagnosing import doctor
from webhook import names
from webhook.core.checks.examination import OWN_VERSION, Examination
from webhook.kube.client.paths import path


@pytest.mark.parametrize(("label", "mode"), [("declared", "declared"), ("verified", "verified"), ("misspelt", "keep")])
def test_a_namespace_is_told_its_own_probe_mode(install, label, mode):
    _, [line] = doctor(Space(install.plane, {names.ENABLED: "true", names.PROBES: label}), "config")
    assert line.endswith(f"probe mode {mode}")


def test_the_manifests_tell_the_version_unless_they_run_our_image(install):
    cluster, deployments = install.plane.cluster, path("deployments", names.INSTALL_NAMESPACE)

    def other_version(labelled):
        labels = {"app.kubernetes.io/version": labelled}
        cluster.merge(path("mutatingwebhookconfigurations", name=names.INSTALL_NAME), {"metadata": {"labels": labels}})
        return Examination(cluster, None, ()).other_version

    assert [other_version(each) for each in ("0.2.0", "99.0.0", None, OWN_VERSION)] == ["0.2.0", "99.0.0", "", ""]
    deployment = make_workload(pod=make_pod(container={"image": f"podwright:{OWN_VERSION}"}), replicas=0)
    deployment["metadata"]["name"] = names.INSTALL_NAME
    cluster.send("POST", deployments, body=deployment)
    assert [other_version(each) for each in ("0.2.0", OWN_VERSION)] == ["", ""]
