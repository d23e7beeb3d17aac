"""Fixtures are small edits of one minimal pod."""

import copy

import jsonpatch

from webhook import names
from webhook.config import Config
from webhook.core.rules.namespace import NamespaceView
from webhook.core.rules.pod import admit_pod
from webhook.kube.objects import labels_of
from webhook.probes.rules.evidence import NO_EVIDENCE

PLAIN = ["/bin/grpc_health_probe", "-addr=:50051"]


def exec_probe(command=PLAIN, **fields):
    return {"exec": {"command": list(command)}, **fields}


def make_pod(name="app", *, command=PLAIN, container=None, spec=None, **metadata):
    main = {"name": "app", "image": "app:1", "ports": [{"containerPort": 50051}]}
    if command:
        main["readinessProbe"] = exec_probe(command)
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, **metadata},
        "spec": {"containers": [main | (container or {})], **(spec or {})},
    }


def make_workload(name="app", pod=None, *, kind="Deployment", **spec):
    pod = pod or make_pod()
    labels = {"app": name, **labels_of(pod)}
    metadata = {"labels": labels, "annotations": pod["metadata"].get("annotations", {})}
    template = {"metadata": metadata, "spec": pod["spec"]}
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": {"selector": {"matchLabels": labels}, "template": template, **spec},
    }


def make_binding(node, name="app"):
    return {"apiVersion": "v1", "kind": "Binding", "metadata": {"name": name}, "target": {"name": node}}


def make_service(name="app", **spec):
    spec = {"selector": {"app": name}, "ports": [{"port": 50051}], **spec}
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec}


def make_view(config=None, evidence=NO_EVIDENCE, **namespace):
    """In the mode `declared` unless the config says otherwise, so that a probe needs no evidence."""
    config = {**(config or {}), "probes": {"mode": "declared", **(config or {}).get("probes", {})}}
    return NamespaceView(Config.model_validate(config), {"metadata": {"name": "shop", **namespace}}, evidence)


def owned_by(uid):
    return [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "app", "uid": uid, "controller": True}]


def admitted(pod, view=None, facts=None):
    """The pod after admission, with the patch applied as the API server would apply it."""
    before = copy.deepcopy(pod)
    patch = admit_pod(pod, view or make_view(), facts).patch
    result = jsonpatch.apply_patch(pod, copy.deepcopy(patch.operations))
    assert pod == before
    assert result == patch.result
    return result


def first_container(pod):
    return pod["spec"]["containers"][0]


def zone_of(pod):
    return labels_of(pod).get(names.ZONE)
