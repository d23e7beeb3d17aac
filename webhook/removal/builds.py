"""Which Dockerfile builds which image: the user says so, or their names are alike."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from webhook.kube.images import short_name
from webhook.removal.stages import Stages

_SAYS_NOTHING = re.compile(r"src|build|deploy|docker(?:files?)?|images?|v\d\w*")
_SHORTEST_PART = 3


class Builds:
    def __init__(self, pairs: Iterable[tuple[str, str]], dockerfiles: Iterable[str]) -> None:
        """`pairs` are --dockerfile and --image. Paths are kept as real paths, and images by their short names."""
        self.chosen: dict[str, set[str]] = {}
        for dockerfile, image in pairs:
            self.chosen.setdefault(os.path.realpath(dockerfile), set()).add(short_name(image))
        self._by_name: dict[str, set[str]] = defaultdict(set)
        for path in {*map(os.path.realpath, dockerfiles), *self.chosen}:
            for name in map(_plain, self.chosen.get(path) or _names_of(Path(path))):
                self._by_name[name].add(path)

    def named_images(self, dockerfile: str) -> set[str]:
        return self.chosen.get(os.path.realpath(dockerfile), set())

    def builders(self, image: str) -> set[str]:
        name = _plain(short_name(image))
        return self._by_name.get(name, set()) if name else set()

    def possible_builders(self, image: str) -> set[str]:
        """Failing an equal name, a part will do: server/Dockerfile may build orders-server."""
        whole = _plain(short_name(image))
        parts = (paths for name, paths in self._by_name.items() if len(name) >= _SHORTEST_PART and name in whole)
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


def _names_of(dockerfile: Path) -> list[str]:
    """orders/Dockerfile, orders/src/Dockerfile and orders.Dockerfile are all named like the image orders."""
    folder = next((each.name for each in dockerfile.parents if not _SAYS_NOTHING.fullmatch(each.name)), "")
    return [folder, re.sub("(?:docker|container)file", "", dockerfile.name.lower())]


def _plain(name: str) -> str:
    return re.sub(r"[-_.]", "", name.lower())
