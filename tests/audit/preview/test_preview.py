import json

import jsonpatch
import pytest
import yaml

from tests.objects import PLAIN, exec_probe, first_container, make_pod, make_workload
from tests.support import Space, is_labelled
from webhook import names
from webhook.kube.objects import PROBE_KINDS, annotations_of, controller_of, labels_of


def essentials(pod):
    """Without what the API server and the controllers fill in by themselves."""
    container = first_container(pod)
    annotations = json.dumps(dict(annotations_of(pod)), sort_keys=True)
    probes = [container[kind] for kind in PROBE_KINDS if kind in container]
    return (
        {key: value for key, value in labels_of(pod).items() if key != "pod-template-hash"},
        annotations.replace(controller_of(pod).get("uid", "OWNER-UID"), "OWNER-UID"),
        container["env"],
        [(probe.get("exec"), probe.get("grpc"), probe.get("timeoutSeconds", 1)) for probe in probes],
    )


@pytest.mark.parametrize("kind", ["Pod", "Deployment"])
def test_preview_agrees_with_the_real_control_plane(space, kind):
    container = {
        "readinessProbe": exec_probe([*PLAIN, "-service=a", "-rpc-timeout=3s"]),
        "livenessProbe": exec_probe([*PLAIN, "-tls"]),
        "envFrom": [{"configMapRef": {"name": "settings"}}],
    }
    pod = make_pod(
        container=container, labels={names.REGION: "mine"}, spec={"nodeSelector": {names.ZONE: "eu-west-1b"}}
    )
    obj = pod if kind == "Pod" else make_workload(pod=pod)
    result = space.podwright("preview", "-f", "-", "--node", "worker-b", "-o", "yaml", stdin=json.dumps(obj))
    assert space.pods() == []
    assert (
        "K8S_NODE_ZONE=eu-west-1b" in result.stderr and "shadow" in result.stderr and "plaintext port" in result.stderr
    )
    space.create(obj)
    [real] = space.wait_for_pods(1, is_labelled)
    assert essentials(yaml.safe_load(result.stdout)) == essentials(real)
    live = space.podwright("preview", f"{kind.lower()}/app", "--node", "worker-b", "-o", "json")
    assert essentials(json.loads(live.stdout))[2:] == essentials(real)[2:]


def test_the_patch_applies_to_the_pod(space):
    def preview(output):
        return json.loads(
            space.podwright("preview", "-f", "-", "--node=worker-a", f"-o={output}", stdin=json.dumps(pod)).stdout
        )

    pod = make_pod(namespace=space.name)
    assert jsonpatch.apply_patch(pod, preview("patch")) == preview("json")


def test_preview_says_what_is_wrong(install):
    space = Space(install.plane, {})
    space.create(make_workload(replicas=0))
    assert "has not opted in" in space.podwright("preview", "deploy", "app").stderr
    for arguments, cause in (["deploy/absent"], "does not exist"), (["deploy/app", "--node=absent"], "not found"):
        result = space.podwright("preview", *arguments)
        assert result.returncode == 2 and cause in result.stderr
