"""The ConfigMaps, Services and CustomResourceDefinitions among the files, on which a probe's fate may depend.

Most runs need none of them, so they are read at the first question.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from typing import Any

from webhook.documents.elements import parse
from webhook.documents.text import FileError
from webhook.files.sources.files import InputFile
from webhook.files.sources.objects import resources_in, service_error
from webhook.files.sources.problems import obstacle
from webhook.files.sources.resource import Change, Resource
from webhook.kube.objects import FieldPath, Object, Strings, as_list, dig
from webhook.kube.workloads import is_built_in_workload
from webhook.reports.problem import Problem

_KIND = "CustomResourceDefinition"
_NAMES_THE_KIND = re.compile(_KIND.lower().encode())
_LINE_OF_ACTIONS = re.compile(r"^[ \t]*\{\{.*\}\}[ \t\r]*$", re.MULTILINE)
_ACTION = re.compile(r"\{\{.*?\}\}")
_CONFIG_MAP = re.compile(rb"kind[\"']?\s*:\s*[\"']?configmap|configmapgenerator")
_SERVICE = re.compile(rb"kind[\"']?\s*:\s*[\"']?service\b")


class FileSurroundings:
    """Namespaces are not told apart, since files often leave them open."""

    def __init__(self, files: list[InputFile], collected: list[Resource]) -> None:
        self._files, self._collected = files, collected
        self._defining = cache(self._find_definitions)
        self._resources_of = cache(_resources_of)

    def config_maps(self, name: str) -> list[Strings]:
        """Several overlays may each have one of that name."""
        return self._config_maps.get(name, [])

    def services(self, labels: Strings) -> list[Object]:
        candidates = (each for label in labels.items() for each in self._services.get(label, ()))
        return [each for each in candidates if each["spec"]["selector"].items() <= labels.items()]

    @cached_property
    def _config_maps(self) -> dict[str, list[Strings]]:
        found: dict[str, list[Strings]] = defaultdict(list)
        for data in (each.data for each in self._collected), (each.data for _, each in self._read(_CONFIG_MAP)):
            for obj in data:
                if dig(obj, "kind") == "ConfigMap" and isinstance(values := dig(obj, "data"), dict):
                    found[str(dig(obj, "metadata", "name"))].append({str(k): str(v) for k, v in values.items()})
                for generator in as_list(dig(obj, "configMapGenerator")):
                    pairs = (str(each).partition("=") for each in as_list(dig(generator, "literals")))
                    found[str(dig(generator, "name"))].append({key: value.strip("\"'") for key, _, value in pairs})
        return found

    @cached_property
    def _services(self) -> dict[tuple[str, str], list[Object]]:
        """By one label of their selector."""
        resources, found = list(self._collected), defaultdict(list)
        for file, document in self._read(_SERVICE):
            with suppress(FileError):
                resources += resources_in(file, document)
        for each in resources:
            if each.is_service and not service_error(each) and (selector := dig(each.data, "spec", "selector")):
                found[next(iter(selector.items()))].append(each.data)
        return found

    def _read(self, pattern: re.Pattern[bytes]) -> Iterator[tuple[InputFile, Any]]:
        parsed = {each.origin.file for each in self._collected if each.data["kind"] != "Kustomization"}
        for file in self._files:
            with suppress(FileError):
                if file not in parsed and file.holds(pattern):
                    yield from ((file, document) for document in parse(file.name, file.text))

    def schema_obstacle(self, change: Change) -> Problem | None:
        """A custom resource's definition may not let it hold a native probe."""
        obj = change.resource.data
        if is_built_in_workload(obj):
            return None
        group, _, version = str(obj.get("apiVersion")).rpartition("/")
        for definition in self._defining(group, obj["kind"]):
            for schema in _schemas(definition.data, version):
                if field := _missing_field(_schema_at(schema, change.path), change):
                    file = definition.origin.locate().file
                    cause = (
                        f"its CRD in {file} has no `{field}` in this probe, so the API server would refuse or drop it"
                    )
                    return obstacle("crd", cause, "move to a CRD and an operator that have it, then migrate again")
        return None

    def _find_definitions(self, group: str, kind: str) -> list[Resource]:
        found = list(self._collected)
        for file in self._files:
            with suppress(FileError):
                if file.holds(_NAMES_THE_KIND) and kind in file.text and group in file.text:
                    found += self._resources_of(file)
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
