"""Finding the files that the command line names."""

import io
import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from webhook.documents.text import Encoding, FileError, decode, read_bytes, read_stream, search_file, search_stream
from webhook.files.sources.listing import Listings
from webhook.files.sources.set_aside import SetAside
from webhook.probes.rules.command import MENTION

STDIN, STDIN_NAME = "-", "<stdin>"
ARCHIVES = (".tgz", ".tar.gz")
_STRUCTURED = (".yaml", ".yml", ".json", "kustomization")  # these may matter without naming the tool
_MENTION = re.compile(MENTION.pattern.encode())


@dataclass(eq=False)
class InputFile:
    """Read on first use. Reading may raise FileError."""

    path: Path | None  # None for stdin
    named: bool = True  # on the command line, rather than found in a folder
    git_ignored: bool = False  # then it counts only as a plain manifest

    @cached_property
    def name(self) -> str:
        return str(self.path or STDIN_NAME)

    @cached_property
    def data(self) -> bytes:
        return read_bytes(self.path) if self.path else read_stream(self.name, sys.stdin.buffer)

    @cached_property
    def mentions_tool(self) -> bool:
        """False for a binary file. It decodes nothing, and keeps nothing of a file that was found in a folder."""
        return self.holds(_MENTION)

    def holds(self, *patterns: re.Pattern[bytes]) -> bool:
        """Whether a text file of any size has one of these short, lower-case ASCII patterns, in any case."""
        if self.path and not self.named and "data" not in vars(self):
            return search_file(self.name, *patterns)
        return search_stream(io.BytesIO(self.data).read, *patterns)

    @property
    def text(self) -> str:
        text, _ = self._decoded
        return text

    @property
    def encoding(self) -> Encoding:
        _, encoding = self._decoded
        return encoding

    @cached_property
    def _decoded(self) -> tuple[str, Encoding]:
        return decode(self.name, self.data)


@dataclass
class Search:
    """Gives the files that paths stand for, and keeps what it could not look into."""

    listings: Listings
    skip_unrelated: bool = False
    errors: list[FileError] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    set_aside: SetAside = field(default_factory=SetAside)

    def files(self, paths: list[str]) -> Iterator[InputFile]:
        for path in paths:
            if path == STDIN:
                yield InputFile(None)
            elif os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
                yield from self._below(Path(path))
            else:
                yield InputFile(Path(path), named=not (self.skip_unrelated and os.path.isfile(path)))  # noqa: PTH113

    def _below(self, folder: Path) -> Iterator[InputFile]:
        listing = self.listings.of(folder)
        for error in listing.errors:
            if self.set_aside.has_path(error.file):
                self.set_aside.count("folder", error.file)
            else:
                self.errors.append(error)
        for name, gap in listing.left_out.items():
            path = str(folder / name)
            if self.set_aside.has_submodule(path):
                self.set_aside.count(gap.what, path)
            else:
                self.notes.append(f"{path}: not fully searched, since {gap.cause}; {gap.remedy}")
        for name in listing.files:
            if name.lower().endswith(_STRUCTURED + ARCHIVES) or _may_mention_tool(f"{folder}/{name}"):
                yield InputFile(folder / name, named=False)
        yield from (InputFile(folder / name, named=False, git_ignored=True) for name in listing.ignored)


def every_file(paths: Iterable[str], listings: Listings) -> Iterator[InputFile]:
    """Whether or not it mentions the tool. Stdin and pipes are left out, since they can be read only once."""
    for path in paths:
        if os.path.isdir(path):  # noqa: PTH112
            yield from (InputFile(Path(path, name), named=False) for name in listings.of(Path(path)).files)
        elif path != STDIN and not is_special_file(path):
            yield InputFile(Path(path))


def _may_mention_tool(file: str) -> bool:
    try:
        return search_file(file, _MENTION)
    except FileError:
        return True  # and whoever reads it next says what is wrong


def is_special_file(path: str) -> bool:
    """Such as a pipe or a device."""
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)  # noqa: PTH110, PTH112, PTH113
