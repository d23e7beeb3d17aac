"""Data goes to stdout and all else to stderr. Colour and wrapping are for terminals only."""

import sys

from webhook import progress
from webhook.errors import UserError, printable
from webhook.reports.layout import Line, width_of, wrap

_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def say(*lines: Line) -> None:
    """Messages, on stderr."""
    progress.erase()
    width = width_of(sys.stderr)
    sys.stderr.writelines(wrap(line, width, hang=4) for line in lines)


def emit(data: str | bytes) -> None:
    """Data, on stdout. Always UTF-8, whatever the locale."""
    progress.erase()
    try:
        with open(sys.stdout.fileno(), "wb", closefd=False) as stdout:
            stdout.write(data.encode(errors="surrogateescape") if isinstance(data, str) else data)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UserError(f"cannot write to stdout: {error.strerror}") from error


def emit_diff(lines: list[str]) -> None:
    """Exact in a pipe, so that `git apply` takes it."""
    if not sys.stdout.isatty():
        emit("".join(lines))
        return
    from rich.console import Console
    from rich.text import Text

    text, console = Text(), Console()
    for line in lines:
        text.append(printable(line.rstrip("\r\n").expandtabs()) + "\n", _DIFF_COLOURS.get(line[0]))
    with console.capture() as drawn:
        console.print(text, end="", soft_wrap=True)
    emit(drawn.get())
