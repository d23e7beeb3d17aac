"""Finding the Kubernetes objects in a parsed document, and refusing malformed ones, as the API server would.

Only the fields that the rules read are checked. Elsewhere a file may hold a variable that is substituted later.
"""

from collections.abc import Iterator
from typing import Any

from webhook.documents.elements import Document
from webhook.documents.text import FileError
from webhook.files.sources.files import InputFile
from webhook.files.sources.resource import Origin, Resource
from webhook.kube.objects import PROBE_KINDS, AnyObject, FieldPath, Object, containers_of, dig
from webhook.kube.patch import Patch
from webhook.kube.workloads import WORKLOAD_KINDS, is_built_in_workload, loose_containers, pod_templates
from webhook.probes.rules.command import MENTION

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
_BUILT_IN = {each.kind: METADATA | _nested(each.template_path, _POD) for each in WORKLOAD_KINDS}
_CUSTOM_POD = _pod(_CONTAINER)  # an operator may name the containers itself, as Knative does
_SERVICE = {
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


def resources_in(file: InputFile, document: Document) -> list[Resource]:
    _refuse_merged_objects(file.name, document)
    return [
        _checked(Resource(_with_empty_strings(obj), Origin(file, document, path)))
        for path, obj in _objects(document.data, ())
    ]


def _with_empty_strings(obj: Object) -> Object:
    """As the API server reads a label without a value. The document stays as it is, to compare edits with."""
    patch = Patch(obj)
    holders = [(), *(path for path, _ in pod_templates(obj))]
    maps = [(*holder, "metadata", field) for holder in holders for field in ("labels", "annotations")]
    for path in *maps, *([("spec", "selector")] if obj["kind"] == "Service" else []):
        strings = dig(obj, *path)
        for key, value in strings.items() if isinstance(strings, dict) else ():
            if value is None:
                patch.set(path, key, "")
    return patch.result


def _refuse_merged_objects(name: str, document: Document) -> None:
    """Duplicate keys are legal, but here the last one winning would drop a whole object."""
    kind_lines = [key.line for key, _ in document.root.entries if key.value == "kind"]
    identities = [value.value for key, value in document.root.entries if key.value in ("kind", "metadata")]
    if len(kind_lines) > 1 and len(set(map(repr, identities))) > 2:
        raise FileError(name, kind_lines[1], "a second object starts within the document; is a --- missing?")


def _objects(value: Any, path: FieldPath, implied: Object | None = None) -> Iterator[tuple[FieldPath, Object]]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _objects(item, (*path, index), implied)
    elif isinstance(value, dict):
        obj = value if "kind" in value or not implied else implied | value
        kind = obj.get("kind")
        if isinstance(kind, str) and kind.endswith("List") and isinstance(obj.get("items"), list):
            # The items of a PodList from the API carry no kind.
            item_type = {"apiVersion": obj.get("apiVersion"), "kind": kind.removesuffix("List")}
            yield from _objects(obj["items"], (*path, "items"), item_type)
        elif kind and isinstance(kind, str):
            yield path, obj


def service_error(resource: Resource) -> FileError | None:
    """Only what reads a Service asks, so that a malformed one does not stop the work on probes."""
    for path, mistake in mistakes(resource.data, _SERVICE, ()):
        return FileError(*resource.origin.locate(path), mistake)
    return None


def _checked(resource: Resource) -> Resource:
    def refuse(value: AnyObject, expected: Object, at: FieldPath) -> None:
        for path, mistake in mistakes(value, expected, at):
            raise FileError(*resource.origin.locate(path), mistake)

    built_in = is_built_in_workload(resource.data)
    if built_in:
        refuse(resource.data, _BUILT_IN[resource.data["kind"]], ())
    elif resource.data["kind"] == "Namespace":
        refuse(resource.data, METADATA, ())
    for path, template in pod_templates(resource.data):
        # In a custom resource, something may look like a pod template and follow rules of its own.
        if not built_in and MENTION.search(str(template)):
            refuse(template, _CUSTOM_POD, path)
        if built_in or not any(mistakes(template, _CUSTOM_POD, path)):
            resource.templates.append((path, template))
    for path, template in loose_containers(resource.data):
        if MENTION.search(str(template["spec"])) and not any(mistakes(template, _CUSTOM_POD, path)):
            resource.templates.append((path, template))
            resource.loose.add(path)
    has_containers = any(next(containers_of(template), None) for _, template in resource.templates)
    if built_in and not has_containers and MENTION.search(str(resource.data.get("spec"))):
        raise FileError(*resource.origin.locate(), f"{resource.title} has no containers where its kind needs them")
    return resource
