"""The audit's rules on the grpc_health_probe binary: what still needs it, and what fetches it for nothing."""

from collections.abc import Iterator
from dataclasses import replace

from webhook.core.checks.subjects import AuditedPod
from webhook.files.sources.mentions import Mention
from webhook.kube.objects import PROBE_KINDS, containers_of, dig
from webhook.probes.rules.record import rewritten_probes
from webhook.probes.rules.uses import commands_of, only_fetches_tool, possible_uses_of_tool, runs_script, runs_tool
from webhook.reports.finding import Assessment, Result, Severity, rule

_BY_HAND = "replace it with another client, or keep the binary in this image"


@rule("binary-use", Severity.LOW, AuditedPod)
def binary_use(audited: AuditedPod) -> Iterator[Assessment]:
    """Nothing else should need grpc_health_probe once the probes are native."""
    for path, container in containers_of(audited.pod):
        if "initContainers" in path and only_fetches_tool(container):
            continue  # leftover-binary has those
        name, has_grpc_probe = container.get("name") or "", any(dig(container, kind, "grpc") for kind in PROBE_KINDS)
        for each in commands_of(container):
            where = name, each.name, path + each.path
            if runs_tool(each, container):
                if each.name not in PROBE_KINDS:  # grpc-probe has those
                    reason = "command" if each.name == "command" else "hook"
                    yield binary_use.assess(
                        Result.WARN, reason, f"its {each.name} names grpc_health_probe", _BY_HAND, *where
                    )
            elif has_grpc_probe and (script := runs_script(each)):
                message = f"it runs {script}, which might run grpc_health_probe"
                fix = "read the script before you remove the binary"
                yield binary_use.assess(Result.SKIP, "script", message, fix, *where)


def in_other_file(use: Mention) -> Assessment:
    message = f"grpc_health_probe is named in {use.what}"
    return replace(binary_use.assess(Result.WARN, "mention", message, use.next_step), image=use.image)


@rule("leftover-binary", Severity.LOW, AuditedPod)
def leftover_binary(audited: AuditedPod) -> Iterator[Assessment]:
    """No init container should fetch a probe binary that nothing uses."""
    containers = list(containers_of(audited.pod))
    fetchers = [
        (path, container) for path, container in containers if "initContainers" in path and only_fetches_tool(container)
    ]
    if not fetchers or rewritten_probes(audited.pod):  # a rewritten pod's source still needs it
        return
    if not any(possible_uses_of_tool(container) for path, container in containers if (path, container) not in fetchers):
        for path, container in fetchers:
            message = "it only fetches grpc_health_probe, which no probe or hook uses"
            yield leftover_binary.assess(
                Result.WARN, "unused-download", message, "remove it", container.get("name") or "", path=path
            )


RULES = (binary_use, leftover_binary)
