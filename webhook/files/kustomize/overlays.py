"""Finding the kustomize, Flux and Argo CD patches that bear on a file, wherever in its repository they are."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from webhook.documents.elements import parse
from webhook.documents.text import FileError, decode, read_bytes, search_file
from webhook.files.kustomize.patches import (
    METADATA,
    OverlayChange,
    Target,
    altered_by_patch,
    altered_by_settings,
    changed_by,
)
from webhook.files.sources.languages import rendered_name
from webhook.files.sources.listing import Listings
from webhook.files.sources.problems import obstacle
from webhook.files.sources.resource import Renaming, Resource
from webhook.kube.images import repository_of
from webhook.kube.objects import FieldPath, dig
from webhook.probes.rules.verdict import Verdict
from webhook.reports.problem import Problem

KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_PATCHES = re.compile(rb"patches\w*[\"']?\s*:")
_GITOPS_GROUPS = re.compile(r"kustomize\.toolkit\.fluxcd\.io/|argoproj\.io/")
_GITOPS_KINDS = ("Kustomization", "Application", "ApplicationSet")
_GITOPS_KIND = re.compile(rf"""kind["']?: *["']?(?:{"|".join(_GITOPS_KINDS)})\b""")
_PATCH_LISTS = ("patches", "patchesStrategicMerge", "patchesJson6902")
_IS_PATCH = obstacle("kustomize-patch", "this is a kustomize patch", "change it and its base together, by hand")


@dataclass
class _Build:
    """What one kustomization holds, and what it does to all of that."""

    files: set[Path] = field(default_factory=set)
    changes: set[OverlayChange] = field(default_factory=set)  # its own and its components'
    altered: set[str] = field(default_factory=set)  # the metadata that changes anywhere within it


class Overlays:
    def __init__(self, listings: Listings) -> None:
        self._listings = listings
        self._images: dict[Path, set[Renaming]] = {}
        self._patch_files: set[Path] = set()
        self._builds: dict[Path, _Build] = {}  # by folder
        self._holders: dict[Path, list[_Build]] = {}  # by file
        self._read = cache(_documents)
        self._search_from = cache(self._search)
        self._root_of = cache(_search_root)

    def obstacle(self, resource: Resource, path: FieldPath, verdict: Verdict) -> Problem | None:
        """`path` is the probe's, within the resource."""
        if any(step in _PATCH_LISTS for step in path):
            return _IS_PATCH
        if (file := resource.origin.file.path) is None:
            return None
        file = file.resolve()
        root = self._root_of(file.parent)
        everywhere = self._search_from(root) if root else set()
        if not self._patch_files.isdisjoint(_names_of(file)):
            return _IS_PATCH
        holders = [build for name in _names_of(file) for build in self._holders.get(name, ())]
        if root and holders and (errors := self._listings.of(root).errors):
            cause = f"an overlay may change it, in what cannot be read: {errors[0]}"
            return obstacle("unread-overlay", cause, "make that readable, and run again", subject=errors[0].file)
        changes = [change for change in everywhere if change.affects(resource, verdict, METADATA)]
        for build in holders:
            changes += [
                change for change in build.changes if change.affects(resource, verdict, frozenset(build.altered))
            ]
        if not changes:
            return None
        change = min(changes, key=repr)
        patch = os.path.relpath(change.file)
        cause = f"kustomize changes {change.description} in {patch}"
        return obstacle("overlay", cause, "change both together, by hand", subject=patch)

    def renamings(self, resource: Resource, image: str) -> list[Renaming]:
        file = resource.origin.file.path
        if file is None or not (root := self._root_of(file.resolve().parent)):
            return []
        self._search_from(root)
        renamings = {each for name in _names_of(file.resolve()) for each in self._images.get(name, ())}
        return sorted(each for each in renamings if each.old == repository_of(image))

    def _search(self, root: Path) -> set[OverlayChange]:
        """Note what changes each file. Return what Flux and Argo CD add to a path that we cannot follow."""
        everywhere: set[OverlayChange] = set()
        listing = self._listings.of(root)
        for name in (*listing.files, *listing.ignored):
            if name.rpartition("/")[2] in KUSTOMIZATIONS:
                self._build((root / name).parent)
            if name.endswith((".yaml", ".yml")) and _may_hold_patches(f"{root}/{name}"):
                for path, entries in _gitops_patches(root / name):
                    synced = _Build(self._synced_files(root, path), altered=set(METADATA))
                    self._add_changes(synced, root / name, entries)
                    self._note(synced)
                    if not synced.files:
                        everywhere |= synced.changes
        return everywhere

    def _synced_files(self, root: Path, path: str) -> set[Path]:
        """Without a kustomization there, Flux takes all that is below the path."""
        if not path or not (root / ".git").exists():
            return set()
        folder, listing = os.path.normpath(path).strip("/"), self._listings.of(root)
        below = [root / name for name in (*listing.files, *listing.ignored) if name.startswith(f"{folder}/")]
        built = [self._build(file.parent).files for file in below if file.name in KUSTOMIZATIONS]
        return {Path(os.path.realpath(file)) for file in below}.union(*built)

    def _note(self, build: _Build) -> None:
        for file in build.files:
            self._holders.setdefault(file, []).append(build)

    def _build(self, folder: Path) -> _Build:
        """A patch reaches what its kustomization holds. A component's also reaches what its includer holds."""
        if folder in self._builds:
            return self._builds[folder]
        build = self._builds[folder] = _Build()
        file = next((folder / name for name in KUSTOMIZATIONS if os.access(folder / name, os.R_OK)), None)
        if file is None:
            return build
        settings = dig(self._read(file), 0)
        build.files.add(file)
        build.altered |= altered_by_settings(settings)
        for key in "resources", "bases", "components":
            for entry in _listed(settings, key):
                target = Path(os.path.realpath(folder / str(entry)))
                part = self._build(target)
                build.files |= {target, *part.files}
                build.altered |= part.altered
                if key == "components":
                    build.changes |= part.changes
        self._add_changes(build, file, self._entries(file, settings))
        self._note(build)
        self._note_images(build)
        return build

    def _note_images(self, build: _Build) -> None:
        images = {
            Renaming(os.path.relpath(file), repository_of(old), str(dig(entry, "newName") or old), _new_suffix(entry))
            for file in build.files
            if file.name in KUSTOMIZATIONS
            for entry in _listed(dig(self._read(file), 0), "images")
            if isinstance(old := dig(entry, "name"), str)
        }
        for file in build.files:
            self._images.setdefault(file, set()).update(images)

    def _entries(self, file: Path, settings: Any) -> list[Any]:
        entries = _listed(settings, *_PATCH_LISTS, "replacements", "labels")
        entries += [common for key in ("commonLabels", "commonAnnotations") if (common := dig(settings, key))]
        for transformer in _listed(settings, "transformers"):
            _, plugins = self._load(file, transformer)
            for plugin in plugins:
                entries += [plugin, *_listed(plugin, "paths", "replacements")]
        return entries

    def _add_changes(self, build: _Build, file: Path, entries: list[Any]) -> None:
        for entry in entries:
            source, documents = self._load(file, entry)
            if source != file:
                self._patch_files.add(source)
            for document in documents:
                build.altered |= altered_by_patch(entry, document)
                own = {"kind": dig(document, "kind"), "name": dig(document, "metadata", "name")}
                replaced = [(dig(each, "select"), dig(each, "fieldPaths")) for each in _listed(document, "targets")]
                for aim, content in replaced or [(dig(entry, "target") or own, document)]:
                    build.changes |= {OverlayChange(source, Target.of(aim), *each) for each in changed_by(content)}

    def _load(self, kustomization: Path, entry: Any) -> tuple[Path, list[Any]]:
        """An entry is a file's name, inline YAML, a mapping that holds either, or a replacement itself."""
        text = entry if isinstance(entry, str) else dig(entry, "patch") or dig(entry, "path")
        if not isinstance(text, str):
            return kustomization, [entry]
        if dig(entry, "patch") or "\n" in text or text.startswith(("{", "[", "- ")):
            return kustomization, _parsed(text)
        file = Path(os.path.realpath(kustomization.parent / text))
        return file, self._read(file)


def _names_of(file: Path) -> set[Path]:
    """A kustomization lists what a template becomes, such as app.yaml for app.yaml.tpl."""
    rendered = rendered_name(str(file))
    return {file} if rendered == str(file) else {file, Path(rendered)}


def _new_suffix(image: Any) -> str:
    return "".join(f"{mark}{value}" for mark, key in ((":", "newTag"), ("@", "digest")) if (value := dig(image, key)))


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


def _gitops_patches(file: Path) -> list[tuple[str, list[Any]]]:
    text = _text(file)
    if not _GITOPS_GROUPS.search(text) or not _GITOPS_KIND.search(text):
        return []
    return [each for obj in _parsed(text) if dig(obj, "kind") in _GITOPS_KINDS for each in _patches_within(obj, "")]


def _patches_within(value: Any, path: str) -> Iterator[tuple[str, list[Any]]]:
    """Each list of patches, with the path that is synced. That is empty where components may add files to it."""
    path = "" if dig(value, "components") else str(dig(value, "path") or path)
    if patches := _listed(value, *_PATCH_LISTS):
        yield path, patches
    children = list(value.values()) if isinstance(value, dict) else value
    if isinstance(children, list):
        for child in children:
            yield from _patches_within(child, path)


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
