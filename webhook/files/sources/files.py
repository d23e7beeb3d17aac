"""One file to read, which is opened only when it is asked for, and not kept if it is only searched."""

import io
import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from webhook.documents.text import Encoding, FileError, decode, read_bytes, read_stream, search_file, search_stream
from webhook.files.sources.listing import Listings
from webhook.probes.rules.command import MENTION

STDIN, STDIN_NAME = "-", "<stdin>"
ARCHIVES = (".tgz", ".tar.gz")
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


def every_file(paths: Iterable[str], listings: Listings) -> Iterator[InputFile]:
    """Whether or not it mentions the tool. Stdin and pipes are left out, since they can be read only once."""
    for path in paths:
        if os.path.isdir(path):  # noqa: PTH112
            yield from (InputFile(Path(path, name), named=False) for name in listings.of(Path(path)).files)
        elif path != STDIN and not is_special_file(path):
            yield InputFile(Path(path))


def may_matter(file: str, suffixes: tuple[str, ...]) -> bool:
    try:
        return file.lower().endswith(suffixes) or search_file(file, _MENTION)
    except FileError:
        return True  # and whoever reads it next says what is wrong


def is_special_file(path: str) -> bool:
    """Such as a pipe or a device."""
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)  # noqa: PTH110, PTH112, PTH113
