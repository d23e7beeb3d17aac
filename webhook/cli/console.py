"""Data goes to stdout and all else to stderr. Colour and progress are for terminals only."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from webhook.errors import UserError, printable

_DIFF_COLOURS = {"+": "32", "-": "31", "@": "36"}


def say(*lines: str) -> None:
    for line in lines:
        print(printable(line), file=sys.stderr)


def emit(data: str | bytes) -> None:
    """Always UTF-8, whatever the locale."""
    unwritten = memoryview(data.encode(errors="surrogateescape") if isinstance(data, str) else data)
    try:
        while unwritten:  # under PYTHONUNBUFFERED, a disk that fills up takes a part and reports no error
            unwritten = unwritten[sys.stdout.buffer.write(unwritten) :]
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UserError(f"cannot write to stdout: {error.strerror}") from error


def emit_diff(lines: list[str]) -> None:
    """Exact in a pipe, so that `git apply` takes it."""
    if not sys.stdout.isatty():
        emit("".join(lines))
        return
    for line in lines:
        colour = None if os.environ.get("NO_COLOR") else _DIFF_COLOURS.get(line[0])
        text = printable(line.rstrip("\r\n").expandtabs())
        emit(f"\x1b[{colour}m{text}\x1b[0m\n" if colour else f"{text}\n")


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("") as status:
        yield lambda text: status.update(Text(printable(text)))
