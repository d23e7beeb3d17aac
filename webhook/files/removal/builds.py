"""Which Dockerfile builds which image: the user says so, the repository does, or their names are alike."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from webhook.documents.text import FileError
from webhook.files.removal.declarations import DeclaredBuild
from webhook.files.removal.repository import Stages
from webhook.files.sources.files import InputFile
from webhook.kube.images import short_name

_SAYS_NOTHING = re.compile(r"src|build|deploy|docker(?:files?)?|images?|v\d\w*")
_SHORTEST_PART = 3


class Builds:
    def __init__(
        self, pairs: Iterable[tuple[str, str]], declared: list[DeclaredBuild], dockerfiles: Iterable[str]
    ) -> None:
        """`pairs` are --dockerfile and --image. Paths are kept as real paths, and images by their short names."""
        self.chosen: dict[str, set[str]] = {}
        for dockerfile, image in pairs:
            self.chosen.setdefault(os.path.realpath(dockerfile), set()).add(short_name(image))
        self._declared = declared
        self._by_name: dict[str, set[str]] = defaultdict(set)
        for path in {*map(os.path.realpath, dockerfiles), *self.chosen}:
            for name in map(_plain, self.names_of(path)):
                self._by_name[name].add(path)

    def names_of(self, dockerfile: str) -> set[str]:
        """All that its images may be called."""
        path = os.path.realpath(dockerfile)
        return self.chosen.get(path) or {*self.declared_images(path), *_guessed_names(Path(path))} - {""}

    def named_images(self, dockerfile: str) -> set[str]:
        return self.chosen.get(os.path.realpath(dockerfile), set())

    def known_images(self, dockerfile: str, deployed: set[str]) -> set[str]:
        """Empty if it could build any. A name that nothing deploys, such as `test`, says nothing of the real one."""
        if named := self.named_images(dockerfile):
            return named
        declared = self.declared_images(dockerfile)
        if "" in declared or declared.isdisjoint(deployed):
            return set()
        return declared | self.short_names_of(dockerfile, deployed)

    def declared_builders(self, image: str) -> set[str]:
        return {each.dockerfile for each in self._declared if short_name(image) in each.images - {""}}

    def targets_of(self, dockerfile: str) -> dict[str, str]:
        """The stages that a build may ask for, each with the file that says so."""
        paths = os.path.realpath(dockerfile), ""
        return {each.target: each.file for each in self._declared if each.target and each.dockerfile in paths}

    def builders(self, image: str) -> set[str]:
        name = _plain(short_name(image))
        return self._by_name.get(name, set()) if name else set()

    def possible_builders(self, image: str) -> set[str]:
        """Failing an equal name, a part will do: server/Dockerfile may build orders-server."""
        parts = (paths for name, paths in self._by_name.items() if is_named_like(short_name(image), name))
        return self.builders(image) or set[str]().union(*parts)

    def may_be_a_target(self, image: str, dockerfile: str, stages: Stages) -> bool:
        """Whether `--target` or `--build-arg` may make this image from a Dockerfile that is known to build another."""
        if _plain(short_name(image)) in map(_plain, stages.names):
            return True
        builds_several = stages.targets > 1 or bool(stages.choices)
        return builds_several and not self.builders(image) - {os.path.realpath(dockerfile)}

    def images_of(self, dockerfile: str, images: Iterable[str]) -> list[str]:
        path = os.path.realpath(dockerfile)
        return sorted(image for image in images if path in self.builders(image))

    def short_names_of(self, dockerfile: str, images: Iterable[str]) -> set[str]:
        return set(map(short_name, self.images_of(dockerfile, images)))

    def declared_images(self, dockerfile: str) -> set[str]:
        path = os.path.realpath(dockerfile)
        return {image for each in self._declared if each.dockerfile == path for image in each.images}


def is_named_like(whole: str, part: str) -> bool:
    return len(_plain(part)) >= _SHORTEST_PART and _plain(part) in _plain(whole)


def _guessed_names(dockerfile: Path) -> list[str]:
    """orders/Dockerfile, orders/src/Dockerfile and orders.Dockerfile are all named like the image orders."""
    folder = next((each.name for each in dockerfile.parents if not _SAYS_NOTHING.fullmatch(each.name)), "")
    names = [folder, re.sub("(?:docker|container)file", "", dockerfile.name.lower()).strip("-_.")]
    with suppress(FileError):  # a checkout's folder may have any name, but a Go module has its repository's
        if (module := dockerfile.with_name("go.mod")).is_file():
            names += re.findall(r"(?m)^module\s+(?:\S*?/)*?([\w.-]+)(?:/v\d+)?\s*$", InputFile(module).text)
    return names


def _plain(name: str) -> str:
    return re.sub(r"[-_.]", "", name.lower())
