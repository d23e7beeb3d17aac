"""Finds init containers that still fetch grpc_health_probe after its last use has gone."""

from collections.abc import Iterator

from webhook.core.checks.subjects import AuditedPod
from webhook.kube.objects import containers_of
from webhook.probes.rules.record import rewritten_probes
from webhook.probes.rules.uses import only_fetches_tool, possible_uses_of_tool
from webhook.reports.finding import Assessment, Result, Rule, Severity


def _check(audited: AuditedPod) -> Iterator[Assessment]:
    containers = list(containers_of(audited.pod))
    fetchers = [
        (path, container) for path, container in containers if "initContainers" in path and only_fetches_tool(container)
    ]
    if not fetchers or rewritten_probes(audited.pod):  # a rewritten pod's source still needs it
        return
    if not any(possible_uses_of_tool(container) for path, container in containers if (path, container) not in fetchers):
        for path, container in fetchers:
            message = "it only fetches grpc_health_probe, which no probe or hook uses"
            yield RULE.assess(
                Result.WARN, "unused-download", message, "remove it", container.get("name") or "", path=path
            )


RULE = Rule(
    id="leftover-binary",
    severity=Severity.LOW,
    summary="No init container should fetch a probe binary that nothing uses.",
    looks_at=(AuditedPod,),
    check=_check,
)
