"""One line on stderr that says what a long run is doing. Like logging, any layer may report, and a command shows it."""

import itertools
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from webhook.errors import printable

if TYPE_CHECKING:
    from rich.live import Live

T = TypeVar("T")

_SECONDS_BETWEEN_COUNTS = 0.1

_live: "Live | None" = None  # while progress is shown


@contextmanager
def shown() -> Iterator[None]:
    """Only on a terminal. It decorates a command too."""
    global _live
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.live import Live

        # A timer would draw over the prompt of a kubeconfig's credential plugin.
        _live = Live(
            console=Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
    try:
        yield
    finally:
        erase()
        _live = None


def report(activity: str) -> None:
    if _live:
        from rich.text import Text

        _live.start()
        _live.console.show_cursor()  # or a signal would leave the shell without one
        _live.update(Text(printable(activity), no_wrap=True, overflow="crop"), refresh=True)


def counted(activity: str, items: Iterable[T]) -> Iterator[T]:
    """Not a generator, since closing one needs memory, and Python prints noise if that has run out."""
    reported = 0.0

    def note(count: int, item: T) -> T:
        nonlocal reported
        if _live and time.monotonic() - reported > _SECONDS_BETWEEN_COUNTS:
            reported = time.monotonic()
            report(f"{activity}: {count:,}")
        return item

    return map(note, itertools.count(1), items)


def erase() -> None:
    """Before anything else is printed."""
    if _live:
        _live.stop()
