"""Finds pods that lack their facts because something refuses or undoes the label controller's writes."""

from collections.abc import Iterator

from webhook import names
from webhook.core.checks.events import LABELS_REFUSED, METADATA_FIGHT
from webhook.core.checks.subjects import AuditedPod
from webhook.kube.objects import labels_of
from webhook.reports.finding import Assessment, Result, Rule, Severity
from webhook.topology.audit import pod_topology

_OPT_OUT = f"or annotate the pod template with {names.TOPOLOGY}: skip"
PATCH_CURE = f"exempt podwright's ServiceAccount from the policy and wait up to five minutes, {_OPT_OUT}"
_BY_EVENT = {
    LABELS_REFUSED: ("labels-refused", PATCH_CURE),
    METADATA_FIGHT: ("metadata-fight", f"make the other writer leave these keys alone, {_OPT_OUT}"),
}


def _check(audited: AuditedPod) -> Iterator[Assessment]:
    if audited.events and audited.facts is not None and _lacks_metadata(audited):
        for event, message in audited.events.items():
            reason, fix = _BY_EVENT[event]
            yield RULE.assess(Result.FAIL, reason, message, fix)


def _lacks_metadata(audited: AuditedPod) -> bool:
    topology = pod_topology.RULE.check(audited)
    unlabelled = audited.view.config.topology.labels and names.LABELLED not in labels_of(audited.pod)
    return unlabelled or any(each.result == Result.FAIL for each in topology)


RULE = Rule(
    id="blocked-labels",
    severity=Severity.HIGH,
    summary="Nothing should refuse or undo podwright's labels and annotations.",
    looks_at=(AuditedPod,),
    check=_check,
)
