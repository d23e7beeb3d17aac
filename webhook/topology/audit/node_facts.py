"""Finds nodes that give no value for a configured fact."""

from collections.abc import Iterator

from webhook.core.checks.subjects import AuditedNode
from webhook.reports.finding import Assessment, Result, Rule, Severity


def _check(node: AuditedNode) -> Iterator[Assessment]:
    if missing := [key for key in node.config.facts if key not in node.facts]:
        fix = "label the node, or set a default for this key in podwright's config"
        yield RULE.assess(Result.WARN, "fact-missing", f"the node has no value for {', '.join(missing)}", fix)


RULE = Rule(
    id="node-facts",
    severity=Severity.MEDIUM,
    summary="A node should have a label for every configured fact.",
    looks_at=(AuditedNode,),
    check=_check,
)
