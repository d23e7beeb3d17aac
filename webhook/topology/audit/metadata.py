"""Rules on the labels and annotations that carry a node's facts on a pod."""

from collections import defaultdict
from collections.abc import Iterator

from webhook import names
from webhook.core.checks.events import LABELS_REFUSED, METADATA_FIGHT
from webhook.core.checks.subjects import AuditedPod
from webhook.kube.objects import annotations_of, labels_of
from webhook.reports.finding import Assessment, Result, Severity, rule
from webhook.reports.problem import NextStep
from webhook.topology.rules.ownership import owned_labels
from webhook.topology.rules.plan import plan_topology
from webhook.topology.rules.record import read_record

_DOCTOR = NextStep("a healthy podwright corrects this by itself, so run podwright doctor", "podwright doctor")
_REASONS: dict[str, tuple[Result, str, NextStep | str]] = {
    "missing": (Result.FAIL, "lacks {}", _DOCTOR),
    "no-room": (Result.FAIL, "lacks {}, since its annotations are close to 256 KiB", "shrink the pod's annotations"),
    "differs": (Result.FAIL, "has a different {} than its node", _DOCTOR),
    "author-conflict": (
        Result.WARN,
        "sets the label {} itself, to a different value than its node",
        "remove the label from the template, or from the pod if someone set it there",
    ),
    "excluded": (
        Result.WARN,
        "has no label {}, since its controller's selector excludes that",
        "re-create the controller without that selector term",
    ),
    "other-writer": (
        Result.WARN,
        "has a different {} than its node, also in its env, since another webhook set it",
        "read the pod's label instead, or add a fact with a key of your own",
    ),
}


@rule("pod-topology", Severity.HIGH, AuditedPod)
def pod_topology(audited: AuditedPod) -> Iterator[Assessment]:
    """A pod in scope should carry its node's facts."""
    pod, facts, config = audited.pod, audited.facts, audited.view.config
    if facts is None:
        return
    node, labels, annotations = pod["spec"]["nodeName"], labels_of(pod), annotations_of(pod)
    record, owner = read_record(pod), audited.owner_spec
    owned = owned_labels(pod, record, node, facts, config, owner)
    keys = defaultdict(list)
    for key in config.facts:
        truth, yielded = facts.get(key), key in record.yielded and record.node == node
        is_authors = truth is None and key not in record.annotations
        annotation_differs = annotations.get(key, truth) != truth and not is_authors
        lacks_label = config.topology.labels and key not in labels
        excluded = truth is not None and owner and lacks_label and not owner.allows(key, truth)
        if (annotation_differs and not yielded) or owned.get(key, truth) != truth:
            keys["differs"].append(key)
        elif truth is not None and ((lacks_label and not excluded) or key not in annotations):
            keys["no-room" if plan_topology(pod, node, facts, config).too_large else "missing"].append(key)
        elif annotation_differs:
            keys["other-writer"].append(key)
        elif excluded:
            keys["excluded"].append(key)
        if truth is not None and key not in owned and labels.get(key, truth) != truth:
            keys["author-conflict"].append(key)
    for reason, found in keys.items():
        result, message, fix = _REASONS[reason]
        if reason == "other-writer" and not config.topology.labels:
            fix = "add a fact with a key of your own to the config, and read that"
        yield pod_topology.assess(result, reason, "the pod " + message.format(", ".join(found)), fix)


_OPT_OUT = f"or annotate the pod template with {names.TOPOLOGY}: skip"
PATCH_CURE = f"exempt podwright's ServiceAccount from the policy and wait up to five minutes, {_OPT_OUT}"
_BY_EVENT = {
    LABELS_REFUSED: ("labels-refused", PATCH_CURE),
    METADATA_FIGHT: ("metadata-fight", f"make the other writer leave these keys alone, {_OPT_OUT}"),
}


@rule("blocked-labels", Severity.HIGH, AuditedPod)
def blocked_labels(audited: AuditedPod) -> Iterator[Assessment]:
    """Nothing should refuse or undo podwright's labels and annotations."""
    if audited.events and audited.facts is not None and _lacks_metadata(audited):
        for event, message in audited.events.items():
            reason, fix = _BY_EVENT[event]
            yield blocked_labels.assess(Result.FAIL, reason, message, fix)


def _lacks_metadata(audited: AuditedPod) -> bool:
    topology = pod_topology.check(audited)
    unlabelled = audited.view.config.topology.labels and names.LABELLED not in labels_of(audited.pod)
    return unlabelled or any(each.result == Result.FAIL for each in topology)
