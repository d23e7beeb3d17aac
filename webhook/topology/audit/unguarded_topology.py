"""Finds specs that use podwright's variables where nothing makes sure that they are set."""

from collections.abc import Iterator

from webhook import names
from webhook.core.checks.subjects import AuditedPod
from webhook.core.rules.pod import variables_used
from webhook.core.rules.scope import is_excluded, opt_in_labels, requires_topology, skips_owner, skips_topology
from webhook.kube.objects import containers_of
from webhook.reports.finding import Assessment, Result, Rule, Severity


def _check(audited: AuditedPod) -> Iterator[Assessment]:
    namespace, config = audited.view.namespace, audited.view.config
    require = f"{names.TOPOLOGY}=require"
    if is_excluded(namespace, config):
        reason, danger, fix = "excluded", "the namespace is excluded", "take it out of the config's excludeNamespaces"
    elif skips_topology(audited.pod, namespace):
        reason, danger, fix = "skipped", "topology is skipped here", f"remove {names.TOPOLOGY}: skip"
    elif skips_owner(audited.pod, config):
        reason, danger = "skipped", "podwright leaves this controller's pods alone"
        fix = "take the controller's kind out of the config's skipOwners"
    elif audited.before_opt_in:
        reason, danger = "not-required", "the namespace has not opted in, so no pod gets the value"
        fix = f"label the namespace {' '.join(opt_in_labels(namespace, config))} {require}"
    elif requires_topology(namespace):
        return
    else:
        reason, danger = "not-required", "it can be empty, if podwright is down or the node lacks the label"
        fix = f"label the namespace {require}"
    for path, container in containers_of(audited.pod):
        if used := variables_used(container, config):
            message = f"it uses {', '.join(used)}, but {danger}"
            yield RULE.assess(Result.WARN, reason, message, fix, container.get("name") or "", path=path)


RULE = Rule(
    id="unguarded-topology",
    severity=Severity.MEDIUM,
    summary="A spec that uses podwright's variables belongs in a namespace that requires them.",
    looks_at=(AuditedPod,),
    check=_check,
)
