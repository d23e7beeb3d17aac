"""Finding the kustomize, Flux and Argo CD patches that bear on a file, wherever in its repository they are."""

import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from webhook.documents.elements import parse
from webhook.documents.search import search_file
from webhook.documents.text import FileError, decode, read_bytes
from webhook.kube.images import repository_of
from webhook.kube.objects import FieldPath, dig
from webhook.policy.probes.verdict import Verdict
from webhook.sources.listing import Listings
from webhook.sources.overlay_changes import OverlayChange, changed_by
from webhook.sources.resource import Renaming, Resource

KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_PATCHES = re.compile(rb"patches\w*[\"']?\s*:")
_GITOPS_GROUPS = re.compile(r"kustomize\.toolkit\.fluxcd\.io/|argoproj\.io/")
_GITOPS_KINDS = ("Kustomization", "Application", "ApplicationSet")
_GITOPS_KIND = re.compile(rf"""kind["']?: *["']?(?:{"|".join(_GITOPS_KINDS)})\b""")
_PATCH_LISTS = ("patches", "patchesStrategicMerge", "patchesJson6902")
_IS_PATCH = "this is a kustomize patch; change it and its base together, by hand"


class Overlays:
    def __init__(self, listings: Listings) -> None:
        self._listings = listings
        self._images: dict[Path, set[Renaming]] = {}
        self._patch_files: set[Path] = set()
        self._changes: dict[Path, set[OverlayChange]] = {}
        self._read = cache(_documents)
        self._search_from = cache(self._search)
        self._root_of = cache(_search_root)

    def obstacle(self, file: Path | None, resource: Resource, path: FieldPath, verdict: Verdict) -> str:
        """`path` is the probe's, within the resource."""
        if any(step in _PATCH_LISTS for step in path):
            return _IS_PATCH
        if file is None:
            return ""
        file = file.resolve()
        root = self._root_of(file.parent)
        everywhere = self._search_from(root) if root else set()
        if file in self._patch_files:
            return _IS_PATCH
        if root and file in self._changes and (errors := self._listings.of(root).errors):
            return f"an overlay may change it, in what cannot be read: {errors[0]}"
        changes = [
            change for change in (*self._changes.get(file, ()), *everywhere) if change.affects(resource, verdict)
        ]
        if not changes:
            return ""
        change = min(changes, key=repr)
        patch = os.path.relpath(change.file)
        return f"kustomize changes {change.description} in {patch}; change both together, by hand"

    def renamings(self, file: Path | None, image: str) -> list[Renaming]:
        if file is None or not (root := self._root_of(file.resolve().parent)):
            return []
        self._search_from(root)
        return sorted(each for each in self._images.get(file.resolve(), ()) if each.old == repository_of(image))

    def _search(self, root: Path) -> set[OverlayChange]:
        """Note what changes each file. Return what Flux and Argo CD add, whose paths are often templates."""
        everywhere: set[OverlayChange] = set()
        for name in self._listings.of(root).files:
            if name.rpartition("/")[2] in KUSTOMIZATIONS:
                self._note_build((root / name).parent)
            if name.endswith((".yaml", ".yml")) and _may_hold_patches(f"{root}/{name}"):
                everywhere.update(self._changes_of(root / name, _gitops_patches(root / name)))
        return everywhere

    def _note_build(self, folder: Path) -> None:
        """A component patches what its includer holds, so each build is taken as a whole."""
        resources: set[Path] = set()
        changes = set(self._walk(folder, resources))
        images = {
            Renaming(os.path.relpath(file), repository_of(old), str(dig(entry, "newName") or old))
            for file in resources
            if file.name in KUSTOMIZATIONS
            for entry in _listed(dig(self._read(file), 0), "images")
            if isinstance(old := dig(entry, "name"), str)
        }
        for resource in resources:
            self._changes.setdefault(resource, set()).update(changes)
            self._images.setdefault(resource, set()).update(images)

    def _walk(self, folder: Path, resources: set[Path]) -> Iterator[OverlayChange]:
        file = next((folder / name for name in KUSTOMIZATIONS if os.access(folder / name, os.R_OK)), None)
        if file is None or file in resources:
            return
        resources.add(file)
        settings = dig(self._read(file), 0)
        for entry in _listed(settings, "resources", "bases", "components"):
            target = Path(os.path.realpath(folder / str(entry)))
            resources.add(target)
            yield from self._walk(target, resources)
        entries = _listed(settings, *_PATCH_LISTS, "replacements", "labels")
        entries += [common for key in ("commonLabels", "commonAnnotations") if (common := dig(settings, key))]
        for transformer in _listed(settings, "transformers"):
            _, plugins = self._load(file, transformer)
            for plugin in plugins:
                entries += [plugin, *_listed(plugin, "paths", "replacements")]
        yield from self._changes_of(file, entries)

    def _changes_of(self, file: Path, entries: list[Any]) -> Iterator[OverlayChange]:
        for entry in entries:
            source, documents = self._load(file, entry)
            if source != file:
                self._patch_files.add(source)
            for document in documents:
                own = {"kind": dig(document, "kind"), "name": dig(document, "metadata", "name")}
                replaced = [(dig(each, "select"), dig(each, "fieldPaths")) for each in _listed(document, "targets")]
                for aim, content in replaced or [(dig(entry, "target") or own, document)]:
                    kind, name = (str(dig(aim, field) or "") for field in ("kind", "name"))
                    yield from (OverlayChange(source, kind, name, *changed) for changed in changed_by(content))

    def _load(self, kustomization: Path, entry: Any) -> tuple[Path, list[Any]]:
        """An entry is a file's name, inline YAML, a mapping that holds either, or a replacement itself."""
        text = entry if isinstance(entry, str) else dig(entry, "patch") or dig(entry, "path")
        if not isinstance(text, str):
            return kustomization, [entry]
        if dig(entry, "patch") or "\n" in text or text.startswith(("{", "[", "- ")):
            return kustomization, _parsed(text)
        file = Path(os.path.realpath(kustomization.parent / text))
        return file, self._read(file)


