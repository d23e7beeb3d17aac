"""Which of a pod's labels are podwright's to change, and which it may add."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from webhook import names
from webhook.config import Config
from webhook.kube.objects import EMPTY, AnyObject, Strings, annotations_of, as_list, controller_of, dig, labels_of
from webhook.kube.types import Pod
from webhook.topology.rules.record import Record, read_record


@dataclass(frozen=True, slots=True)
class OwnerSpec:
    """What a pod's controller says about labels."""

    template_keys: frozenset[str] = frozenset()
    excluded: Mapping[str, frozenset[str] | None] = field(default_factory=dict)  # by its selector; None is any value
    readable: bool = True

    def allows(self, key: str, value: str) -> bool:
        values = self.excluded.get(key, ())
        return self.readable and values is not None and value not in values

    def authored(self, key: str) -> bool:
        return key in self.template_keys or not self.readable


UNREADABLE_OWNER = OwnerSpec(readable=False)  # no label may come or go until it has been read


def owner_spec(workload: AnyObject) -> OwnerSpec:
    """Only DoesNotExist and NotIn can lose a pod: any other test makes the template set that label."""
    excluded: dict[str, set[str] | None] = {}
    for test in as_list(dig(workload, "spec", "selector", "matchExpressions")):
        key, operator, values = str(dig(test, "key")), dig(test, "operator"), dig(test, "values")
        if operator == "DoesNotExist":
            excluded[key] = None
        elif operator == "NotIn" and (known := excluded.setdefault(key, set())) is not None:
            known.update(map(str, as_list(values)))
    labels = dig(workload, "spec", "template", "metadata", "labels")
    frozen = {key: None if each is None else frozenset(each) for key, each in excluded.items()}
    return OwnerSpec(frozenset(labels if isinstance(labels, dict) else ()), frozen)


def manages_labels(pod: Pod, config: Config) -> bool:
    """With labels off, only a pod that was labelled earlier has any of ours. Kubernetes' own are then left alone."""
    return config.topology.labels or names.LABELLED in labels_of(pod) or bool(read_record(pod).labels)


def owned_labels(
    pod: Pod, record: Record, node: str, facts: Strings | None, config: Config, owner: OwnerSpec | None
) -> Strings:
    """`owner` is None for a bare pod, and for a controller that is not built in."""
    labels = labels_of(pod)
    present = [key for key in (*config.facts, names.LABELLED, *record.labels) if key in labels]
    if not present or not manages_labels(pod, config):
        return EMPTY
    controller = controller_of(pod)
    if owner is None and controller and record.labels and (record.node, record.owner) != (node, controller.get("uid")):
        return EMPTY  # the record may have come with a copied template, and its labels may be in the selector
    # `kubectl debug --keep-labels` copies the labels without the record.
    copied = (
        not controller and labels.get(names.LABELLED) == "true" and names.TOPOLOGY_RECORD not in annotations_of(pod)
    )

    def is_ours(key: str) -> bool:
        if owner and owner.authored(key):
            return False
        if copied or record.labels.get(key) == labels[key]:
            return True
        managers = _managers_of_label(pod, key)
        if owner and managers == {names.INSTALL_NAME}:  # 0.1.0 dropped it from the record when the controller changed
            return True
        # Kubernetes itself copies the zone from 1.35 on. What admission or a Binding wrote has no manager.
        traceable = owner is not None or bool(pod["metadata"].get("managedFields"))
        truth = "true" if key == names.LABELLED else (facts or EMPTY).get(key)
        return traceable and not managers and labels[key] in (truth, annotations_of(pod).get(key))

    return {key: labels[key] for key in present if is_ours(key)}


def _managers_of_label(pod: Pod, key: str) -> set[str]:
    return {
        entry.get("manager", "")
        for entry in pod["metadata"].get("managedFields") or ()
        if dig(entry, "fieldsV1", "f:metadata", "f:labels", f"f:{key}") is not None
    }


def has_unrecorded_labels(pod: Pod, record: Record, fact_keys: Mapping[str, object]) -> bool:
    """Whether it takes the pod's controller or its field managers to say whose a label is."""
    labels = labels_of(pod)
    return any(key in labels and record.labels.get(key) != labels[key] for key in (*fact_keys, names.LABELLED))
