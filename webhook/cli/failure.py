"""However a command fails, it says one line and exits 2. Python and typer would exit 1, which means findings."""

import functools
import os
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

import typer

from webhook.errors import UserError
from webhook.reports.layout import width_of, wrap

TRACEBACK_VARIABLE = "PODWRIGHT_TRACEBACK"


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    """Prepares a command's failure for the way out through typer."""

    @functools.wraps(command)
    def run(**options: Any) -> None:
        try:
            return command(**options)
        except MemoryError:
            pass  # its traceback holds on to the memory, without which Python can loop for ever in typer
        except (EOFError, typer.Abort) as error:  # typer would take either for a prompt that got no answer
            raise RuntimeError(repr(error)) from error
        raise UserError("out of memory")

    return run


def run_and_exit(program: Callable[[], object]) -> NoReturn:
    try:
        status = _exit_status(program)
    except Exception as error:
        status = 2
        with suppress(Exception):  # stderr may be what failed
            _report(error)
        for stream in sys.stdout, sys.stderr:
            with suppress(Exception):
                stream.close()  # or Python tries what is unwritten again as it exits, and makes the status 120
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
            sys.stderr.write(wrap(line, None))
    if not isinstance(error, BrokenPipeError):  # `| head` has seen enough
        sys.stderr.write(wrap(_cause_of(error), width_of(sys.stderr), "error: "))


def _cause_of(error: Exception) -> str:
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return f"unexpected {type(error).__name__}: {error}; for a bug report, run it again with {TRACEBACK_VARIABLE}=1"
