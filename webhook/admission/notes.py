"""What an answer tells people: warnings at kubectl, and annotations in the audit log."""

from webhook.kube.types import Namespace, Pod
from webhook.policy import names
from webhook.policy.probes.verdict import Verdict
from webhook.policy.scope import setting_warnings

TOO_LARGE = "the pod's annotations are too close to 256 KiB, so podwright left out some of its changes"


def warnings_for(pod: Pod, namespace: Namespace, verdicts: list[Verdict]) -> list[str]:
    kept = [
        f"{verdict.name[:24]}: {verdict.kind} kept ({verdict.reason}): {verdict.fix}"
        for verdict in verdicts
        if verdict.objections and verdict.reason != "opted-out"
    ]
    return setting_warnings(pod, namespace) + kept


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
