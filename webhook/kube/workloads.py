"""The one table of workload kinds, and finding the pods that an object describes."""

import re
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, NamedTuple, cast

from webhook.kube.objects import AnyObject, FieldPath, Strings, dig, labels_of
from webhook.kube.types import Pod


class WorkloadKind(NamedTuple):
    kind: str
    resource: str
    api_version: str
    short_name: str  # as kubectl takes it
    template_path: FieldPath = ("spec", "template")
    creates_pods: bool = True
    reviewed: bool = True  # the webhook is called for it, and warns about its template

    @property
    def owns_pods(self) -> bool:
        return self.creates_pods and self.kind not in ("Deployment", "CronJob")

    @property
    def qualified_resource(self) -> str:
        return f"{self.resource}.{self.api_version.rpartition('/')[0]}".rstrip(".")


WORKLOAD_KINDS = (
    WorkloadKind("Pod", "pods", "v1", "po", (), creates_pods=False, reviewed=False),
    WorkloadKind("Deployment", "deployments", "apps/v1", "deploy"),
    WorkloadKind("StatefulSet", "statefulsets", "apps/v1", "sts"),
    WorkloadKind("DaemonSet", "daemonsets", "apps/v1", "ds"),
    WorkloadKind("ReplicaSet", "replicasets", "apps/v1", "rs", reviewed=False),
    WorkloadKind("ReplicationController", "replicationcontrollers", "v1", "rc", reviewed=False),
    WorkloadKind("Job", "jobs", "batch/v1", "job"),
    WorkloadKind("CronJob", "cronjobs", "batch/v1", "cj", ("spec", "jobTemplate", "spec", "template")),
    WorkloadKind("PodTemplate", "podtemplates", "v1", "podtemplate", ("template",), creates_pods=False, reviewed=False),
)
_BUILT_IN = {each.kind: each for each in WORKLOAD_KINDS}
_BUILT_IN_GROUPS = {each.api_version.rpartition("/")[0] for each in WORKLOAD_KINDS} | {"extensions"}  # in old manifests
_CONTAINER_KEY = re.compile(r"\w*(?:container|sidecar)s?|steps|script", re.IGNORECASE)
_NOT_FINAL_KEY = re.compile(r"values|helm|patch")  # merged with something that may hold another handler


def is_built_in_workload(obj: AnyObject) -> bool:
    return obj.get("kind") in _BUILT_IN and str(obj.get("apiVersion")).rpartition("/")[0] in _BUILT_IN_GROUPS


def replicas_of(obj: AnyObject) -> int:
    replicas = dig(obj, "spec", "replicas")
    return replicas if type(replicas) is int and replicas >= 0 else 1


def has_finished(obj: AnyObject) -> bool:
    conditions = dig(obj, "status", "conditions") or ()
    return any(each["type"] in ("Complete", "Failed") and each["status"] == "True" for each in conditions)


def pod_templates(obj: AnyObject) -> Iterator[tuple[FieldPath, Pod]]:
    """Each pod template with its path. In a custom resource, that is any `spec` with a list of containers."""
    if is_built_in_workload(obj):
        path = _BUILT_IN[obj["kind"]].template_path
        if isinstance(dig(obj, *path, "spec"), dict):
            yield path, dig(obj, *path)
    elif obj.get("kind") != "CustomResourceDefinition":
        for path, template in _search({key: value for key, value in obj.items() if key != "status"}, ()):
            yield path, _as_knative_runs_it(template) if "knative.dev/" in str(obj.get("apiVersion")) else template


def _search(value: Any, path: FieldPath) -> Iterator[tuple[FieldPath, Pod]]:
    if isinstance(value, dict):
        if isinstance(dig(value, "spec", "containers"), list):
            yield path, cast(Pod, value)
            return
        for key, child in value.items():
            yield from _search(child, (*path, key))
    elif isinstance(value, list):
        for index, child in enumerate(value):
            yield from _search(child, (*path, index))


def loose_containers(obj: AnyObject) -> Iterator[tuple[FieldPath, Pod]]:
    """Where a custom resource keeps a container, or a list of them, outside a pod template. Each comes as a pod."""
    if not is_built_in_workload(obj) and obj.get("kind") != "CustomResourceDefinition":
        yield from _search_loose(obj.get("spec"), ("spec",), [obj])


def _search_loose(value: Any, path: FieldPath, around: list[Any]) -> Iterator[tuple[FieldPath, Pod]]:
    if isinstance(value, list):
        for index, child in enumerate(value):
            yield from _search_loose(child, (*path, index), around)
    elif isinstance(value, dict):
        if path[-1] == "spec" and isinstance(value.get("containers"), list):
            return
        for key, child in value.items():
            containers = child if isinstance(child, list) else [child]
            if _CONTAINER_KEY.fullmatch(key) and any(isinstance(dig(each, "image"), str) for each in containers):
                yield (*path, key), _pod_of(containers, [*around, value])
            elif not _NOT_FINAL_KEY.match(key):
                yield from _search_loose(child, (*path, key), [*around, value])


def _pod_of(containers: list[Any], around: list[Any]) -> Pod:
    """Whatever stands around the containers may reach their pod."""
    around = [*around, *(dig(each, "podTemplate") for each in around)]
    metadata: dict[str, dict[str, str]] = {"labels": {}, "annotations": {}}
    for holder, key, field in product(around, ("metadata", "podMetadata"), metadata):
        if isinstance(found := dig(holder, key, field), dict):
            metadata[field] |= found
    host_network = any(dig(each, "hostNetwork") for each in around)
    return cast(Pod, {"metadata": metadata, "spec": {"containers": containers, "hostNetwork": host_network}})


def _as_knative_runs_it(template: Pod) -> Pod:
    labels = {**labels_of(template), "serving.knative.dev/revision": ""}
    return {**template, "metadata": {**(template.get("metadata") or {}), "labels": labels}}


class Owner(NamedTuple):
    """The name of an object that something belongs to: a pod, a workload or a finding."""

    namespace: str
    kind: str
    name: str
    api_version: str = ""

    @property
    def identity(self) -> tuple[str, str, str]:
        """The same in every API version."""
        return self.namespace, self.kind, self.name

    @property
    def title(self) -> str:
        return f"{self.kind}/{self.name}"


def is_selected(obj: AnyObject, matches: Callable[[Strings], bool]) -> bool:
    """By its own labels or by its pods', since people write either."""
    holders = [obj, *(template for _, template in pod_templates(obj))]
    return any(
        matches(labels if isinstance(labels := dig(each, "metadata", "labels"), dict) else {}) for each in holders
    )
