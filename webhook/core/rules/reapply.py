"""Mending a second `kubectl apply` of a bare Pod, whose merge would collide with what admission changed."""

import hashlib
import re

import orjson

from webhook import names
from webhook.kube.objects import annotations_of, containers_of, controller_of, dig
from webhook.kube.patch import Patch
from webhook.kube.types import NodeAffinity, Pod
from webhook.kube.workloads import WORKLOAD_KINDS
from webhook.probes.rules.record import read_probe_record, recorded_probes
from webhook.topology.rules.steering import NODE_AFFINITY, PREFERRED, REQUIRED

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_EMPTY_ENV = re.compile(r'"env":(?:null|\[\])')
_NEVER_APPLY = frozenset(each.kind for each in WORKLOAD_KINDS if each.owns_pods)


def apply_would_drop_env(pod: Pod) -> bool:
    """An empty `env:` means "delete" to every later apply. Only kubectl's annotation still shows that it was there."""
    return bool(_EMPTY_ENV.search(annotations_of(pod).get(_LAST_APPLIED, ""))) and not controller_of(pod)


def affinity_record(pod: Pod, changes: NodeAffinity) -> str:
    """What the changed fields were, as digests. Empty unless an apply could bring them back.

    An apply replaces each of the two lists whole, and takes an `affinity: null` in the file to mean "delete".
    """
    if controller_of(pod).get("kind") in _NEVER_APPLY:
        return ""
    if not dig(pod, *NODE_AFFINITY) and '"affinity":' not in annotations_of(pod).get(_LAST_APPLIED, ""):
        return ""
    return ",".join(_digest(pod, field) for field in changes)


def _digest(pod: Pod, field: str) -> str:
    text = orjson.dumps([field, dig(pod, *NODE_AFFINITY, field)], option=orjson.OPT_SORT_KEYS)
    return hashlib.sha256(text).hexdigest()[:16]


def repair_reapplied(pod: Pod, old: Pod) -> Patch[Pod]:
    patch = Patch(pod)
    for found in recorded_probes(pod, read_probe_record(old)):  # the original exec comes back beside our grpc
        if found.intact and found.probe.get("exec") == found.original["exec"]:
            patch.remove(found.path, "exec")
            raised = dig(old, *found.path, "timeoutSeconds")
            if raised and found.probe.get("timeoutSeconds") == found.original.get("timeoutSeconds", 0):
                patch.set(found.path, "timeoutSeconds", raised)
    if apply_would_drop_env(old):  # and not an edit that removes the author's own variables
        for path, container in containers_of(pod):
            same = dig(old, *path, "name") == container.get("name")
            if same and not container.get("env") and (env := dig(old, *path, "env")) and all(map(_reads_field, env)):
                patch.set(path, "env", env)
    originals = annotations_of(old).get(names.AFFINITY_RECORD, "").split(",")
    for field in REQUIRED, PREFERRED:
        steered = dig(old, *NODE_AFFINITY, field)
        if steered and steered != dig(pod, *NODE_AFFINITY, field) and _digest(pod, field) in originals:
            patch.set_deep((*NODE_AFFINITY, field), steered)
    return patch


def _reads_field(entry: object) -> bool:
    return dig(entry, "valueFrom", "fieldRef") is not None
