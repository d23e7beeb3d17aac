"""Running a pod template through the same rules as the webhook and the label controller."""

from dataclasses import dataclass
from typing import NamedTuple

import jsonpatch
import orjson

from webhook.core.rules.namespace import NamespaceView
from webhook.core.rules.pod import admit_pod, apply_plan
from webhook.core.rules.scope import is_excluded, is_mirror, skips_owner
from webhook.kube.objects import Object, Strings, dig
from webhook.kube.types import ObjectMeta, OwnerReference, Pod
from webhook.kube.workloads import is_built_in_workload
from webhook.probes.rules.verdict import Verdict
from webhook.topology.rules.ownership import owner_spec
from webhook.topology.rules.plan import plan_topology

_UNKNOWN_NODE = "NODE"


class TargetNode(NamedTuple):
    name: str | None
    labels: Strings


@dataclass
class Preview:
    workload: Object
    title: str
    view: NamespaceView
    before: Pod
    after: Pod
    operations: list[Object]
    verdicts: list[Verdict]
    node: TargetNode | None
    too_large: bool = False


def preview_pod(workload: Object, template: Pod, view: NamespaceView, node: TargetNode | None) -> Preview:
    name = dig(workload, "metadata", "name") or dig(workload, "metadata", "generateName") or ""
    title, bare = f"{workload['kind']}/{name}", workload["kind"] == "Pod"
    given = template.get("metadata") or {}
    metadata: ObjectMeta = {"name": name} if bare else {"generateName": f"{name}-"}
    metadata["namespace"] = view.namespace["metadata"]["name"]
    for field in "labels", "annotations":
        if given.get(field):
            metadata[field] = given[field]
    before: Pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}
    owners = given.get("ownerReferences", []) if bare else [_future_owner(workload)]
    as_owned: Pod = {**before, "metadata": {**metadata, "ownerReferences": owners}}
    if is_mirror(before) or skips_owner(as_owned, view.config) or is_excluded(view.namespace, view.config):
        return Preview(workload, title, view, before, before, [], [], node)

    facts = view.config.facts_of(node.labels) if node else None
    placed = bool(template["spec"].get("nodeName"))
    owner = owner_spec(workload) if not bare and is_built_in_workload(workload) else None
    admission = admit_pod(as_owned, view, facts if placed else None, owner)
    patch, plan = admission.patch, admission.topology
    if node and not placed:
        plan = plan_topology(
            patch.result, node.name or _UNKNOWN_NODE, facts, view.config, owner=owner, namespace=view.namespace
        )
        apply_plan(patch, plan)
        if node.name:
            patch.set(("spec",), "nodeName", node.name)
    # Through JSON, since values that YAML aliases share must not change together.
    after = jsonpatch.apply_patch(orjson.loads(orjson.dumps(before)), patch.operations, in_place=True)
    too_large = plan.too_large or admission.probes.too_large
    return Preview(workload, title, view, before, after, patch.operations, admission.probes.verdicts, node, too_large)


def _future_owner(workload: Object) -> OwnerReference:
    kind = {"Deployment": "ReplicaSet", "CronJob": "Job"}.get(workload["kind"]) or workload["kind"]
    return {"controller": True, "uid": "OWNER-UID", "kind": kind, "apiVersion": str(workload.get("apiVersion"))}
