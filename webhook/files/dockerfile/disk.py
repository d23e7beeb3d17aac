"""What is certain about one stage's file system, with the tool and without it."""

import posixpath
import re
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from webhook.files.dockerfile.names import is_tool_file

WILDCARD = re.compile(r"[*?\[]")
_IN_SMALL_IMAGES = {"/", "/bin", "/etc", "/home", "/root", "/tmp", "/usr", "/usr/bin", "/usr/sbin", "/var"}
USUAL_FOLDERS = {*_IN_SMALL_IMAGES, "/sbin", "/opt", "/usr/local", "/usr/local/bin", "/usr/local/sbin"}
IN_THE_TOOLS_IMAGE = "/ko-app/grpc-health-probe"  # with nothing beside it
GO_FOLDERS = {"/go", "/go/bin"}  # Go makes them whenever it needs them
# By the whole name, since another publisher's `python` or `node` may hold next to nothing.
_FULL_DISTRIBUTION = re.compile(
    r"(?:(?:(?:.*/)?library/|docker\.io/)?"
    r"(?:alpine|debian|ubuntu|fedora|centos|rockylinux|almalinux|amazonlinux|oraclelinux|buildpack-deps"
    r"|golang|python|node|ruby|rust|php|openjdk|eclipse-temurin|amazoncorretto|maven|gradle)"
    r"|(?:.*/)?(?:bitnami/minideb|ubi\d+(?:/ubi)?(?:-minimal)?))(?:[:@][^/]*)?"
)


def lineage(path: str) -> Iterator[str]:
    """The path and the folders above it, except the root."""
    while len(path) > 1:
        yield path
        path = path.rpartition("/")[0]


def _matches(path: str, pattern: str) -> bool:
    return path.count("/") == pattern.count("/") and fnmatchcase(path, pattern)


@dataclass
class Disk:
    folders: set[str]  # that exist without the tool
    image: str = ""  # that it starts from
    from_context: set[str] = field(default_factory=set)  # folders that a COPY filled with a folder of the repository
    unsure: set[str] = field(default_factory=set)  # those of them that the base image may lack after all
    files: dict[str, frozenset[str]] = field(default_factory=dict)  # likewise, a few names by folder
    named: set[str] = field(default_factory=set)  # by steps that stay
    own: dict[str, bool] = field(default_factory=dict)  # what only the tool's steps made, and whether it is the binary
    holders: dict[str, set[str]] = field(default_factory=dict)  # of those, by each folder above them
    owed: dict[str, str] = field(default_factory=dict)  # folders that they may have made, with the owner and mode
    origins: dict[str, int] = field(default_factory=dict)  # where in the file each of both came from
    leftovers: set[str] = field(default_factory=set)  # patterns of the caches that they may have made on the side
    may_lack_it: bool = False  # the install is conditional, so a test for the tool can go either way

    @classmethod
    def of_image(cls, image: str) -> "Disk":
        if image == "scratch":
            return cls({"/"})
        usual = _IN_SMALL_IMAGES if re.search("distroless|busybox", image) else USUAL_FOLDERS
        folders = usual | (GO_FOLDERS if "golang" in image else set())
        # Alpine has no /usr/local/sbin.
        unsure = folders & {"/usr/local/sbin"} if _FULL_DISTRIBUTION.fullmatch(image) else folders - {"/"}
        return cls(folders, image, unsure=unsure)

    def copy(self) -> "Disk":
        twin = Disk(**{name: copy(value) for name, value in vars(self).items()})
        twin.holders = {folder: set(paths) for folder, paths in self.holders.items()}
        return twin

    def is_folder(self, path: str) -> bool:
        return path in self.folders or path in self.owed or path in self.holders or path.endswith("/bin")

    def is_own(self, path: str) -> bool:
        if WILDCARD.search(path) and is_tool_file(path):
            return bool(self.covered(path))
        return any(each in self.own for each in lineage(path))

    def is_vendored(self, path: str) -> bool:
        """Whether it is a copy of the tool that came with a folder of the repository, which is to lose it too."""
        return is_tool_file(path) and not self.from_context.isdisjoint([*lineage(path), "/"])

    def covered(self, pattern: str) -> dict[str, str]:
        """The tool's files that a path or wildcard takes, each with the match that it is or lies in."""
        wildcard = WILDCARD.search(pattern)
        if not wildcard:
            return dict.fromkeys([pattern] if pattern in self.own else self.holders.get(pattern, ()), pattern)
        below = self.holders.get(posixpath.dirname(pattern[: wildcard.start()]), ())
        return {path: each for path in below for each in lineage(path) if _matches(each, pattern)}

    def leftover_at(self, pattern: str) -> str | None:
        """The start of a path or wildcard that may lead into a leftover."""
        for each in lineage(pattern) if self.leftovers else ():
            if any(fnmatchcase(each, leftover) or _matches(leftover, each) for leftover in self.leftovers):
                return each
        return None

    def has_other_match(self, pattern: str) -> bool:
        folder = posixpath.dirname(pattern)
        others = [posixpath.join(folder, name) for name in self.files.get(folder, ())]
        others += [each for each in self.covered(pattern).values() if each in self.folders]
        return any(_matches(each, pattern) and "/." not in each for each in others)

    def add_own(self, path: str, offset: int, *, binary: bool) -> None:
        self.own[path], self.origins[path] = binary, offset
        for folder in [*lineage(posixpath.dirname(path)), "/"]:
            self.holders.setdefault(folder, set()).add(path)

    def owe(self, folder: str, offset: int, manner: str) -> None:
        for each in lineage(folder):
            is_there = each in self.folders and each not in self.unsure
            if not is_there and each not in self.owed and not self.is_own(each):
                self.owed[each], self.origins[each] = manner, offset

    def add_folder(self, folder: str, manner: str | None = None) -> None:
        """A step that stays makes it, and so stands in for a step of the tool's that made it in the same manner."""
        for each in lineage(folder):
            if self.owed.get(each, manner) == manner:
                self.owed.pop(each, None)
                self.folders.add(each)
                self.unsure.discard(each)

    def confirm(self, folder: str) -> None:
        """The base image turns out to have it."""
        if folder in self.unsure:
            self.unsure.remove(folder)
            self.owed.pop(folder, None)

    def add_file(self, path: str) -> None:
        folder, name = posixpath.split(path)
        if len(names := self.files.get(folder, frozenset())) < 16 and not WILDCARD.search(name):
            self.files[folder] = names | {name}

    def delete(self, pattern: str) -> None:
        for path in self.covered(pattern):
            del self.own[path]
            for folder in [*lineage(posixpath.dirname(path)), "/"]:
                self.holders[folder].discard(path)

    def forget(self, pattern: str) -> None:
        """Other work may have deleted it."""
        self.files.pop(posixpath.dirname(pattern), None)
        if pattern in self.folders or pattern in self.files or WILDCARD.search(pattern):
            start = WILDCARD.split(pattern)[0]
            self.folders -= {each for each in self.folders if each.startswith(start) and each != start + "/"} - {"/"}
            self.files = {folder: names for folder, names in self.files.items() if not folder.startswith(start)}
