"""For each workload of a namespace, the pod that it would create next."""

import re
from dataclasses import dataclass, field
from typing import Any

from webhook.core.rehearsal.causes import own_refusal
from webhook.core.rehearsal.stand_in import new_pod
from webhook.core.rules.scope import is_mirror
from webhook.kube.client.cluster import Cluster
from webhook.kube.inventory import CREATES_THROUGH, Inventory, Workload
from webhook.kube.objects import Object, controller_of, dig, labels_of
from webhook.kube.types import OwnerReference, Pod
from webhook.kube.workloads import is_built_in_workload
from webhook.topology.rules.ownership import OwnerSpec, owner_spec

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

    def add_pod(self, pod: Pod) -> None:
        self.binding_refusal = self.binding_refusal or binding_refusal(pod)
        added = {key: value for key, value in labels_of(pod).items() if key in _ADDED_BY_CONTROLLERS}
        self.pod["metadata"]["labels"] = {**added, **labels_of(self.pod)}
        if pod["spec"].get("nodeName") and not self.running:
            self.running = pod


def binding_refusal(pod: Pod) -> str:
    """What admission told the scheduler, if it refused to bind this pod."""
    for condition in dig(pod, "status", "conditions") or ():
        message: str = condition.get("message") or ""
        if condition.get("reason") == "SchedulerError" and (_DENIED.search(message) or own_refusal(message)):
            return message
    return ""


def specimens_in(cluster: Cluster, namespace: str) -> list[Specimen]:
    inventory = Inventory.of(cluster, namespace)
    specimens: dict[Workload, Specimen] = {}
    for controller in inventory.controllers():
        workload, obj, template = controller
        if controller.is_main and template:
            specimens[workload] = _of_template(workload, obj, template)
        elif specimen := specimens.get(workload):
            specimen.uids.add(obj["metadata"]["uid"])
            if template or obj["kind"] == "Job":  # between its runs, a CronJob has only past ones
                specimen.pod["metadata"]["ownerReferences"] = [{**_pod_owner(obj), "controller": True}]
    for workload, pod in inventory.pods():
        if is_mirror(pod):
            continue
        if workload not in specimens:
            if is_built_in_workload(dict(controller_of(pod))):
                continue  # its controller is gone, or has no more pods to create
            specimens[workload] = _of_pod(workload, pod)
        specimens[workload].add_pod(pod)
    return list(specimens.values())


def _of_template(workload: Workload, obj: Object, template: Pod) -> Specimen:
    pod = _new_pod(workload.name.name, template, _pod_owner(obj))
    _add_claims(pod, obj)
    return Specimen(workload.name.title, pod, {workload.uid}, owner_spec=owner_spec(obj))


def _of_pod(workload: Workload, model: Pod) -> Specimen:
    pod = _new_pod(workload.name.name, model, controller_of(model))
    pod["spec"].pop("nodeName", None)
    return Specimen(workload.name.title, pod, {workload.uid})


def _pod_owner(obj: Object) -> OwnerReference:
    kind, metadata = str(obj["kind"]), obj["metadata"]
    return {
        "apiVersion": obj["apiVersion"],
        "kind": CREATES_THROUGH.get(kind, kind),
        "name": metadata["name"],
        "uid": metadata["uid"],
    }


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
