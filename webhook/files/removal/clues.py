"""What the files that never mention the tool can still tell."""

import os
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import filter as matching
from functools import cached_property

from webhook.documents.text import FileError
from webhook.files.dockerfile.names import is_tool_file
from webhook.files.removal.declarations import DeclaredBuild, declared_builds
from webhook.files.removal.stages import stages_of
from webhook.files.sources.files import InputFile

_TEXT = re.compile(rb"\A(?!version https://git-lfs)")  # such a pointer stands for a binary
_DOCKERFILE = re.compile("dockerfile|containerfile", re.IGNORECASE)
_FROM_A_VARIABLE = re.compile(r"\bfrom(?:=\S*|\s(?:.*\\\s*)?.*)\$", re.IGNORECASE)
_BUILD_ARG, _ARGS = re.compile(rb"build[-_]?arg"), re.compile(rb"\bargs\b")


@dataclass
class Clues:
    """Images go by their short names. `wanted` are those that the user named."""

    wanted: set[str]
    mentioned: set[str] = field(default_factory=set)  # those of them that some YAML or JSON calls an image
    files: dict[str, list[InputFile]] = field(default_factory=lambda: defaultdict(list))  # by base name
    dockerfiles: dict[str, str] = field(default_factory=dict)  # texts by real path, with or without the tool
    binaries: list[str] = field(default_factory=list)  # copies of the tool, which a COPY of a folder takes unseen

    def add(self, file: InputFile) -> None:
        name = file.path.name if file.path else file.name
        self.files[name].append(file)
        with suppress(FileError):  # the sources report it if it matters
            if is_tool_file(name) and not file.holds(_TEXT):
                self.binaries.append(file.name)
            elif name.lower().endswith((".yaml", ".yml", ".json")):
                self.mentioned |= {image for image in self.wanted - self.mentioned if _mentions_image(file, image)}
            elif _DOCKERFILE.search(name) and stages_of(file.text).names:
                self.dockerfiles[os.path.realpath(file.name)] = file.text

    @cached_property
    def declared(self) -> list[DeclaredBuild]:
        return [each for namesakes in self.files.values() for file in namesakes for each in declared_builds(file)]

    @cached_property
    def _build_args(self) -> set[str]:
        """Those that some build may set to a known image. It takes another search of every file."""
        images, found = self.wanted.union(*(each.images for each in self.declared)) - {""}, set[str]()
        for file in (file for namesakes in self.files.values() for file in namesakes):
            with suppress(FileError):
                if file.holds(_BUILD_ARG) or (
                    file.name.endswith((".yaml", ".yml", ".json", ".hcl")) and file.holds(_ARGS)
                ):
                    found.update(_set_to_an_image(file.text, images))
        return found

    def _bases_of(self, text: str) -> set[str]:
        return stages_of(text, self._build_args if _FROM_A_VARIABLE.search(text) else ()).bases

    def heirs(self, dockerfile: str, images: set[str]) -> list[str]:
        """The other Dockerfiles that may build on one of these images, or copy from it."""
        own = os.path.realpath(dockerfile)
        return [
            path
            for path, text in self.dockerfiles.items()
            if path != own and any(matching(images, base) for base in self._bases_of(text))
        ]


def _set_to_an_image(text: str, images: set[str]) -> list[str]:
    """As in `--build-arg BASE=orders`, or the `args` of compose and bake. A variable could hold any image."""
    value = rf"""[^\s"',]{{0,255}}?(?:\$|(?<![\w.-])(?:{"|".join(map(re.escape, images))})(?![\w./-]))"""
    assigned = re.findall(rf"""\b(\w+)(?=["']?[ \t]*[=:][ \t]*["']?{value})""", text)
    return assigned + re.findall(r"""--build-arg[= ]+["']?(\w+)(?![\w=])""", text)  # from the environment


def _mentions_image(file: InputFile, image: str) -> bool:
    as_image = rf"(?:image|repository|newName)\"?:[^\n]*(?<![\w.-]){re.escape(image)}(?![\w./-])"
    return file.holds(re.compile(re.escape(image).encode())) and bool(re.search(as_image, file.text))
