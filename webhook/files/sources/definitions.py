"""Whether the CustomResourceDefinitions among the inputs let a custom resource hold a native probe."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from webhook.documents.elements import parse
from webhook.documents.text import FileError
from webhook.files.sources.files import InputFile
from webhook.files.sources.objects import resources_in
from webhook.files.sources.resource import Change, Resource
from webhook.kube.objects import FieldPath, Object, dig
from webhook.kube.workloads import is_built_in_workload

_KIND = "CustomResourceDefinition"
_NAMES_THE_KIND = re.compile(_KIND.lower().encode())
_LINE_OF_ACTIONS = re.compile(r"^[ \t]*\{\{.*\}\}[ \t\r]*$", re.MULTILINE)
_ACTION = re.compile(r"\{\{.*?\}\}")


class Definitions:
    """Definitions are large, so they are read only once a custom resource is about to change."""

    def __init__(self, collected: Callable[[], Iterable[Resource]]) -> None:
        self.files: list[InputFile] = []
        self._collected = collected
        self._defining = cache(self._find)
        self._read = cache(_resources_of)

    def obstacle(self, change: Change) -> str:
        obj = change.resource.data
        if is_built_in_workload(obj):
            return ""
        group, _, version = str(obj.get("apiVersion")).rpartition("/")
        for definition in self._defining(group, obj["kind"]):
            for schema in _schemas(definition.data, version):
                if field := _missing_field(_schema_at(schema, change.path), change):
                    return (
                        f"its CRD in {definition.origin.locate().file} has no `{field}` in this probe, so the API "
                        "server would refuse or drop it; move to a CRD and an operator that have it, then migrate again"
                    )
        return ""

    def _find(self, group: str, kind: str) -> list[Resource]:
        found = list(self._collected())
        for file in self.files:
            with suppress(FileError):
                if file.holds(_NAMES_THE_KIND) and kind in file.text and group in file.text:
                    found += self._read(file)
        return [
            each
            for each in found
            if each.data["kind"] == _KIND
            if (dig(each.data, "spec", "group"), dig(each.data, "spec", "names", "kind")) == (group, kind)
        ]


def _resources_of(file: InputFile) -> list[Resource]:
    try:
        documents = parse(file.name, file.text)
    except FileError:  # charts often wrap a definition in a condition, and template its labels
        documents = parse(file.name, _ACTION.sub("x", _LINE_OF_ACTIONS.sub("", file.text)))
    return [resource for document in documents for resource in resources_in(file, document)]


def _schemas(definition: Object, version: str) -> Iterator[Any]:
    """An object is pruned by the version that it is sent in, and by the one that it is stored in."""
    yield dig(definition, "spec", "validation", "openAPIV3Schema")  # in v1beta1
    versions = dig(definition, "spec", "versions")
    converted = dig(definition, "spec", "conversion", "strategy") == "Webhook"
    for each in versions if isinstance(versions, list) else ():
        if dig(each, "name") == version or (dig(each, "storage") and not converted):
            yield dig(each, "schema", "openAPIV3Schema")


def _schema_at(schema: Any, path: FieldPath) -> Any:
    for step in path:
        if isinstance(step, int):
            schema = dig(schema, "items")
        else:
            schema = dig(schema, "properties", step) or dig(schema, "additionalProperties")
    return schema


def _missing_field(probe: Any, change: Change) -> str:
    """A schema that spells out no handler leaves them all open."""
    if dig(probe, "properties", "exec") is None:
        return ""
    if (native := dig(probe, "properties", "grpc")) is None:
        return "grpc"
    known = dig(native, "properties")
    return next((f"grpc.{field}" for field in change.handler if isinstance(known, dict) and field not in known), "")
