"""The operators that replace a pod because podwright changed it, and how far podwright has stepped back from each."""

import hashlib
from collections import Counter
from collections.abc import Mapping
from enum import StrEnum
from types import MappingProxyType
from typing import NamedTuple

import orjson

from webhook.kube.objects import controller_of
from webhook.kube.types import Namespace, OwnerReference, Pod
from webhook.kube.workloads import is_built_in_workload

VERSION = 1
MOST_OWNERS = 800  # they share a ConfigMap with the probe evidence

OwnerKey = tuple[str, str]  # a namespace, and a digest of the owner's UID


class StepBackStage(StrEnum):
    SPECS_LEFT_ALONE = "specs-left-alone"
    PODS_LEFT_ALONE = "pods-left-alone"  # their labels and annotations too
    RESUMED = "resumed"  # its pods are replaced without podwright's changes as well


class OwnerConflict(NamedTuple):
    stage: StepBackStage
    until: int
    pod_lifetime: int  # in seconds, when its pods were being replaced


def operator_of(pod: Pod) -> OwnerReference:
    """The pod's controller, unless that is one of Kubernetes' own, which never compare specs."""
    owner = controller_of(pod)
    return {} if not owner or is_built_in_workload(dict(owner)) else owner


def owner_key(namespace: str, owner: OwnerReference) -> OwnerKey:
    return namespace, hashlib.sha256(owner.get("uid", "").encode()).hexdigest()[:16]


class OwnerConflicts:
    """Immutable. The leader drops what has expired."""

    def __init__(self, by_owner: Mapping[OwnerKey, OwnerConflict] = MappingProxyType({})) -> None:
        self.by_owner = by_owner

    def about(self, namespace: Namespace, pod: Pod) -> StepBackStage | None:
        """None if podwright treats the pod as any other."""
        if not self.by_owner or not (owner := operator_of(pod)):
            return None
        conflict = self.by_owner.get(owner_key(namespace["metadata"]["name"], owner))
        return conflict.stage if conflict and conflict.stage is not StepBackStage.RESUMED else None

    def updated(self, changes: Mapping[OwnerKey, OwnerConflict], now: float) -> "OwnerConflicts":
        """When full, the namespace with the most owners loses the one that would expire first."""
        kept = {key: each for key, each in {**self.by_owner, **changes}.items() if each.until > now}
        while len(kept) > MOST_OWNERS:
            [(crowded, _)] = Counter(namespace for namespace, _ in kept).most_common(1)
            del kept[min((key for key in kept if key[0] == crowded), key=lambda key: kept[key].until)]
        return OwnerConflicts(kept)

    def dump(self) -> str:
        rows = [[*key, *each] for key, each in sorted(self.by_owner.items())]
        return orjson.dumps({"version": VERSION, "owners": rows}).decode()


NO_CONFLICTS = OwnerConflicts()


def load_conflicts(text: str) -> OwnerConflicts:
    """Damage costs little: three more replacements bring a conflict back."""
    try:
        return OwnerConflicts(
            {
                (namespace, owner): OwnerConflict(StepBackStage(stage), int(until), int(lifetime))
                for namespace, owner, stage, until, lifetime in orjson.loads(text)["owners"]
            }
        )
    except (ValueError, TypeError, KeyError):
        return NO_CONFLICTS
