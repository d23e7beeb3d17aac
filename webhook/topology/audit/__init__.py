"""The audit's rules on topology: do pods get their node's facts, such as its zone, and can they rely on them?

podwright copies the facts onto a pod as annotations and labels (`metadata`), and its containers read them as
variables (`env`). The other rules look at `nodes` that lack a fact, and at `selectors` that use one.

A new rule is a function with `@rule`, an entry in RULES, and a section in docs/reference/audit.md.
"""

from webhook.topology.audit.env import late_topology, unguarded_topology
from webhook.topology.audit.metadata import blocked_labels, pod_topology
from webhook.topology.audit.nodes import blocked_daemonset, node_facts
from webhook.topology.audit.selectors import selector_conflict, withheld_label

RULES = (
    blocked_labels,
    pod_topology,
    late_topology,
    blocked_daemonset,
    selector_conflict,
    withheld_label,
    unguarded_topology,
    node_facts,
)
