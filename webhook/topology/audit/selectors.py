"""Finds workloads that exclude pods by one of podwright's labels."""

from collections.abc import Iterator

from webhook.core.checks.subjects import AuditedObject
from webhook.reports.finding import Assessment, Result, Rule, Severity
from webhook.topology.rules.label_uses import exclusions


def _check(audited: AuditedObject) -> Iterator[Assessment]:
    # A built-in controller's test for some values shows under pod-topology, once a pod is on such a node.
    found = [each for each in exclusions(audited.obj, audited.config) if each.runs_away or each.values is None]
    if not found:
        return
    tests, opt_outs = ", ".join(each.test for each in found), " and ".join(sorted({each.opt_out for each in found}))
    if found[0].runs_away:
        result = Result.FAIL if any(each.values is None for each in found) else Result.WARN
        message = f"its selector excludes {tests}, so pods with that label would be replaced without end"
    else:
        result, message = Result.WARN, f"its selector excludes {tests}, so its pods do not get that label"
    fix = f"re-create it without that selector term, or annotate the pod template with {opt_outs}"
    yield RULE.assess(result, "excludes-our-label", message, fix, path=("spec", "selector", "matchExpressions"))


RULE = Rule(
    id="selector-conflict",
    severity=Severity.HIGH,
    summary="A workload's selector must not exclude pods by a label that podwright adds.",
    looks_at=(AuditedObject,),
    check=_check,
)