def _search_root(folder: Path) -> Path | None:
    """Overlays live beside their base: search the repository, or else from two folders above the base."""
    chain = [folder, *folder.parents]
    if repository := next((up for up in chain if (up / ".git").exists()), None):
        return repository
    bases = [up for up in chain if any((up / name).is_file() for name in KUSTOMIZATIONS)]
    if not bases:
        return None
    above = [up for up in bases[-1].parents[:2] if len(up.parts) > 2]
    return above[-1] if above else bases[-1]


def _may_hold_patches(file: str) -> bool:
    try:
        return search_file(file, _PATCHES)
    except FileError:
        return False  # Flux and Argo CD could not read it either


def _gitops_patches(file: Path) -> list[Any]:
    text = _text(file)
    if not _GITOPS_GROUPS.search(text) or not _GITOPS_KIND.search(text):
        return []
    return [entry for obj in _parsed(text) if dig(obj, "kind") in _GITOPS_KINDS for entry in _patches_within(obj)]


def _patches_within(value: Any) -> Iterator[Any]:
    yield from _listed(value, *_PATCH_LISTS)
    children = list(value.values()) if isinstance(value, dict) else value
    if isinstance(children, list):
        for child in children:
            yield from _patches_within(child)


def _listed(settings: Any, *keys: str) -> list[Any]:
    return [entry for key in keys if isinstance(entries := dig(settings, key), list) for entry in entries]


def _documents(file: Path) -> list[Any]:
    return _parsed(_text(file))


def _text(file: Path) -> str:
    try:  # a pipe would never end, and Path.is_file raises on a name that is too long
        return decode(str(file), read_bytes(file))[0] if os.path.isfile(file) else ""  # noqa: PTH113
    except FileError:
        return ""  # kustomize cannot build with it either


def _parsed(text: str) -> list[Any]:
    try:
        return [document.data for document in parse("", text)]
    except FileError:
        return []
