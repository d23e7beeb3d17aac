"""The ConfigMaps and Services among the files. Most runs need neither, so they are read at the first question."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from webhook.documents.elements import parse
from webhook.documents.text import FileError
from webhook.files.sources.files import InputFile
from webhook.files.sources.objects import resources_in, service_error
from webhook.files.sources.resource import Resource
from webhook.kube.objects import Object, Strings, as_list, dig

_CONFIG_MAP = re.compile(rb"kind[\"']?\s*:\s*[\"']?configmap|configmapgenerator")
_SERVICE = re.compile(rb"kind[\"']?\s*:\s*[\"']?service\b")


class FileSurroundings:
    """Namespaces are not told apart, since files often leave them open."""

    def __init__(self, files: list[InputFile], collected: Callable[[], Iterable[Resource]]) -> None:
        self._files, self._collected = files, collected

    def config_maps(self, name: str) -> list[Strings]:
        """Several overlays may each have one of that name."""
        return self._config_maps.get(name, [])

    def services(self, labels: Strings) -> list[Object]:
        candidates = (each for label in labels.items() for each in self._services.get(label, ()))
        return [each for each in candidates if each["spec"]["selector"].items() <= labels.items()]

    @cached_property
    def _config_maps(self) -> dict[str, list[Strings]]:
        found: dict[str, list[Strings]] = defaultdict(list)
        for data in (each.data for each in self._collected()), (each.data for _, each in self._read(_CONFIG_MAP)):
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
        resources, found = list(self._collected()), defaultdict(list)
        for file, document in self._read(_SERVICE):
            with suppress(FileError):
                resources += resources_in(file, document)
        for each in resources:
            if each.is_service and not service_error(each) and (selector := dig(each.data, "spec", "selector")):
                found[next(iter(selector.items()))].append(each.data)
        return found

    def _read(self, pattern: re.Pattern[bytes]) -> Iterator[tuple[InputFile, Any]]:
        parsed = {each.origin.file for each in self._collected() if each.data["kind"] != "Kustomization"}
        for file in self._files:
            with suppress(FileError):
                if file not in parsed and file.holds(pattern):
                    yield from ((file, document) for document in parse(file.name, file.text))
