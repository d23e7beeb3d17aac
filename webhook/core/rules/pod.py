"""What admission does to a new pod."""

import re
from dataclasses import dataclass

import orjson

from webhook import names
from webhook.config import Config
from webhook.core.rules.namespace import NamespaceView
from webhook.core.rules.parts import NOTHING, Part
from webhook.core.rules.reapply import affinity_record, apply_would_drop_env
from webhook.core.rules.scope import requires_topology, skips_topology
from webhook.kube.objects import PROBE_KINDS, Strings, annotations_fit, annotations_of, containers_of, dig
from webhook.kube.patch import Patch
from webhook.kube.types import Binding, Container, Pod
from webhook.probes.rules.reasons import Objection, Reason
from webhook.probes.rules.rewrite import ProbeChanges, rewrite_probes
from webhook.probes.rules.variables import expand
from webhook.topology.rules.ownership import OwnerSpec
from webhook.topology.rules.plan import MetadataChanges, plan_topology
from webhook.topology.rules.steering import NODE_AFFINITY, steer

_REFUSED = Objection(Reason.REFUSED, "its controller's pods were refused with the native probe")
_VARIABLE = re.compile(r"\$\$\(|\$\{\w+:?[-=]|\$[({]?(\w+)")  # not one that is escaped, or has a default
_ANNOTATION_FIELD = re.compile(r"metadata\.annotations\['([^']*)'\]")


@dataclass(slots=True)
class Admission:
    patch: Patch[Pod]
    topology: MetadataChanges
    probes: ProbeChanges


def admit_pod(
    pod: Pod,
    view: NamespaceView,
    facts: Strings | None = None,
    owner: OwnerSpec | None = None,
    without: Part = NOTHING,
) -> Admission:
    """`facts` are those of `spec.nodeName`, if the pod has one and the node is known."""
    patch, plan = Patch(pod), MetadataChanges()
    if Part.TOPOLOGY not in without:
        node = (pod.get("spec") or {}).get("nodeName") or ""
        plan = plan_topology(pod, node, facts, view.config, owner=owner, namespace=view.namespace)
        apply_plan(patch, plan)
        if not skips_topology(pod, view.namespace):
            _inject_env(patch, pod, view.config)
            if apply_would_drop_env(pod):
                patch.update_metadata("labels", {names.MEND_ENV: "true"})
            if Part.STEERING not in without and requires_topology(view.namespace):
                _add_affinity(patch, pod, view)
    probes = rewrite_probes(patch, view, owner, _REFUSED if Part.PROBES in without else None)
    return Admission(patch, plan, probes)


def apply_plan(patch: Patch[Pod] | Patch[Binding], plan: MetadataChanges) -> None:
    patch.update_metadata("annotations", plan.annotations)
    patch.update_metadata("labels", plan.labels)


def _inject_env(patch: Patch[Pod], pod: Pod, config: Config) -> None:
    for path, container in containers_of(pod):
        defined = {entry.get("name") for entry in container.get("env") or ()}
        if missing := [entry for entry in config.env if entry["name"] not in defined]:
            patch.prepend(path, "env", missing)  # first, so that later entries can say $(K8S_NODE_ZONE)


def _add_affinity(patch: Patch[Pod], pod: Pod, view: NamespaceView) -> None:
    changes = steer(pod, view.config, view.deprecated_labels)
    for field, value in changes.items():
        patch.set_deep((*NODE_AFFINITY, field), value)
    record = {names.AFFINITY_RECORD: affinity_record(pod, changes)}
    if record[names.AFFINITY_RECORD] and annotations_fit(annotations_of(patch.result), record):
        patch.update_metadata("annotations", record)
        patch.update_metadata("labels", {names.MEND_ENV: "true"})


def annotation_variables(container: Container) -> dict[str, str]:
    """The container's variables that read an annotation of the pod, each with that annotation's key."""
    return {
        entry["name"]: match[1]
        for entry in container.get("env") or ()
        if (match := _ANNOTATION_FIELD.fullmatch(dig(entry, "valueFrom", "fieldRef", "fieldPath") or ""))
    }


def visible_env(pod: Pod, container: Container) -> dict[str, str]:
    """The values that the kubelet would give those variables."""
    return {name: annotations_of(pod).get(key, "") for name, key in annotation_variables(container).items()}


def variables_used(container: Container, config: Config) -> list[str]:
    """The injected variables that the container's spec refers to."""
    own = [entry for entry in container.get("env") or () if entry not in config.env]
    ours = {entry["name"] for entry in config.env} - {entry.get("name") for entry in own}
    text = orjson.dumps([own, *map(container.get, ("command", "args", "lifecycle", "volumeMounts", *PROBE_KINDS))])
    return sorted(ours.intersection(_VARIABLE.findall(text.decode())))


def variables_used_by(pod: Pod, config: Config) -> list[str]:
    return sorted({name for _, container in containers_of(pod) for name in variables_used(container, config)})


def needs_facts(pod: Pod, view: NamespaceView) -> bool:
    """Whether it would start with a wrong value without them: its spec reads one, or its namespace says so."""
    if requires_topology(view.namespace):
        return True
    spec = orjson.dumps(pod["spec"])
    if b"$" not in spec and b"metadata.annotations" not in spec:  # true of most pods, and far quicker to see
        return False
    if variables_used_by(pod, view.config):
        return True
    own_env = [each for _, container in containers_of(pod) for each in container.get("env") or ()]
    readers = [[each for each in own_env if each not in view.config.env], pod["spec"].get("volumes")]
    return any(key in view.config.facts for key in _ANNOTATION_FIELD.findall(orjson.dumps(readers).decode()))


def resolved_references(pod: Pod, container: Container) -> list[str]:
    """The author's env entries and arguments that depend on a fact, as the kubelet would expand them."""
    facts, resolved = visible_env(pod, container), []
    with_facts: dict[str, str] = {}
    without: dict[str, str] = {}
    for entry in container.get("env") or ():
        name, text = entry.get("name", ""), entry.get("value") or ""
        if name in facts:
            with_facts[name] = facts[name]
        elif not entry.get("valueFrom"):
            with_facts[name], without[name] = expand(text, with_facts)[:1024], expand(text, without)[:1024]
            if with_facts[name] != without[name]:
                resolved.append(f"{name}={with_facts[name]}")
    words = [*(container.get("command") or ()), *(container.get("args") or ())]
    return resolved + [expand(word, with_facts) for word in words if expand(word, with_facts) != expand(word, without)]
