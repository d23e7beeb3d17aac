"""Reading Kubernetes objects. They stay dicts, so that unknown fields survive."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from decimal import Decimal
from types import MappingProxyType
from typing import Any, Literal

from webhook.kube.types import Container, KubeObject, Node, OwnerReference, Pod, ProbeKind

Object = dict[str, Any]  # JSON with no type of its own: patches, output, files that are not checked yet
AnyObject = KubeObject | Object
FieldPath = tuple[str | int, ...]
Strings = Mapping[str, str]

EMPTY: Mapping[str, Any] = MappingProxyType({})
ANNOTATION_LIMIT = 256 * 1024
_CONTAINER_FIELDS: tuple[Literal["initContainers", "containers"], ...] = ("initContainers", "containers")
PROBE_KINDS: tuple[ProbeKind, ...] = ("startupProbe", "readinessProbe", "livenessProbe")

# On EndpointSlices.
SERVICE_NAME = "kubernetes.io/service-name"
MANAGED_BY = "endpointslice.kubernetes.io/managed-by"
HEADLESS = "service.kubernetes.io/headless"
KUBERNETES_CONTROLLER = "endpointslice-controller.k8s.io"

_UNITS = {"ns": "1e-9", "us": "1e-6", "\u00b5s": "1e-6", "\u03bcs": "1e-6", "ms": "1e-3", "s": 1, "m": 60, "h": 3600}
_DURATION_PART = rf"([0-9]{{1,18}}(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_UNITS)})"
_LONGEST_DURATION = 2**63 // 10**9


def dig(value: Any, *path: str | int) -> Any:
    """The value at the path, or None where the path leads nowhere."""
    for step in path:
        try:
            value = value[step]
        except (KeyError, IndexError, TypeError):
            return None
    return value


def as_list(value: object) -> list[Any]:
    """For a field that a file may leave out, or fill with anything."""
    return value if isinstance(value, list) else []


def labels_of(obj: AnyObject) -> Strings:
    return (obj.get("metadata") or {}).get("labels") or EMPTY


def annotations_of(obj: AnyObject) -> Strings:
    return (obj.get("metadata") or {}).get("annotations") or EMPTY


def controller_of(obj: AnyObject) -> OwnerReference:
    """The owner reference of the object's controller. Empty for a bare object."""
    owners: list[OwnerReference] = (obj.get("metadata") or {}).get("ownerReferences") or []
    for owner in owners:
        if owner.get("controller"):
            return owner
    return {}


def containers_of(pod: Pod) -> Iterator[tuple[FieldPath, Container]]:
    spec = pod.get("spec") or {}
    for field in _CONTAINER_FIELDS:
        for index, container in enumerate(spec.get(field) or ()):
            yield ("spec", field, index), container


def long_running_containers(pod: Pod) -> list[tuple[FieldPath, Container]]:
    """Containers and sidecars: the ones that may have probes."""
    return [
        (path, container)
        for path, container in containers_of(pod)
        if "containers" in path or container.get("restartPolicy") == "Always"
    ]


def is_finished(pod: Pod) -> bool:
    return dig(pod, "status", "phase") in ("Succeeded", "Failed")


def is_ready(obj: Pod | Node) -> bool:
    conditions = dig(obj, "status", "conditions") or ()
    return any(condition["type"] == "Ready" and condition["status"] == "True" for condition in conditions)


def is_managed_by_kubernetes(endpoint_slice: AnyObject) -> bool:
    return labels_of(endpoint_slice).get(MANAGED_BY) == KUBERNETES_CONTROLLER


def parse_duration(text: str) -> Decimal | None:
    """The seconds in a duration as Go writes it, such as 1m30s. None if Go would refuse it."""
    if text == "0":
        return Decimal(0)
    total = sum((Decimal(number) * Decimal(str(_UNITS[unit])) for number, unit in re.findall(_DURATION_PART, text)))
    if not re.fullmatch(rf"[-+]?(?:{_DURATION_PART})+", text) or total > _LONGEST_DURATION:
        return None
    return Decimal(-total if text[0] == "-" else total)


def created_at(obj: AnyObject) -> float:
    return seconds(obj["metadata"]["creationTimestamp"])


def seconds(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()


def annotations_fit(current: Strings, changes: Mapping[str, str | None]) -> bool:
    """Whether the annotations stay within the API server's limit after the changes. None removes a key."""
    kept = [key + value for key, value in {**current, **changes}.items() if value is not None]
    return len("".join(kept).encode()) <= ANNOTATION_LIMIT
