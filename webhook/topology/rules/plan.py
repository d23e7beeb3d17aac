"""Which labels and annotations a pod should have, given its node."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from webhook import names
from webhook.config import Config
from webhook.core.rules.scope import skips_topology
from webhook.kube.objects import EMPTY, Strings, annotations_fit, annotations_of, controller_of, labels_of
from webhook.kube.types import Namespace, Pod
from webhook.topology.rules.ownership import OwnerSpec, owned_labels
from webhook.topology.rules.record import Record, read_record

Changes = dict[str, str | None]


@dataclass(slots=True)
class MetadataChanges:
    """Changes to a pod's metadata. None removes a key."""

    labels: Changes = field(default_factory=dict)
    annotations: Changes = field(default_factory=dict)
    too_large: bool = False
    yielded: Collection[str] = ()

    def __bool__(self) -> bool:
        return bool(self.labels or self.annotations)


def plan_topology(
    pod: Pod,
    node: str,
    facts: Strings | None,
    config: Config,
    now: int | None = None,
    *,
    owner: OwnerSpec | None = None,
    yield_to: Collection[str] = (),
    namespace: Namespace | None = None,
) -> MetadataChanges:
    """Bring the pod in line with its node. `node` is empty for an unbound pod, `facts` None for an unknown node.

    `now` is given for a pod that is bound already, whose containers may have started without these values.
    `yield_to` names the annotations that someone else is writing.
    """
    record = read_record(pod)
    labels, annotations = labels_of(pod), annotations_of(pod)
    skipped = skips_topology(pod, namespace)
    if facts is None and node and record.node == node and not skipped:
        return MetadataChanges()
    if skipped and not record.labels:
        owned: Strings = EMPTY
    else:
        owned = owned_labels(pod, record, node, facts, config, owner)
    if record.yielded and record.node == node:
        yield_to = {*yield_to, *(key for key in record.yielded if key in annotations)}
    # Without podwright, each of its annotations would be the author's, or absent.
    ours = [key for key in (names.TOPOLOGY_RECORD, *record.annotations) if key not in yield_to]
    cleared: Changes = {key: record.authored.get(key) for key in ours if key in annotations or key in record.authored}
    if facts is None or skipped:
        return MetadataChanges(dict.fromkeys(owned), cleared)

    # With labels off, a running pod keeps those that it has, since a Service or a policy may select on them.
    may_add = config.topology.labels
    kept = owned if may_add or now is not None else EMPTY
    wanted = {
        key: value
        for key, value in (*facts.items(), (names.LABELLED, "true"))
        if (key in kept or (may_add and key not in labels)) and (owner is None or owner.allows(key, value))
    }
    if yield_to:
        facts = {key: value for key, value in facts.items() if key not in yield_to}
    new_record = Record(node, controller_of(pod).get("uid", ""), wanted, sorted(facts), yielded=sorted(yield_to))
    authors = {**annotations, **cleared}
    new_record.authored = {key: value for key in facts if (value := authors.get(key)) is not None}
    if now is not None:
        new_record.arrived = {key: time for key, time in record.arrived.items() if key in config.facts}
        new_record.former = {key: history for key, history in record.former.items() if key in config.facts}
        for key in config.facts:
            if key not in yield_to and annotations.get(key) != facts.get(key, authors.get(key)):
                new_record.note_change(key, annotations.get(key, ""), now)
    full = {**cleared, **facts, names.TOPOLOGY_RECORD: new_record.dump()}
    if annotations_fit(annotations, full):
        label_changes = {**dict.fromkeys(owned), **wanted} if owned else wanted
        return MetadataChanges(_unmet(label_changes, labels), _unmet(full, annotations), yielded=yield_to)
    # Labels without a record could never follow the node, so the annotations that env reads come first.
    unrecorded = {**cleared, **facts}
    changes = unrecorded if annotations_fit(annotations, unrecorded) else cleared
    return MetadataChanges(dict.fromkeys(owned), _unmet(changes, annotations), too_large=True)


def _unmet(changes: Mapping[str, str | None], current: Strings) -> Changes:
    return {key: value for key, value in changes.items() if current.get(key) != value}
