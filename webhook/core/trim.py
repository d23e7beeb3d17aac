"""What stays in memory of objects whose size a tenant chooses."""

import sys
from collections.abc import Container

import orjson

from webhook import names
from webhook.kube.objects import ANNOTATION_LIMIT, Strings, annotations_of, controller_of, labels_of
from webhook.kube.types import Namespace, Node, Pod
from webhook.probes.rules.mesh import AMBIENT_MODE, INJECTION_KEYS

LARGEST_SUMMARY = 4096
_OURS = "podwright.dev/"
_NAMESPACE_KEYS = names.RESERVED | INJECTION_KEYS | {AMBIENT_MODE, names.ZONE_ROUTING}
_ENOUGH_TO_TELL = 64  # longer than any fact or setting, so a value that is cut here equals none


def node_labels(node: Node) -> Strings:
    # Thousands of nodes share nearly all their keys and values.
    return {sys.intern(key): sys.intern(value) for key, value in labels_of(node).items()}


def namespace_settings(namespace: Namespace) -> Namespace:
    def settings(strings: Strings) -> dict[str, str]:
        return {key: value[:_ENOUGH_TO_TELL] for key, value in strings.items() if key in _NAMESPACE_KEYS}

    metadata = namespace["metadata"]
    labels, annotations = settings(labels_of(namespace)), settings(annotations_of(namespace))
    return {
        "metadata": {"name": metadata["name"], "uid": metadata["uid"], "labels": labels, "annotations": annotations}
    }


def pod_summary(pod: Pod, fact_keys: Container[str]) -> bytes | None:
    """Enough to plan the pod's topology, as JSON, which is far smaller than objects. None if that needs the whole."""
    annotations = annotations_of(pod)
    if sum(len(key) + len(value.encode()) for key, value in annotations.items()) > ANNOTATION_LIMIT // 2:
        return None  # whether ours still fit may depend on the exact size
    metadata, controller = pod["metadata"], controller_of(pod)
    summary = {
        "name": metadata["name"],
        "namespace": metadata["namespace"],
        "uid": metadata["uid"],
        "resourceVersion": metadata["resourceVersion"],
        "labels": dict(labels_of(pod)),
        "annotations": {
            key: value if key.startswith(_OURS) or key in fact_keys else value[:_ENOUGH_TO_TELL]
            for key, value in annotations.items()
        },
        "ownerReferences": [controller] if controller else [],
    }
    text = orjson.dumps({"metadata": summary})
    return bytes(memoryview(text)) if len(text) <= LARGEST_SUMMARY else None  # a copy, without orjson's spare room


def read_summary(summary: bytes) -> Pod:
    pod: Pod = orjson.loads(summary)
    return pod
