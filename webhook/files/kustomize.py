"""Probes that kustomize assembles from several files. Changing one of those files would leave two handlers."""

import itertools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from webhook.files.manifests import Resource
from webhook.files.nodes import parse
from webhook.files.text import FileError, decode, read_bytes
from webhook.policy.objects import PROBE_KINDS, dig

_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
MOST_FOLDERS = 20_000


@dataclass(frozen=True)
class _ExecPatch:
    """A patch that touches a probe's exec handler. An empty field matches anything."""

    file: Path
    kind: str
    name: str
    container: str
    probe: str

    def touches(self, resource: Resource, container: str, probe: str) -> bool:
        # A prefix or suffix may have been added on the way, and a target's name may be a pattern.
        named = resource.name in self.name or not re.fullmatch(r"[-a-z0-9]+", self.name)
        return (
            named
            and self.kind in ("", resource.data["kind"])
            and self.container in ("", container)
            and self.probe == probe
        )


class Kustomizations:
    def __init__(self) -> None:
        self._patch_files: set[Path] = set()
        self._patches_on: dict[Path, set[_ExecPatch]] = {}
        self._read = cache(_documents)
        self._search_from = cache(self._search)
        self._root_of = cache(_search_root)

    def obstacle(self, file: Path, resource: Resource, container: str, probe: str) -> str:
        file = file.resolve()
        if root := self._root_of(file.parent):
            self._search_from(root)
        if file in self._patch_files:
            return "this is a kustomize patch, and its base would add a second handler"
        patches = [patch for patch in self._patches_on.get(file, ()) if patch.touches(resource, container, probe)]
        if patches:
            patch_file = min(os.path.relpath(patch.file) for patch in patches)
            return f"the kustomize patch in {patch_file} would add its exec handler beside the new one"
        return ""

    def _search(self, root: Path) -> None:
        for folder, folders, files in itertools.islice(os.walk(root), MOST_FOLDERS):
            folders[:] = [name for name in folders if not name.startswith(".") and name != "node_modules"]
            if any(name in files for name in _NAMES):
                # A component patches what its includer holds, so each build is taken as a whole.
                resources: set[Path] = set()
                patches = set(self._walk(Path(folder), resources))
                for resource in resources:
                    self._patches_on.setdefault(resource, set()).update(patches)

    def _walk(self, folder: Path, resources: set[Path]) -> Iterator[_ExecPatch]:
        file = next((folder / name for name in _NAMES if (folder / name).is_file()), None)
        if file is None or file in resources:
            return
        resources.add(file)
        settings = dig(self._read(file), 0)
        for entry in _listed(settings, "resources", "bases", "components"):
            target = Path(os.path.realpath(folder / str(entry)))
            resources.add(target)
            yield from self._walk(target, resources)
        for entry in _listed(settings, "patches", "patchesStrategicMerge", "patchesJson6902"):
            text = entry if isinstance(entry, str) else str(dig(entry, "patch") or dig(entry, "path") or "")
            if "\n" in text or text.startswith(("{", "[")):
                source, documents = file, _parsed(text)
            else:
                source = Path(os.path.realpath(folder / text))
                documents = self._read(source)
                self._patch_files.add(source)
            for document in documents:
                aim = dig(entry, "target") or {"kind": dig(document, "kind"), "name": dig(document, "metadata", "name")}
                for container, probe in _exec_handlers(document):
                    yield _ExecPatch(source, str(dig(aim, "kind") or ""), str(dig(aim, "name") or ""), container, probe)


def _search_root(folder: Path) -> Path | None:
    """Overlays live beside their base: search the repository, or else from two folders above the base."""
    chain = [folder, *folder.parents]
    bases = [up for up in chain if any((up / name).is_file() for name in _NAMES)]
    if not bases:
        return None
    above = [up for up in bases[-1].parents[:2] if len(up.parts) > 2]
    return next((up for up in chain if (up / ".git").exists()), above[-1] if above else bases[-1])


def _listed(settings: Any, *keys: str) -> list[Any]:
    return [entry for key in keys if isinstance(entries := dig(settings, key), list) for entry in entries]


def _documents(file: Path) -> list[Any]:
    try:
        return _parsed(decode(str(file), read_bytes(file))[0])
    except FileError:
        return []  # kustomize cannot build with it either


def _parsed(text: str) -> list[Any]:
    try:
        return [document.data for document in parse("", text)]
    except FileError:
        return []


def _exec_handlers(value: Any) -> Iterator[tuple[str, str]]:
    """The container and probe kind of each exec handler in a merge patch or a JSON patch."""
    if isinstance(value, dict):
        pointer = str(value.get("path")) if "op" in value else ""
        for probe in PROBE_KINDS:
            if dig(value, probe, "exec") is not None:
                yield str(value.get("name") or ""), probe
            elif f"/{probe}/exec" in pointer:
                yield "", probe
    for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _exec_handlers(child)
