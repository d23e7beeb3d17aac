"""Compares a bound pod's labels and annotations with its node's facts."""

from collections import defaultdict
from collections.abc import Iterator

from webhook.core.checks.subjects import AuditedPod
from webhook.kube.objects import annotations_of, labels_of
from webhook.reports.finding import Assessment, Result, Rule, Severity
from webhook.topology.rules.ownership import owned_labels
from webhook.topology.rules.plan import plan_topology
from webhook.topology.rules.record import read_record

_DOCTOR = "a healthy podwright corrects this by itself, so run podwright doctor"
_REASONS: dict[str, tuple[Result, str, str]] = {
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


def _check(audited: AuditedPod) -> Iterator[Assessment]:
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
        yield RULE.assess(result, reason, "the pod " + message.format(", ".join(found)), fix)


RULE = Rule(
    id="pod-topology",
    severity=Severity.HIGH,
    summary="A pod in scope should carry its node's facts.",
    looks_at=(AuditedPod,),
    check=_check,
)
