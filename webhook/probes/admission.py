"""The probes' part of admission: warnings at kubectl, annotations in the audit log, and the metric."""

from webhook import names
from webhook.core.rules.namespace import NamespaceView
from webhook.core.rules.scope import setting_warnings
from webhook.kube.objects import Object, controller_of
from webhook.kube.types import Pod
from webhook.metrics import PROBES, TALLY
from webhook.probes.rules.native import unreachable_probes
from webhook.probes.rules.reasons import Reason
from webhook.probes.rules.rewrite import ProbeChanges
from webhook.probes.rules.verdict import Verdict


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


def pod_warnings(request: Object, view: NamespaceView, changes: ProbeChanges) -> list[str]:
    pod, verdicts = request["object"], _carried_out(changes)
    warnings = warnings_for(pod, view, verdicts, is_dry_run=bool(request.get("dryRun")))
    if controller_of(pod):
        return warnings
    # Nothing retries a bare Pod, so whoever is at kubectl must know of the change, in case it is refused.
    return warnings + [
        f"{verdict.name[:20]}: podwright changed {verdict.kind} to grpc; opt out with annotation {names.PROBES}: keep"
        for verdict in verdicts
        if not verdict.objections
    ]


def account_for_pod(request: Object, changes: ProbeChanges) -> dict[str, str]:
    """Count each verdict, and return the audit annotations."""
    audit = {}
    for verdict in _carried_out(changes):
        if not request.get("dryRun"):
            TALLY[PROBES, verdict.reason] += 1
        # The reason is part of the key, because a key's value must not change when we are called again.
        kind = verdict.kind.removesuffix("Probe")
        audit[f"{verdict.name[:32]}.{kind}.{verdict.reason}"] = "kept" if verdict.objections else "rewritten"
    return audit


def _carried_out(changes: ProbeChanges) -> list[Verdict]:
    return [verdict for verdict in changes.verdicts if verdict.objections or not changes.too_large]
