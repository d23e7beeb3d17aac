"""Rules on nodes that lack the label for a fact, such as the zone."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from webhook import names
from webhook.config import Config
from webhook.core.rules.namespace import NamespaceView
from webhook.core.rules.scope import requires_topology, skips_owner, skips_topology
from webhook.kube.objects import Object, Strings, labels_of
from webhook.kube.placement import NODE_NAME, Placement, barring_taints
from webhook.kube.types import Node, Pod
from webhook.reports.finding import Assessment, Result, Severity, rule

_MOST_NAMED = 5
# The DaemonSet controller adds a toleration for each of these.
_ALWAYS_TOLERATED = {
    f"node.kubernetes.io/{name}"
    for name in ("not-ready", "unreachable", "disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")
}


@dataclass(slots=True)
class AuditedNode:
    facts: Strings
    config: Config


@dataclass(slots=True)
class AuditedDaemonSet:
    """A live one, in scope."""

    obj: Object
    view: NamespaceView
    nodes_lacking_facts: Callable[[], list[Node]]


@rule("node-facts", Severity.MEDIUM, AuditedNode)
def node_facts(node: AuditedNode) -> Iterator[Assessment]:
    """A node should have a label for every configured fact."""
    if missing := [key for key in node.config.facts if key not in node.facts]:
        fix = "label the node, or set a default for this key in podwright's config"
        yield node_facts.assess(Result.WARN, "fact-missing", f"the node has no value for {', '.join(missing)}", fix)


@rule("blocked-daemonset", Severity.HIGH, AuditedDaemonSet)
def blocked_daemonset(audited: AuditedDaemonSet) -> Iterator[Assessment]:
    """Under `require`, each node of a DaemonSet needs every required fact.

    A pod that cannot start stays Pending and uses up `maxUnavailable`, so a rollout reaches no other node.
    """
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
        yield blocked_daemonset.assess(Result.FAIL, "node-lacks-fact", message, fix)


def _gets_a_pod(node: Node, template: Pod) -> bool:
    taints = tuple(each for each in barring_taints(dict(node)) if each.key not in _ALWAYS_TOLERATED)
    return Placement.of(template).allows({**labels_of(node), NODE_NAME: node["metadata"]["name"]}, taints)
