"""Probes that kustomize assembles from several files, so that no one file can be changed safely."""

import itertools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from webhook.files.manifests import KUSTOMIZATIONS, Resource
from webhook.files.nodes import parse
from webhook.files.text import FileError, decode, read_bytes
from webhook.policy.objects import PROBE_KINDS, dig
from webhook.policy.probes.verdict import OTHER_HANDLERS, Verdict

MOST_FOLDERS = 20_000
_NEVER_SEARCHED = (".git", ".venv", ".terraform", "node_modules")
_ENV, _NETWORK = "env", "network"
_NETWORK_SETTING = re.compile(r"hostNetwork|/(?:connect-|sidecar-)?inject|podwright\.dev(?:/|~1)probes|~1inject")


@dataclass(frozen=True)
class _Touch:
    """Something that a patch changes. An empty kind, name or container matches any."""

    file: Path
    kind: str
    name: str
    container: str
    what: str  # a probe kind, _ENV or _NETWORK

    def affects(self, resource: Resource, verdict: Verdict) -> bool:
        # A prefix or suffix may have been added on the way, and a target's name may be a pattern.
        named = resource.name in self.name or not re.fullmatch(r"[-a-z0-9]+", self.name)
        relevant = self.what in (verdict.kind, _NETWORK) or (self.what == _ENV and verdict.uses_variables)
        return named and relevant and self.kind in ("", resource.data["kind"]) and self.container in ("", verdict.name)


class Kustomizations:
    def __init__(self) -> None:
        self._patch_files: set[Path] = set()
        self._touches: dict[Path, set[_Touch]] = {}
        self._read = cache(_documents)
        self._search_from = cache(self._search)
        self._root_of = cache(_search_root)

    def obstacle(self, file: Path, resource: Resource, verdict: Verdict) -> str:
        file = file.resolve()
        if root := self._root_of(file.parent):
            self._search_from(root)
        if file in self._patch_files:
            return "this is a kustomize patch; change it and its base together, by hand"
        touches = [touch for touch in self._touches.get(file, ()) if touch.affects(resource, verdict)]
        if not touches:
            return ""
        touch = min(touches, key=repr)
        what = {_ENV: "the env that it reads", _NETWORK: "the pod's network or opt-out"}.get(touch.what, "its handler")
        return f"kustomize changes {what} in {os.path.relpath(touch.file)}; change both together, by hand"

    def _search(self, root: Path) -> None:
        for folder, folders, files in itertools.islice(os.walk(root), MOST_FOLDERS):
            folders[:] = [name for name in folders if name not in _NEVER_SEARCHED]
            if any(name in files for name in KUSTOMIZATIONS):
                # A component patches what its includer holds, so each build is taken as a whole.
                resources: set[Path] = set()
                touches = set(self._walk(Path(folder), resources))
                for resource in resources:
                    self._touches.setdefault(resource, set()).update(touches)

    def _walk(self, folder: Path, resources: set[Path]) -> Iterator[_Touch]:
        file = next((folder / name for name in KUSTOMIZATIONS if os.access(folder / name, os.R_OK)), None)
        if file is None or file in resources:
            return
        resources.add(file)
        settings = dig(self._read(file), 0)
        for entry in _listed(settings, "resources", "bases", "components"):
            target = Path(os.path.realpath(folder / str(entry)))
            resources.add(target)
            yield from self._walk(target, resources)
        entries = _listed(settings, "patches", "patchesStrategicMerge", "patchesJson6902", "replacements")
        for transformer in _listed(settings, "transformers"):
            for plugin in self._load(file, transformer)[1]:
                entries += [plugin, *_listed(plugin, "paths", "replacements")]
        for entry in entries:
            source, documents = self._load(file, entry)
            self._patch_files.add(source)
            for document in documents:
                own = {"kind": dig(document, "kind"), "name": dig(document, "metadata", "name")}
                replaced = [(dig(each, "select"), dig(each, "fieldPaths")) for each in _listed(document, "targets")]
                for aim, content in replaced or [(dig(entry, "target") or own, document)]:
                    kind, name = (str(dig(aim, field) or "") for field in ("kind", "name"))
                    yield from (_Touch(source, kind, name, *touched) for touched in _touched(content))

    def _load(self, kustomization: Path, entry: Any) -> tuple[Path, list[Any]]:
        """An entry is a file's name, inline YAML, a mapping that holds either, or a replacement itself."""
        text = entry if isinstance(entry, str) else dig(entry, "patch") or dig(entry, "path")
        if not isinstance(text, str):
            return kustomization, [entry]
        if "\n" in text or text.startswith(("{", "[")):
            return kustomization, _parsed(text)
        file = Path(os.path.realpath(kustomization.parent / text))
        return file, self._read(file)


def _search_root(folder: Path) -> Path | None:
    """Overlays live beside their base: search the repository, or else from two folders above the base."""
    chain = [folder, *folder.parents]
    bases = [up for up in chain if any((up / name).is_file() for name in KUSTOMIZATIONS)]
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


def _touched(value: Any) -> Iterator[tuple[str, str]]:
    """The container and the thing that each part of a merge patch, JSON patch or replacement changes."""
    if isinstance(value, str):  # a JSON pointer, a field path or a key
        for what in (*PROBE_KINDS, _ENV):
            if re.search(r"[./]env\b" if what == _ENV else rf"{what}[./](?:exec|{'|'.join(OTHER_HANDLERS)})", value):
                yield "", what
        if _NETWORK_SETTING.search(value):
            yield "", _NETWORK
    elif isinstance(value, dict):
        for key, child in value.items():
            handlers = key in PROBE_KINDS and isinstance(child, dict) and {"exec", *OTHER_HANDLERS} & child.keys()
            if handlers or key == _ENV:
                yield str(value.get("name") or ""), key
            yield from _touched([key, child])
    elif isinstance(value, list):
        for child in value:
            yield from _touched(child)
