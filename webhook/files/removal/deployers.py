"""What deploys pods without showing them: a remote kustomize base, a chart or path elsewhere, an absent dependency.

Each holds back only the images that it is given, or is named like.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from webhook.documents.elements import parse
from webhook.documents.text import FileError
from webhook.files.kustomize.overlays import KUSTOMIZATIONS
from webhook.files.removal.builds import is_named_like
from webhook.files.sources.files import InputFile
from webhook.files.sources.inputs import Inputs
from webhook.files.sources.manifests import Manifest
from webhook.files.sources.problems import Gap
from webhook.files.sources.resource import Resource
from webhook.kube.images import last_name_in
from webhook.kube.objects import as_list, dig

_REMOTE = re.compile(r"\w+://|git@|git::|[\w-]+(?:\.[\w-]+)+/[^/]+/")
_IMAGE_KEY = re.compile(r"image|^repository$|^newName$", re.IGNORECASE)
_IMAGE_IN_TEXT = re.compile(r"""(?=(?:image|repository)[\w."']*[:=][\s{]*(?:name:\s*)?["']?([^\s"',{}]+))""", re.I)
Given = Callable[[Any], frozenset[str]]
Kustomizations = dict[Path, tuple[str, Any]]  # by folder: each one's file and settings


class Deployer(NamedTuple):
    what: str
    path: str  # that --ignore takes
    name: str
    given: frozenset[str]  # the short names of images

    def may_deploy(self, images: Iterable[str]) -> bool:
        return any(image in self.given or is_named_like(self.name, image) for image in images)


def unread_deployers(inputs: Inputs, files: Mapping[str, list[InputFile]]) -> list[Deployer]:
    """`files` go by their base names."""
    kustomizations = _kustomizations(inputs)
    given = partial(_images_given, inputs, files, kustomizations)
    return [
        *(_dependency(each, inputs) for contents in inputs.contents for each in contents.absent),
        *_remote_bases(kustomizations, given),
        *(each for resource in inputs.resources() for each in _synced(resource, given)),
    ]


def _images_in(value: Any, is_image: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        is_image = is_image or bool(_IMAGE_KEY.search(str(value.get("name"))) and "value" in value)  # a parameter
        for key, item in value.items():
            yield from _images_in(item, is_image or bool(_IMAGE_KEY.search(str(key))))
    elif isinstance(value, list):
        for item in value:
            yield from _images_in(item, is_image)
    elif isinstance(value, str):  # values and patches may be YAML within a string
        for image in value.split("=") if is_image else _IMAGE_IN_TEXT.findall(value):
            yield last_name_in(image)


def _images_given(
    inputs: Inputs, files: Mapping[str, list[InputFile]], kustomizations: Kustomizations, settings: Any
) -> frozenset[str]:
    """In the settings, and in the ConfigMaps and YAML files that they name."""
    maps = [str(dig(each, "name")) for each in as_list(dig(settings, "valuesFrom"))]
    generators = (each for _, data in kustomizations.values() for each in as_list(dig(data, "configMapGenerator")))
    parts = [
        settings,
        *map(inputs.surroundings.config_maps, maps),
        *(each for each in generators if maps and dig(each, "name") in maps),
    ]
    for name in set(re.findall(r"[\w.-]+\.ya?ml\b", str([_without_resources(each) for each in parts]))):
        for file in files.get(name, ()):
            with suppress(FileError):
                parts.append(file.text)
    return frozenset(_images_in(parts))


def _without_resources(settings: Any) -> Any:
    """A kustomization's own resources were read, and are not handed to its base."""
    return settings | {"resources": None} if isinstance(settings, dict) else settings


def _last_part(address: object) -> str:
    return str(address or "").partition("?")[0].rstrip("/").rpartition("/")[2]


