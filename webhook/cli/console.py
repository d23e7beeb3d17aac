"""Data goes to stdout and all else to stderr. Colour and wrapping are for terminals only."""

import os
import sys

from webhook import progress
from webhook.errors import UserError, printable
from webhook.reports.terminal import width_of
from webhook.reports.wrapping import wrap

_DIFF_COLOURS = {"+": "32", "-": "31", "@": "36"}


def say(*lines: str) -> None:
    progress.erase()
    width = width_of(sys.stderr)
    for line in lines:
        sys.stderr.write(wrap(line, width, hang=4))


def emit(data: str | bytes) -> None:
    """Always UTF-8, whatever the locale."""
    progress.erase()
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
