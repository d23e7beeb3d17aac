"""Checking the fields that the rules read. The API server does this for live objects.

Other fields stay unchecked, since a file may hold a variable there that is substituted on its way to the cluster.
"""

from collections.abc import Iterator
from typing import Any

from webhook.kube.objects import PROBE_KINDS, FieldPath
from webhook.kube.workloads import WORKLOAD_KINDS

_ANY_KEY = "*"
_STRINGS = {_ANY_KEY: str}
_NOTHING_ELSE = object()
_REQUIRED = object()  # as a key: the fields that the mapping must have
_EXEC = {"exec": {"command": [str], _ANY_KEY: _NOTHING_ELSE}}  # an edit would drop whatever else is there
_PROBE = _EXEC | {"grpc": {}, "timeoutSeconds": int, "periodSeconds": int}
_ENV_ENTRY = {
    _REQUIRED: ["name"],
    "name": str,
    "value": str,
    "valueFrom": {"fieldRef": {"fieldPath": str}, _ANY_KEY: {}},
}
_CONTAINER: dict[Any, Any] = {
    "name": str,
    "image": str,
    "command": [str],
    "args": [str],
    "env": [_ENV_ENTRY],
    "envFrom": [{}],
    "volumeMounts": [{"name": str}],
    "ports": [{"containerPort": int, "protocol": str}],
    "restartPolicy": str,
    "securityContext": {"capabilities": {"add": [str]}},
    "lifecycle": {"postStart": _EXEC, "preStop": _EXEC},
    **dict.fromkeys(PROBE_KINDS, _PROBE),
}
_NODE_TERM = {key: [{"values": [str]}] for key in ("matchExpressions", "matchFields")}
_NODE_AFFINITY = {
    "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [_NODE_TERM]},
    "preferredDuringSchedulingIgnoredDuringExecution": [{"preference": _NODE_TERM}],
}
_METADATA: dict[Any, Any] = {
    "name": str,
    "generateName": str,
    "namespace": str,
    "labels": _STRINGS,
    "annotations": _STRINGS,
    "ownerReferences": [{"apiVersion": str, "kind": str, "name": str, "uid": str, "controller": bool}],
}
METADATA = {"metadata": _METADATA}


def _pod(container: dict[Any, Any]) -> dict[str, Any]:
    return METADATA | {
        "spec": {
            "containers": [container],
            "initContainers": [container],
            "hostNetwork": bool,
            "nodeName": str,
            "nodeSelector": {},
            "tolerations": [{}],
            "affinity": {"nodeAffinity": _NODE_AFFINITY},
            "volumes": [{"name": str}],
        }
    }


def _nested(path: FieldPath, shape: Any) -> Any:
    return {path[0]: _nested(path[1:], shape)} if path else shape


_POD = _pod(_CONTAINER | {_REQUIRED: ["name"]})
BUILT_IN = {each.kind: METADATA | _nested(each.template_path, _POD) for each in WORKLOAD_KINDS}
CUSTOM_POD = _pod(_CONTAINER)  # an operator may name the containers itself, as Knative does
SERVICE = {
    _REQUIRED: ["metadata"],
    "metadata": _METADATA | {_REQUIRED: ["name"]},
    "spec": {"type": str, "clusterIP": str, "selector": _STRINGS, "ports": [{_REQUIRED: ["port"]}]},
}
_NAMES = {str: "a string", int: "a whole number", bool: "true or false", list: "a list", dict: "a mapping"}


def mistakes(value: Any, shape: Any, path: FieldPath) -> Iterator[tuple[FieldPath, str]]:
    wanted: Any = shape if isinstance(shape, type) else type(shape)
    if type(value) != wanted:  # noqa: E721 - a bool must not pass for a number
        yield path, f"{_field_at(path)} must be {_NAMES[wanted]}{_hint(value, wanted)}"
    elif wanted is list:
        for index, item in enumerate(value):
            yield from mistakes(item, shape[0], (*path, index))
    elif wanted is dict:
        for key in shape.get(_REQUIRED, ()):
            if value.get(key) in (None, "") and "$patch" not in value:  # that is an order to kustomize, not an item
                yield path, f"{_field_at(path)} has no {key}"
        for key, item in value.items():
            inner = shape.get(key, shape.get(_ANY_KEY))
            if inner is _NOTHING_ELSE:
                yield (*path, key), f"{key} does not belong under {path[-1]}; check its indentation"
            elif inner is not None and item is not None:
                yield from mistakes(item, inner, (*path, key))


def _field_at(path: FieldPath) -> str:
    match path:
        case (*_, field, int()):
            return f"an item of {field}"
        case (*_, field):
            return str(field)
    return "the object"


def _hint(value: Any, wanted: type) -> str:
    if wanted is str and isinstance(value, int | float):
        return ", so put it in quotes"
    if isinstance(value, str) and "$" in value:
        return "; substitute the variables first"
    return ""
