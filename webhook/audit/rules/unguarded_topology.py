"""Finds specs that use podwright's variables where nothing makes sure that they are set."""

from collections.abc import Iterator

from webhook.audit.finding import Assessment, Result, Rule, Severity
from webhook.audit.subjects import AuditedPod
from webhook.kube.objects import containers_of
from webhook.policy import names
from webhook.policy.pod import variables_used
from webhook.policy.scope import is_excluded, requires_topology, skips_topology


def _check(audited: AuditedPod) -> Iterator[Assessment]:
    if is_excluded(audited.view.namespace, audited.view.config):
        reason, danger, fix = "excluded", "the namespace is excluded", "take it out of the config's excludeNamespaces"
    elif skips_topology(audited.pod, audited.view.namespace):
        reason, danger, fix = "skipped", "topology is skipped here", f"remove {names.TOPOLOGY}: skip"
    elif requires_topology(audited.view.namespace):
        return
    else:
        reason, danger = "not-required", "a pod that starts while podwright is down does not get the value"
        fix = f"label the namespace {names.TOPOLOGY}=require"
    for path, container in containers_of(audited.pod):
        if used := variables_used(container, audited.view.config):
            message = f"it uses {', '.join(used)}, but {danger}"
            yield Assessment(RULE, Result.WARN, reason, message, fix, container.get("name") or "", path=path)


RULE = Rule(
    id="unguarded-topology",
    severity=Severity.MEDIUM,
    summary="A spec that uses podwright's variables belongs in a namespace that requires them.",
    looks_at=(AuditedPod,),
    check=_check,
)
