"""What the files that never mention the tool can still tell: which Dockerfiles exist, and what they build on."""

import os
import re
from collections import defaultdict
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import filter as matching
from functools import cached_property
from typing import NamedTuple

from webhook.documents.text import FileError
from webhook.files.dockerfile.names import is_tool_file
from webhook.files.removal.declarations import DeclaredBuild, declared_builds
from webhook.files.sources.files import InputFile
from webhook.kube.images import last_name_in, short_name

_INSTRUCTION = re.compile(r"^[ \t]*(ARG|FROM|COPY|RUN|ONBUILD)[ \t]+(.*)", re.MULTILINE | re.IGNORECASE)
_FROM = re.compile(r"(?:--\S+\s+)*((?:\{\{.*?\}\}|\S)++)(?:\s+AS\s+(\S+))?\s*(?:#.*)?", re.IGNORECASE)
_FROM_FLAG = re.compile(r"(?:--|--mount=(?:\S*,)?)from=([^\s,]+)", re.IGNORECASE)
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(?::?-([^${}]*))?\}|\$\{\S*\}")
# Such an argument makes another build of the same image. Any other may choose which program goes in.
_SAME_IMAGE = re.compile(
    r"(?:\w*_)?(?:ver|tag|sha\d*|ref|[ug]id|os|url|date|time|user|port|enabled|frontend)"
    r"|\w*(?:version|commit|revision|checksum|digest|arch|platform|proxy|flags|registry|token)"
    r"|target(?:os|variant)|goos|\w*health_?probe\w*",
    re.IGNORECASE,
)
_TEXT = re.compile(rb"\A(?!version https://git-lfs)")  # such a pointer stands for a binary
_DOCKERFILE = re.compile("dockerfile|containerfile", re.IGNORECASE)
_FROM_A_VARIABLE = re.compile(r"\bfrom(?:=\S*|\s(?:.*\\\s*)?.*)\$", re.IGNORECASE)
_BUILD_ARG, _ARGS = re.compile(rb"build[-_]?arg"), re.compile(rb"\bargs\b")


class Stages(NamedTuple):
    names: set[str]
    targets: int  # how many of them no other stage uses
    bases: set[str]  # the short names of other images, with * for what only the build knows
    choices: set[str]  # the arguments that may make it build another image


def stages_of(text: str, overridden: Container[str] = ()) -> Stages:
    """Read loosely, so that even a broken file tells. A build may replace the defaults of `overridden` arguments."""
    defaults: dict[str, str] = {}
    names: list[str] = []
    used, bases, arguments = set[str](), set[str](), set[str]()

    def expand(word: str) -> str:
        return _VARIABLE.sub(lambda found: defaults.get(found[1] or found[2]) or found[3] or "*", word)

    for keyword, rest in _INSTRUCTION.findall(re.sub(r"[\\`][ \t]*\r?\n", "", re.sub("[\"']", "", text))):
        stage = _FROM.fullmatch(rest) if keyword.upper() == "FROM" else None
        for name, value in re.findall(r"(\w+)(?:=(\S*))?", rest) if keyword.upper() == "ARG" else ():
            arguments.add(name)
            if not names:
                defaults[name] = "*" if name in overridden else expand(value)
        for word in [stage[1]] if stage else _FROM_FLAG.findall(rest):
            source = expand(word)
            if source.isdecimal():
                used.update(names[int(source) :][:1])
            elif source.lower() in names:
                used.add(source.lower())
            else:
                bases.add(_name_pattern(source))
        if stage:
            names.append((stage[2] or str(len(names))).lower())
    choices = {name for name in arguments if not _SAME_IMAGE.fullmatch(name)}
    return Stages(set(names), len(set(names) - used), bases, choices)


def _name_pattern(image: str) -> str:
    name = last_name_in(image)
    return name if short_name(name.replace("*", "x")) else "*"


@dataclass
class Repository:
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

    def built_on(self, dockerfile: str, images: set[str]) -> list[str]:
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
