"""One line on stderr that says what a long run is doing. Like logging, any layer may report, and a command shows it."""

import itertools
import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from webhook.errors import printable
from webhook.reports.terminal import width_of

T = TypeVar("T")

_ERASE = "\r\x1b[K"
_SECONDS_BETWEEN_COUNTS = 0.1


@dataclass
class _Line:
    width: int | None = None  # None while progress is not shown
    is_drawn: bool = False


_line = _Line()


@contextmanager
def shown() -> Iterator[None]:
    """Only on a terminal that can erase a line. It decorates a command too."""
    _line.width = None if os.environ.get("TERM") == "dumb" else width_of(sys.stderr)
    try:
        yield
    finally:
        erase()
        _line.width = None


def report(activity: str) -> None:
    if _line.width:
        # A line that the terminal folded could not be erased, so each character must take one column.
        text = printable(activity).encode("ascii", "replace").decode()[: _line.width - 1]
        _write(_ERASE + text)
        _line.is_drawn = True


def counted(activity: str, items: Iterable[T]) -> Iterator[T]:
    """Not a generator, since closing one needs memory, and Python prints noise if that has run out."""
    reported = 0.0

    def note(count: int, item: T) -> T:
        nonlocal reported
        if _line.width and time.monotonic() - reported > _SECONDS_BETWEEN_COUNTS:
            reported = time.monotonic()
            report(f"{activity}: {count:,}")
        return item

    return map(note, itertools.count(1), items)


def erase() -> None:
    """Before anything else is printed."""
    if _line.is_drawn:
        _write(_ERASE)
        _line.is_drawn = False


def _write(text: str) -> None:
    print(text, end="", file=sys.stderr, flush=True)