def _dependency(gap: Gap, inputs: Inputs) -> Deployer:
    """Its parent's values reach it under its name or alias, or as globals."""
    folder, name, given = Path(gap.subject), gap.dependency, set[str]()
    with suppress(FileError):
        listed = as_list(dig(_data_in(folder / "Chart.yaml"), 0, "dependencies"))
        keys = [name, "global", *(dig(each, "alias") for each in listed if dig(each, "name") == name)]
        for file in *folder.glob("*values*.y*ml"), *folder.glob("values/*.y*ml"), *map(Path, inputs.options.values):
            given.update(_images_in([dig(data, key) for data in _data_in(file) for key in keys if key]))
    given.update(_images_in([each for each in inputs.options.settings if f"{name}." in each]))
    what = f"the absent dependency {name} of {gap.subject}"
    return Deployer(what, gap.path, name, frozenset(given))


def _data_in(file: Path) -> list[Any]:
    return [each.data for each in parse(str(file), InputFile(file).text)]


def _kustomizations(inputs: Inputs) -> Kustomizations:
    return {
        each.file.path.resolve().parent: (each.file.name, each.documents[0].data)
        for each in inputs.contents
        if isinstance(each, Manifest) and each.file.path and each.file.path.name in KUSTOMIZATIONS and each.documents
    }


def _remote_bases(files: Kustomizations, given: Given) -> Iterator[Deployer]:
    """A base is given the images of each kustomization that holds it, however deep."""

    def remotes(folder: Path, seen: set[Path]) -> Iterator[tuple[str, str]]:
        seen.add(folder)
        name, settings = files[folder]
        for entry in (
            each for key in ("resources", "bases", "components") for each in map(str, as_list(dig(settings, key)))
        ):
            if (inner := Path(os.path.realpath(folder / entry))) in files and inner not in seen:
                yield from remotes(inner, seen)
            elif _REMOTE.match(entry) and not os.path.exists(inner):  # noqa: PTH110 - Path raises on a long name
                yield name, entry
        yield from (
            (name, str(dig(each, "name"))) for each in as_list(dig(settings, "helmCharts")) if dig(each, "repo")
        )

    for folder, (_, settings) in files.items():
        for file, address in remotes(folder, set()):
            shown = re.sub(r"[^/@]*@|\?.*", "", address)  # without a login or a token
            yield Deployer(f"the remote base {shown} in {file}", file, _last_part(address), given(settings))


def _synced(resource: Resource, given: Given) -> Iterator[Deployer]:
    """Of Flux and Argo CD. A path among the files was read there, though not with the images that it is given."""
    kind, spec, group = resource.data["kind"], dig(resource.data, "spec"), str(resource.data.get("apiVersion"))
    if group.startswith("argoproj.io/") and kind in ("Application", "ApplicationSet"):
        spec = dig(spec, "template", "spec") or spec
        sources = as_list(dig(spec, "sources")) or [dig(spec, "source")]
        places = [(dig(each, "path"), dig(each, "chart") or dig(each, "repoURL")) for each in sources]
    elif "toolkit.fluxcd.io/" in group and kind in ("HelmRelease", "Kustomization"):
        chart = dig(spec, "chart", "spec", "chart") or dig(spec, "chartRef", "name") or dig(spec, "path")
        is_path = kind == "Kustomization" or dig(spec, "chart", "spec", "sourceRef", "kind") == "GitRepository"
        places = [(chart if is_path else None, chart)]
    else:
        return
    file = resource.origin.locate().file
    elsewhere = [(path, name) for path, name in places if not _is_here(file, str(path or ""))]
    named = " ".join(_last_part(each) for place in elsewhere for each in place)
    images = given(spec) | {resource.name} if elsewhere else given(spec)
    yield Deployer(f"the {resource.title} in {file}", file, named, images)


def _is_here(file: str, path: str) -> bool:
    above = Path(file).resolve().parents
    root = next((at for at, each in enumerate(above) if (each / ".git").exists() or each == Path.cwd()), len(above))
    folders = (each / path.lstrip("/") for each in above[: root + 1] if path.strip("./"))
    return any(os.path.isdir(each) and any(each.rglob("*.y*ml")) for each in folders)  # noqa: PTH112
