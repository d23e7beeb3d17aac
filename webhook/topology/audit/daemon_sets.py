"""Finds DaemonSets under `require` that have a node where their pod cannot start.

That pod stays Pending and uses up `maxUnavailable`, so a rollout reaches no other node.
"""

from collections.abc import Iterator

from webhook import names
from webhook.core.checks.subjects import AuditedDaemonSet
from webhook.core.rules.scope import requires_topology, skips_owner, skips_topology
from webhook.kube.objects import labels_of
from webhook.kube.placement import NODE_NAME, Placement, barring_taints
from webhook.kube.types import Node, Pod
from webhook.reports.finding import Assessment, Result, Rule, Severity

_MOST_NAMED = 5
# The DaemonSet controller adds a toleration for each of these.
_ALWAYS_TOLERATED = {
    f"node.kubernetes.io/{name}"
    for name in ("not-ready", "unreachable", "disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")
}


def _check(audited: AuditedDaemonSet) -> Iterator[Assessment]:
    template, config = audited.obj["spec"]["template"], audited.view.config
    owned: Pod = {"metadata": {"ownerReferences": [{"apiVersion": "apps/v1", "kind": "DaemonSet", "controller": True}]}}
    if not requires_topology(audited.view.namespace) or skips_topology(template) or skips_owner(owned, config):
        return
    blocked = [
        f"{node['metadata']['name']} lacks the label {', '.join(config.lacking(config.facts_of(labels_of(node))))}"
        for node in audited.nodes_lacking_facts()
        if _gets_a_pod(node, template)
    ]
    if blocked:
        more = f"; and {len(blocked) - _MOST_NAMED} more" if blocked[_MOST_NAMED:] else ""
        message = f"its rollout stops on every node, because the node {'; '.join(blocked[:_MOST_NAMED])}{more}"
        fix = f"label that node, keep the DaemonSet off it, or take {names.TOPOLOGY}=require off the namespace"
        yield RULE.assess(Result.FAIL, "node-lacks-fact", message, fix)


def _gets_a_pod(node: Node, template: Pod) -> bool:
    taints = tuple(each for each in barring_taints(dict(node)) if each.key not in _ALWAYS_TOLERATED)
    return Placement.of(template).allows({**labels_of(node), NODE_NAME: node["metadata"]["name"]}, taints)


RULE = Rule(
    id="blocked-daemonset",
    severity=Severity.HIGH,
    summary="Under `require`, each node of a DaemonSet needs every required fact.",
    looks_at=(AuditedDaemonSet,),
    check=_check,
)
