"""What the user has set aside, with `--ignore GLOB` or a `podwright: ignore` comment."""

import glob
import os
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path, PurePath
from typing import NamedTuple

from webhook.documents.text import FileError, decode, read_bytes

COMMENT, EXTERNAL = "podwright: ignore", "--ignore-external"
_MARK = re.compile(r"(?:#|//|/\*|--|;|\bREM\b)\s*podwright:\s*ignore(?![\w-])")
_SUBMODULE_PATH = re.compile(r'\s*path\s*=\s*"?([^"#;]*)')
_PACKED = re.compile(r"\.(?:tgz|tar\.gz)(?:/|$)")


def flag_for(name: str) -> str:
    """The option that sets aside this path and no other, ready for a shell."""
    return f"--ignore {shlex.quote(glob.escape(name if '/' in name or name == '.' else f'./{name}'))}"


class SetAside(NamedTuple):
    """One thing that a command left out on the user's word."""

    kind: str  # what the summary counts it as
    path: str
    line: int = 0  # none for the whole path
    globs: tuple[str, ...] = ()  # that match it


def counted(set_aside: Iterable[SetAside]) -> Counter[str]:
    """By kind. A place counts once, by whichever path it was reached."""
    return Counter({(os.path.realpath(each.path), each.line): each.kind for each in set_aside}.values())


def set_aside_lines(set_aside: Iterable[SetAside]) -> list[str]:
    listed = ", ".join(f"{count} {kind}{'s' * (count > 1)}" for kind, count in sorted(counted(set_aside).items()))
    return [f"Set aside by --ignore or a comment: {listed}."] if listed else []


def unused_globs(globs: Iterable[str], set_aside: Iterable[SetAside]) -> list[str]:
    used = {pattern for each in set_aside for pattern in each.globs}
    unused = [each for each in dict.fromkeys(globs) if each not in used]
    return [f"warning: --ignore {shlex.quote(each)} sets nothing aside" for each in unused]


class IgnoreRules:
    """Each question gives what is set aside, or None. Whoever acts on the answer keeps it for the summary."""

    def __init__(self, globs: Sequence[str], paths: Sequence[str], *, external: bool) -> None:
        """A glob starts in the current folder, or in any folder among the paths that are searched."""
        self._globs, self._external = globs, external
        self._roots = [root for path in paths if os.path.isdir(root := _absolute(path))]  # noqa: PTH112
        self._marked_lines = cache(_marked_lines)
        self._marked_submodules = cache(self._find_marked_submodules)
        self._matches = cache(self._match_globs)
        self._chart_above = cache(self._find_chart)

    def may_touch(self, texts: Iterable[str]) -> bool:
        return bool(self._globs) or self._external or any("podwright:" in text and _MARK.search(text) for text in texts)

    def path(self, name: str, kind: str = "file") -> SetAside | None:
        globs = self._matches(name)
        if chart := self.chart_of(name):
            globs += self._matches(str(chart / "Chart.yaml"))
        is_set_aside = globs or chart or (self._external and _PACKED.search(name))
        return SetAside(kind, name, globs=globs) if is_set_aside else None

    def line(self, name: str, line: int) -> SetAside | None:
        found = SetAside("mention", name) if line in self._marked_lines(name) else self.path(name, "mention")
        return found._replace(line=line) if found else None

    def external(self, name: str, kind: str) -> SetAside | None:
        """For a path that stands for something absent or remote."""
        return SetAside(kind, name) if self._external else self.path(name, kind)

    def absent_folder(self, name: str, kind: str) -> SetAside | None:
        path = _absolute(name)
        is_marked = any(path in self._marked_submodules(above) for above in path.parents)
        return SetAside(kind, name) if is_marked else self.external(name, kind)

    def chart_of(self, name: str) -> Path | None:
        """The chart that is set aside, if the path lies in one."""
        return self._chart_above(_absolute(name).parent)

    def _find_chart(self, folder: Path) -> Path | None:
        """The outermost chart around a folder that is set aside."""
        if folder.parent != folder and (outer := self._chart_above(folder.parent)):
            return outer
        file = str(folder / "Chart.yaml")
        return folder if os.path.isfile(file) and (self._matches(file) or _lines(file)) else None  # noqa: PTH113

    def _find_marked_submodules(self, folder: Path) -> set[Path]:
        file = str(folder / ".gitmodules")
        marked, found, in_marked_section, path = self._marked_lines(file), set(), False, None
        for number, line in enumerate(_lines(file), 1):
            if line.lstrip().startswith("["):
                in_marked_section, path = False, None
            if match := _SUBMODULE_PATH.match(line):
                path = folder / match[1].strip()
            in_marked_section = in_marked_section or number in marked
            if in_marked_section and path:
                found.add(path)
        return found

    def _match_globs(self, name: str) -> tuple[str, ...]:
        return tuple(each for each in self._globs if self._fits(each, _absolute(name)))

    def _fits(self, pattern: str, path: Path) -> bool:
        parts = PurePath(os.path.normpath(pattern)).parts
        if not pattern or pattern.startswith("/"):
            return bool(pattern) and _starts_with(path.parts, parts)
        below = [path.relative_to(root).parts for root in self._roots if path.is_relative_to(root)]
        if "/" not in pattern.rstrip("/") and parts:  # as in .gitignore, a bare name counts at any depth
            names = {path.name, *(name for each in below for name in each)}
            if any(fnmatchcase(name, parts[0]) for name in names):
                return True
        from_here = PurePath(os.path.relpath(path)).parts
        if from_here[:1] != ("..",) or parts[:1] == ("..",):
            # What ./name means must not depend on the folders that are searched.
            below = [from_here] if pattern.split("/")[0] in (".", "..") else [*below, from_here]
        return any(_starts_with(each, parts) for each in below)


def _starts_with(path: tuple[str, ...], pattern: tuple[str, ...]) -> bool:
    if not pattern:
        return True
    if pattern[0] == "**":
        return any(_starts_with(path[skipped:], pattern[1:]) for skipped in range(len(path) + 1))
    return bool(path) and fnmatchcase(path[0], pattern[0]) and _starts_with(path[1:], pattern[1:])


def _absolute(name: str) -> Path:
    return Path(os.path.abspath(name))  # noqa: PTH100 - folds `..`


def _lines(file: str) -> list[str]:
    """Empty unless the file holds the comment."""
    try:
        text = decode(file, read_bytes(Path(file)))[0] if os.path.isfile(file) else ""  # noqa: PTH113
    except FileError:
        return []
    return re.split(r"\r\n|\n|\r", text) if _MARK.search(text) else []


def _marked_lines(file: str) -> set[int]:
    return set(_lines_under_comments(_lines(file)))


def _lines_under_comments(lines: list[str]) -> Iterator[int]:
    """A comment is about its own line. Alone on a line, it is about the next, with all that `\\` joins to it."""
    pending = False
    for number, line in enumerate(lines, 1):
        mark = _MARK.search(line)
        alone = bool(mark and not line[: mark.start()].strip(" \t{-<!#/"))
        if pending or (mark and not alone):
            yield number
        pending = alone or (pending and line.rstrip().endswith("\\"))
