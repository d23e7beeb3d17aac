"""However a command fails, it says one line and exits 2. Python and typer would exit 1, which means findings."""

import functools
import os
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

import typer

from webhook.errors import UserError, printable
from webhook.reports.layout import width_of, wrap

TRACEBACK_VARIABLE = "PODWRIGHT_TRACEBACK"
_RESERVE_BYTES = 4 * 2**20  # never touched, and given up to report a MemoryError with


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    """Prepares a command's failure for the way out through typer."""

    @functools.wraps(command)
    def run(**options: Any) -> None:
        reserve = bytes(_RESERVE_BYTES)
        try:
            command(**options)
        except MemoryError:
            del reserve  # with no memory at all, Python can loop for ever in typer's `with` blocks
            raise
        except (EOFError, typer.Abort) as error:  # typer would take either for a prompt that got no answer
            raise RuntimeError(repr(error)) from error

    return run


def run_and_exit(program: Callable[[], object]) -> NoReturn:
    if sys.stderr is None:  # closed by the caller; print would use stdout in its place
        sys.stderr = open(os.devnull, "w")  # noqa: PTH123, SIM115
    try:
        status = _exit_status(program)
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
    except Exception as error:
        status = 2
        with suppress(Exception):  # stderr may be what failed
            _report(error)
        _drop_unwritable_output()
    sys.exit(status)


def _exit_status(program: Callable[[], object]) -> int | str | None:
    try:
        program()
    except KeyboardInterrupt:
        return 130
    except SystemExit as stop:
        cause = stop.__context__
        if stop.code in (None, 0, 2) or isinstance(cause, typer.Exit):
            return stop.code
        # A library gave up, as typer does on a closed pipe.
        raise (cause if isinstance(cause, Exception) else RuntimeError(repr(stop))) from None
    return 0


def _report(error: Exception) -> None:
    if os.environ.get(TRACEBACK_VARIABLE):
        for line in "".join(traceback.format_exception(error)).splitlines():
            print(printable(line), file=sys.stderr)
    if not isinstance(error, BrokenPipeError):  # `| head` has seen enough
        sys.stderr.write(wrap(_cause_of(error), width_of(sys.stderr), "error: "))


def _cause_of(error: Exception) -> str:
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return f"unexpected {type(error).__name__}: {error}; for a bug report, run it again with {TRACEBACK_VARIABLE}=1"


def _drop_unwritable_output() -> None:
    """Python would try it again as it exits, and then make the status 120."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            with suppress(OSError):
                stream.close()
