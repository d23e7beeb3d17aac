"""Finding the Kubernetes objects in a parsed document, and refusing malformed ones."""

from collections.abc import Iterator
from typing import Any

from webhook.documents.elements import Document
from webhook.documents.text import FileError
from webhook.files.sources import shape
from webhook.files.sources.files import InputFile
from webhook.files.sources.resource import Origin, Resource
from webhook.kube.objects import AnyObject, FieldPath, Object, containers_of, dig
from webhook.kube.patch import Patch
from webhook.kube.workloads import is_built_in_workload, loose_containers, pod_templates
from webhook.probes.rules.command import MENTION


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
    for path, mistake in shape.mistakes(resource.data, shape.SERVICE, ()):
        return FileError(*resource.origin.locate(path), mistake)
    return None


def _checked(resource: Resource) -> Resource:
    def refuse(value: AnyObject, expected: Object, at: FieldPath) -> None:
        for path, mistake in shape.mistakes(value, expected, at):
            raise FileError(*resource.origin.locate(path), mistake)

    built_in = is_built_in_workload(resource.data)
    if built_in:
        refuse(resource.data, shape.BUILT_IN[resource.data["kind"]], ())
    elif resource.data["kind"] == "Namespace":
        refuse(resource.data, shape.METADATA, ())
    for path, template in pod_templates(resource.data):
        # In a custom resource, something may look like a pod template and follow rules of its own.
        if not built_in and MENTION.search(str(template)):
            refuse(template, shape.CUSTOM_POD, path)
        if built_in or not any(shape.mistakes(template, shape.CUSTOM_POD, path)):
            resource.templates.append((path, template))
    for path, template in loose_containers(resource.data):
        if MENTION.search(str(template["spec"])) and not any(shape.mistakes(template, shape.CUSTOM_POD, path)):
            resource.templates.append((path, template))
            resource.loose.add(path)
    has_containers = any(next(containers_of(template), None) for _, template in resource.templates)
    if built_in and not has_containers and MENTION.search(str(resource.data.get("spec"))):
        raise FileError(*resource.origin.locate(), f"{resource.title} has no containers where its kind needs them")
    return resource
