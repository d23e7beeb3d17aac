"""Carrying a migration out: as a diff, in place, or as a filter."""

import codecs
import os
from contextlib import ExitStack
from enum import Enum, auto

from webhook import progress
from webhook.documents.diff import unified_diff
from webhook.documents.splice import Splice
from webhook.documents.text import FileError, replacing
from webhook.files.migrate.migration import Migration, Migrator
from webhook.files.migrate.summary import report_lines, summary_lines
from webhook.files.sources.interface import FileEdit
from webhook.files.sources.set_aside import flag_for
from webhook.reports import terminal


class Delivery(Enum):
    DIFF = auto()
    IN_PLACE = auto()
    FILTER = auto()  # the whole of stdin, changed or not, to stdout


def run_migration(migrator: Migrator, delivery: Delivery) -> list[FileEdit]:
    """A file that fails joins the inputs' errors, and does not stop the others."""
    inputs = migrator.inputs
    migrations: list[Migration] = []
    unreadable = [error.file for error in inputs.errors if os.path.isfile(error.file)]  # noqa: PTH113 - it never raises
    # Nothing is printed until all is written, since a closed pipe ends the program.
    for contents in progress.counted("Checking the edits of files", inputs.contents):
        try:
            migration = migrator.migrate(contents)
            if delivery is Delivery.IN_PLACE:
                _write(migration.edits)
        except FileError as error:
            inputs.errors.append(error)
        else:
            migrations.append(migration)
    edits = [edit for migration in migrations for edit in migration.edits]
    if delivery is Delivery.DIFF:
        for edit in edits:
            terminal.emit_diff(diff_of(edit))
    if delivery is Delivery.FILTER:
        terminal.emit(edits[0].data if edits else inputs.stdin)
    terminal.say(*report_lines(migrations, inputs), *inputs.version_checks, *inputs.notes())
    if flags := dict.fromkeys(map(flag_for, unreadable)):
        terminal.say(f"Mend what the errors name; or, if nothing there runs the tool, pass {' '.join(flags)}")
    if any(inputs.resources()) or inputs.unexplained() or inputs.passed_over or inputs.set_aside:
        done = delivery is not Delivery.DIFF
        terminal.say(*summary_lines(migrations, inputs, done=done, from_cluster=migrator.proved_only))
    return edits


def _write(edits: list[FileEdit]) -> None:
    """The edits were proved together, so no file is replaced before every draft is on the disk."""
    with ExitStack() as drafts:
        for edit in edits:
            if edit.file.path:
                drafts.enter_context(replacing(edit.file.path, edit.file.data, edit.data))


def diff_of(edit: FileEdit) -> list[str]:
    name = edit.file.name.lstrip("/")
    mark = "\ufeff" if edit.file.encoding.mark == codecs.BOM_UTF8 else ""  # `git apply` looks for it
    splices = [Splice(start + len(mark), end + len(mark), text) for start, end, text in edit.splices]
    return unified_diff(mark + edit.file.text, mark + edit.text, f"a/{name}", f"b/{name}", splices)
