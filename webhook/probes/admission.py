"""What an answer tells people: warnings at kubectl, and annotations in the audit log."""

from webhook import names
from webhook.core.rules.namespace import NamespaceView
from webhook.core.rules.scope import setting_warnings
from webhook.kube.types import Pod
from webhook.probes.rules.native import unreachable_probes
from webhook.probes.rules.reasons import Reason
from webhook.probes.rules.verdict import Verdict

TOO_LARGE = "the pod's annotations are too close to 256 KiB, so podwright left out some of its changes"


def warnings_for(pod: Pod, view: NamespaceView, verdicts: list[Verdict], *, is_dry_run: bool) -> list[str]:
    """A probe that only awaits proof needs nothing done, so only a dry run mentions it."""
    warnings = setting_warnings(pod, view.namespace)
    warnings += [
        f"{each.name[:20]}: {each.kind} cannot pass: this server was unreachable on its pod IP, at port {each.port}"
        for each in unreachable_probes(pod, view)
    ]
    for verdict in verdicts:
        kept = f"{verdict.name[:24]}: {verdict.kind} kept ({verdict.reason})"
        if verdict.only_awaits_proof:
            warnings += [f"{kept}: it will become native once a running pod has proved it"] if is_dry_run else []
        elif verdict.objections and verdict.reason is not Reason.OPTED_OUT:
            warnings.append(f"{kept}: {verdict.fix}")
    return warnings


def rewrite_notices(verdicts: list[Verdict]) -> list[str]:
    return [
        f"{verdict.name[:20]}: podwright changed {verdict.kind} to grpc; opt out with annotation {names.PROBES}: keep"
        for verdict in verdicts
        if not verdict.objections
    ]


def probe_audit(verdicts: list[Verdict]) -> dict[str, str]:
    """The outcome is part of the key, because a key's value must not change when we are called again."""
    audit = {}
    for verdict in verdicts:
        kind = verdict.kind.removesuffix("Probe")
        audit[f"{verdict.name[:32]}.{kind}.{verdict.reason}"] = "kept" if verdict.objections else "rewritten"
    return audit
