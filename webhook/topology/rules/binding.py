"""What to add to a Binding, so that the write that binds a pod also tells it where it runs."""

from webhook import names
from webhook.config import Config
from webhook.core.rules.scope import skips_topology
from webhook.kube.objects import Strings, annotations_fit, annotations_of, labels_of
from webhook.kube.types import Binding, Pod
from webhook.topology.rules.ownership import OwnerSpec
from webhook.topology.rules.plan import MetadataChanges, plan_topology
from webhook.topology.rules.record import Record


def plan_binding(
    binding: Binding, pod: Pod | None, facts: Strings, config: Config, owner: OwnerSpec | None = None
) -> MetadataChanges:
    """Additions only: a Binding cannot remove a key. `pod` is None when the look-up failed."""
    node = binding["target"]["name"]
    carried = annotations_of(binding)
    foreign = _foreign_facts(carried, pod, facts, config) if carried else []
    if pod is None:
        if skips_topology(binding):
            return MetadataChanges()
        # Labels could overwrite the author's. The record lets the controller take the annotations back.
        ours = {key: value for key, value in facts.items() if key not in foreign}
        record = Record(node, annotations=sorted(ours), yielded=sorted(foreign))
        additions: dict[str, str | None] = {**ours, names.TOPOLOGY_RECORD: record.dump()}
        return (
            MetadataChanges({}, additions, yielded=foreign)
            if annotations_fit(carried, additions)
            else MetadataChanges(too_large=True)
        )

    if carried:
        pod = {"metadata": {**pod["metadata"], "annotations": {**annotations_of(pod), **carried}}}
    plan = plan_topology(pod, node, facts, config, owner=owner, yield_to=foreign)
    if None in plan.labels.values() or None in plan.annotations.values():
        return _leave_removals_to_controller(plan, pod)
    if own := labels_of(binding):
        plan.labels = {key: value for key, value in plan.labels.items() if key not in own}
    return plan


def _foreign_facts(carried: Strings, pod: Pod | None, facts: Strings, config: Config) -> list[str]:
    """Some schedulers repeat the pod's own annotations on a Binding. Any other fact is another webhook's, and stays."""
    own = annotations_of(pod or {})
    return [key for key in config.facts if key in carried and carried[key] not in (facts.get(key), own.get(key))]


def _leave_removals_to_controller(plan: MetadataChanges, pod: Pod) -> MetadataChanges:
    """A copy that CREATE never saw: correct what env reads, and keep the old record for the controller."""
    facts = {key: value for key, value in plan.annotations.items() if key != names.TOPOLOGY_RECORD}
    additions: dict[str, str | None] = {key: value for key, value in facts.items() if value is not None}
    return (
        MetadataChanges(annotations=additions)
        if annotations_fit(annotations_of(pod), additions)
        else MetadataChanges(too_large=True)
    )
