"""Finds what needs the probe binary and is not a probe that could become native."""

from collections.abc import Iterator
from dataclasses import replace

from webhook.core.checks.subjects import AuditedPod
from webhook.files.sources.mentions import Mention
from webhook.kube.objects import PROBE_KINDS, containers_of, dig
from webhook.probes.rules.uses import commands_of, only_fetches_tool, runs_script, runs_tool
from webhook.reports.finding import Assessment, Result, Rule, Severity

_BY_HAND = "replace it with another client, or keep the binary in this image"


def _check(audited: AuditedPod) -> Iterator[Assessment]:
    for path, container in containers_of(audited.pod):
        if "initContainers" in path and only_fetches_tool(container):
            continue  # leftover-binary has those
        name, has_grpc_probe = container.get("name") or "", any(dig(container, kind, "grpc") for kind in PROBE_KINDS)
        for each in commands_of(container):
            where = name, each.name, path + each.path
            if runs_tool(each, container):
                if each.name not in PROBE_KINDS:  # grpc-probe has those
                    reason = "command" if each.name == "command" else "hook"
                    yield RULE.assess(Result.WARN, reason, f"its {each.name} names grpc_health_probe", _BY_HAND, *where)
            elif has_grpc_probe and (script := runs_script(each)):
                message, fix = (
                    f"it runs {script}, which might run grpc_health_probe",
                    "read the script before you remove the binary",
                )
                yield RULE.assess(Result.SKIP, "script", message, fix, *where)


def in_other_file(use: Mention) -> Assessment:
    message = f"grpc_health_probe is named in {use.what}"
    return replace(RULE.assess(Result.WARN, "mention", message, use.next_step), image=use.image)


RULE = Rule(
    id="binary-use",
    severity=Severity.LOW,
    summary="Nothing else should need grpc_health_probe once the probes are native.",
    looks_at=(AuditedPod,),
    check=_check,
)
