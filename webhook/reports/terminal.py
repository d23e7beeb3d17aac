"""Where a command's output goes, and how wide that is."""

import os
import sys
from typing import Protocol, TextIO

_DEFAULT_WIDTH = 80


def width_of(stream: TextIO) -> int | None:
    """None for a pipe or a file."""
    if not stream.isatty():
        return None
    return os.get_terminal_size(stream.fileno()).columns or _DEFAULT_WIDTH


def stdout_width() -> int | None:
    return width_of(sys.stdout)


class Terminal(Protocol):
    def say(self, *lines: str) -> None: ...

    def emit(self, data: str | bytes) -> None: ...

    def emit_diff(self, lines: list[str]) -> None: ...
