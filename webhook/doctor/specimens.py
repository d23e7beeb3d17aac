"""For each workload of a namespace, the pod that it would create next."""

import re
from dataclasses import dataclass, field
from typing import Any

from webhook.audit.workloads import has_finished
from webhook.cluster.client import Cluster
from webhook.cluster.paths import path
from webhook.kube.objects import Object, controller_of, dig, is_finished, labels_of
from webhook.kube.types import OwnerReference, Pod
from webhook.kube.workloads import WORKLOAD_KINDS, is_built_in_workload, pod_templates
from webhook.policy.ownership import OwnerSpec, owner_spec
from webhook.policy.scope import is_mirror
from webhook.rehearsal.causes import own_refusal
from webhook.rehearsal.stand_in import new_pod

_CREATES_THROUGH = {"Deployment": "ReplicaSet", "CronJob": "Job"}
_DENIED = re.compile("denied (the )?request")
_ADDED_BY_CONTROLLERS = (
    "pod-template-hash",
    "pod-template-generation",
    "controller-revision-hash",
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
    "job-name",
    "batch.kubernetes.io/job-name",
)


@dataclass
class Specimen:
    title: str
    pod: Pod
    uids: set[str] = field(default_factory=set)  # of the workload and the controllers beneath it
    running: Pod | None = None
    owner_spec: OwnerSpec | None = None  # of a built-in workload
    binding_refusal: str = ""  # as the scheduler met it


def binding_refusal(pod: Pod) -> str:
    """What admission told the scheduler, if it refused to bind this pod."""
    for condition in dig(pod, "status", "conditions") or ():
        message: str = condition.get("message") or ""
        if condition.get("reason") == "SchedulerError" and (_DENIED.search(message) or own_refusal(message)):
            return message
    return ""


def specimens_in(cluster: Cluster, namespace: str) -> list[Specimen]:
    by_uid: dict[str, Specimen] = {}
    for kind in sorted(WORKLOAD_KINDS, key=lambda kind: kind.kind in _CREATES_THROUGH.values()):  # owners first
        for obj in cluster.list(path(kind.resource, namespace)) if kind.creates_pods else ():
            obj.update(kind=kind.kind, apiVersion=kind.api_version)
            if specimen := _of_workload(obj, by_uid):
                specimen.uids.add(obj["metadata"]["uid"])
                by_uid[obj["metadata"]["uid"]] = specimen
    for pod in cluster.list(path("pods", namespace)):
        if is_finished(pod) or is_mirror(pod) or "deletionTimestamp" in pod["metadata"]:
            continue
        owner = controller_of(pod)
        uid = owner.get("uid") or pod["metadata"]["uid"]
        if uid not in by_uid:
            if is_built_in_workload(dict(owner)):
                continue  # its controller is gone, or has no more pods to create
            name = owner.get("name") or pod["metadata"]["name"]
            by_uid[uid] = Specimen(f"{owner.get('kind', 'Pod')}/{name}", _new_pod(name, pod, owner), {uid})
            by_uid[uid].pod["spec"].pop("nodeName", None)
        by_uid[uid].binding_refusal = by_uid[uid].binding_refusal or binding_refusal(pod)
        added = {key: value for key, value in labels_of(pod).items() if key in _ADDED_BY_CONTROLLERS}
        by_uid[uid].pod["metadata"]["labels"] = {**added, **labels_of(by_uid[uid].pod)}
        if pod["spec"].get("nodeName") and not by_uid[uid].running:
            by_uid[uid].running = pod
    return list({id(specimen): specimen for specimen in by_uid.values()}.values())


def _of_workload(obj: Object, known: dict[str, Specimen]) -> Specimen | None:
    parent, metadata, kind = controller_of(obj), obj["metadata"], str(obj["kind"])
    owner: OwnerReference = {
        "apiVersion": obj["apiVersion"],
        "kind": _CREATES_THROUGH.get(kind, kind),
        "name": metadata["name"],
        "uid": metadata["uid"],
    }
    idle = obj["kind"] == "ReplicaSet" and not obj["spec"].get("replicas")
    if specimen := known.get(parent.get("uid", "")):
        if not idle and obj["kind"] in _CREATES_THROUGH.values():
            specimen.pod["metadata"]["ownerReferences"] = [{**owner, "controller": True}]
        return specimen
    if has_finished(obj) or (parent and idle):
        return None
    for _, template in pod_templates(obj):
        pod = _new_pod(metadata["name"], template, owner)
        _add_claims(pod, obj)
        return Specimen(f"{obj['kind']}/{metadata['name']}", pod, owner_spec=owner_spec(obj))
    return None


def _new_pod(name: str, model: Pod, owner: OwnerReference) -> Pod:
    return new_pod(f"{name[:50].rstrip('.-')}-", model, owner)


def _add_claims(pod: Pod, workload: Object) -> None:
    """A StatefulSet's template mounts volumes that only its controller adds."""
    claims = [dig(each, "metadata", "name") for each in dig(workload, "spec", "volumeClaimTemplates") or ()]
    volumes: list[Any] = [
        {"name": claim, "persistentVolumeClaim": {"claimName": f"{claim}-{workload['metadata']['name']}-0"}}
        for claim in claims
    ]
    pod["spec"]["volumes"] = volumes + [each for each in pod["spec"].get("volumes") or () if each["name"] not in claims]
