"""Who has opted in, and to what."""

from fnmatch import fnmatchcase
from typing import cast

from webhook import names
from webhook.config import Config, ProbeMode
from webhook.kube.objects import AnyObject, annotations_of, controller_of, dig, labels_of
from webhook.kube.types import Binding, Namespace, Pod

_SYSTEM_NAMESPACES = ("kube-system", "kube-node-lease")
_MODES = ("keep", "verified", "declared")


def is_excluded(namespace: Namespace, config: Config) -> bool:
    """Whether the config keeps the namespace out of scope, whatever its labels say."""
    patterns = config.exclude_namespaces
    return bool(patterns) and any(fnmatchcase(namespace["metadata"]["name"], pattern) for pattern in patterns)


def is_reserved(namespace: Namespace, config: Config, own_namespace: str) -> bool:
    """Whether podwright itself keeps the namespace out of scope, whatever its labels say."""
    name = namespace["metadata"]["name"]
    return name == own_namespace or (config.namespaces == "all" and name in _SYSTEM_NAMESPACES)


def namespace_in_scope(namespace: Namespace, config: Config, own_namespace: str) -> bool:
    if is_reserved(namespace, config, own_namespace) or is_excluded(namespace, config):
        return False
    enabled = labels_of(namespace).get(names.ENABLED)
    return enabled != "false" if config.namespaces == "all" else enabled == "true"


def routing_in_scope(namespace: Namespace, config: Config, own_namespace: str) -> bool:
    """Zone routing touches no pod, so its own label is the whole opt-in."""
    is_barred = is_reserved(namespace, config, own_namespace) or is_excluded(namespace, config)
    return not is_barred and labels_of(namespace).get(names.ENABLED) != "false"


def is_mirror(pod: Pod) -> bool:
    return "kubernetes.io/config.mirror" in annotations_of(pod)


def skips_owner(pod: Pod, config: Config) -> bool:
    """Whether the config leaves the pods of this pod's controller alone."""
    if not config.skip_owners or not (owner := controller_of(pod)):
        return False
    kind, group = owner.get("kind", ""), (owner.get("apiVersion") or "").rpartition("/")[0]
    return kind in config.skip_owners or f"{kind}.{group}" in config.skip_owners


def skips_topology(pod: Pod | Binding, namespace: Namespace | None = None) -> bool:
    return names.TOPOLOGY in annotations_of(pod) or (namespace is not None and namespace_skips_topology(namespace))


def namespace_skips_topology(namespace: Namespace) -> bool:
    return labels_of(namespace).get(names.TOPOLOGY) == "skip"


def requires_topology(namespace: Namespace) -> bool:
    return labels_of(namespace).get(names.TOPOLOGY) == "require"


def probe_mode(namespace: Namespace, config: Config) -> ProbeMode:
    mode = labels_of(namespace).get(names.PROBES, config.probes.mode)
    return cast(ProbeMode, mode) if mode in _MODES else "keep"


def opt_in_labels(namespace: Namespace, config: Config) -> list[str]:
    """The labels to advise. `declared` can stall a rollout, so no advice leads there unless the namespace names it."""
    falls_to_declared = names.PROBES not in labels_of(namespace) and config.probes.mode == "declared"
    return [f"{names.ENABLED}=true", *([f"{names.PROBES}=verified"] if falls_to_declared else [])]


def with_label(namespace: Namespace, key: str, value: str) -> Namespace:
    return {"metadata": {**namespace["metadata"], "labels": {**labels_of(namespace), key: value}}}


def requiring_proof(namespace: Namespace) -> Namespace:
    """The namespace as if its mode were `verified`."""
    return with_label(namespace, names.PROBES, "verified")


def setting_warnings(pod: Pod, namespace: Namespace) -> list[str]:
    """Warnings about misspelt values, each of which counts as the cautious one."""
    annotations = annotations_of(pod)
    warnings = []
    if annotations.get(names.TOPOLOGY, "skip") != "skip":
        warnings.append(f"annotation {names.TOPOLOGY} must be skip; its value is treated as skip")
    if annotations.get(names.PROBES, "keep") not in ("keep", "migrate"):
        warnings.append(f"annotation {names.PROBES} must be keep or migrate; its value is treated as keep")
    if labels_of(namespace).get(names.PROBES, "keep") not in _MODES:
        warnings.append(f"namespace label {names.PROBES} must be keep, verified or declared; it is treated as keep")
    if labels_of(namespace).get(names.TOPOLOGY, "skip") not in ("skip", "require"):
        warnings.append(f"namespace label {names.TOPOLOGY} must be require or skip; it is ignored")
    if annotations.get(names.SCALE_DOWN, "balanced") != "balanced":
        warnings.append(f"annotation {names.SCALE_DOWN} must be balanced; it is ignored")
    return warnings


def replaced_annotations(pod: Pod, namespace: Namespace, config: Config) -> list[str]:
    annotations = annotations_of(pod)
    if names.TOPOLOGY_RECORD in annotations or skips_topology(pod, namespace):  # a copy's are ours
        return []
    return [f"annotation {key} is replaced by the node's value" for key in config.facts if key in annotations]


def misplaced_settings(workload: AnyObject) -> list[str]:
    """Pods do not inherit a workload's own annotations, so an opt-out there does nothing."""
    return [
        f"annotation {key} has no effect here; put it on the pod template"
        for key in (names.TOPOLOGY, names.PROBES, names.SCALE_DOWN)
        if workload.get("kind") != "Pod" and dig(workload, "metadata", "annotations", key) is not None
    ]
