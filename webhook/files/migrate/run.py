"""Carrying a migration out, as a diff, in place or as a filter, and telling the user what it did and left."""

import codecs
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from enum import Enum, auto
from typing import NamedTuple

from webhook import progress
from webhook.documents.diff import unified_diff
from webhook.documents.splice import Splice
from webhook.documents.text import FileError, replacing
from webhook.files.migrate.migration import Migration, Migrator, ProbeDecision, after_migrations, freed_images
from webhook.files.sources.account import Account
from webhook.files.sources.files import ARCHIVES
from webhook.files.sources.inputs import Inputs
from webhook.files.sources.interface import FileEdit
from webhook.files.sources.mentions import Mention
from webhook.files.sources.problems import in_words
from webhook.files.sources.resource import Location
from webhook.files.sources.set_aside import flag_for, set_aside_lines
from webhook.probes.rules.reasons import Reason
from webhook.reports import terminal
from webhook.reports.problem import NextStep

_ONLY_LACK_A_SIGN = Reason.PORT_UNDECLARED, Reason.LIVENESS_ONLY  # and nothing speaks against the probe


class Delivery(Enum):
    DIFF = auto()
    IN_PLACE = auto()
    FILTER = auto()  # the whole of stdin, changed or not, to stdout


class MigrationResult(NamedTuple):
    failed: bool
    has_edits: bool
    may_have_unread_probes: bool  # in a chart that could not be rendered


def run_migration(migrator: Migrator, delivery: Delivery) -> MigrationResult:
    """A file that fails does not stop the others."""
    unreadable = [error.file for error in migrator.inputs.errors if os.path.isfile(error.file)]  # noqa: PTH113 - it never raises
    attempted, migrations, errors = [], [], []
    # Nothing is printed until all is written, since a closed pipe ends the program.
    for contents in progress.counted("Checking the edits of files", migrator.inputs.contents):
        try:
            attempted.append(migration := migrator.migrate(contents))
            if delivery is Delivery.IN_PLACE:
                _write(migration.fix.edits)
        except FileError as error:
            errors.append(error)
        else:
            migrations.append(migration)
    inputs = after_migrations(attempted, migrator.inputs)
    edits = [edit for migration in migrations for edit in migration.fix.edits]
    if delivery is Delivery.DIFF:
        for edit in edits:
            terminal.emit_diff(diff_of(edit))
    if delivery is Delivery.FILTER:
        terminal.emit(edits[0].data if edits else inputs.stdin)
    account = inputs.account()
    inputs = inputs.adding(account.set_aside, errors)
    terminal.say(*report_lines(migrations, account.uses), *account.version_check_lines(), *inputs.notes())
    if flags := " ".join(dict.fromkeys(map(flag_for, unreadable))):
        terminal.say(NextStep(f"Mend what the errors name; or, if nothing there runs the tool, pass {flags}", flags))
    if any(inputs.resources()) or account.uses or account.passed_over or inputs.set_aside:
        done = delivery is not Delivery.DIFF
        terminal.say(*_summary_lines(migrations, inputs, account, done=done, from_cluster=migrator.proved_only))
    return MigrationResult(bool(inputs.errors), bool(edits), bool(account.unread))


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


def report_lines(migrations: list[Migration], uses: list[Mention]) -> Iterator[NextStep]:
    """In the order of the files and their lines. One line may make many probes, through a template or an anchor."""
    subjects: dict[tuple[Location, str], dict[tuple[str, ...], list[str]]] = defaultdict(lambda: defaultdict(list))
    commands: dict[tuple[Location, str], str] = {}
    for decision in (decision for migration in migrations for decision in migration.decisions):
        resource, verdict = decision.resource, decision.verdict
        for saying in _sayings(decision):
            where = resource.origin.locate(decision.path), resource.origin.place(decision.path)
            subjects[where][saying].append(f"{resource.title} {verdict.name} {verdict.kind}")
            if decision.obstacle and not commands.get(where):
                commands[where] = decision.obstacle.next_step.command
    reports = [(use.location, _use_lines(use)) for use in uses]
    for (location, place), sayings in subjects.items():
        command = commands.get((location, place), "")
        told = ". Also ".join(
            f"{_first_of(names)}: {_unended(saying[0], command)}" for saying, names in sayings.items()
        )
        to_write = (NextStep(line) for saying in sayings for line in saying[1:])
        reports.append((location, [NextStep(f"{place}: {told}", command), *to_write]))
    return (line for _, lines in sorted(reports) for line in lines)


def _unended(sentence: str, command: str) -> str:
    """Without its full stop. A dot that ends a command is a path."""
    return sentence if command and sentence.endswith(command) else sentence.rstrip(".")


def _first_of(subjects: list[str]) -> str:
    others = len(set(subjects)) - 1
    return f"{subjects[0]} and {others} more" if others else subjects[0]


def _sayings(decision: ProbeDecision) -> Iterator[tuple[str, ...]]:
    """Each is a sentence, and then any lines to write."""
    verdict = decision.verdict
    if verdict.objections:
        vouch = f", or pass --vouch {verdict.reason}" if verdict.reason in _ONLY_LACK_A_SIGN else ""
        yield (f"kept ({verdict.reason}): {verdict.explanation}. Fix: {verdict.fix}{vouch}",)
        return
    if decision.obstacle:
        yield (f"left as it is: {in_words(decision.obstacle)}",)
    if not decision.change:
        return
    if instructions := decision.resource.origin.instructions(decision.change):
        yield tuple(instructions)
    if verdict.uses_variables:
        yield ("a native probe takes no variables, so it gets their present values",)
    if verdict.raised_timeout and not decision.change.timeout:
        seconds = verdict.raised_timeout
        yield (f"its old flags allowed {seconds} s; to keep that, set timeoutSeconds: {seconds}",)


def _use_lines(use: Mention) -> list[NextStep]:
    if use.file.lower().endswith(ARCHIVES):
        return [use.next_step.after(f"{use.file}: a use that we cannot edit, in {use.what}. Fix: ")]
    return [
        NextStep(f"{use.file}:{use.line}: a use that we cannot edit, in {use.what}"),
        use.next_step.after("  Fix: "),
    ]


def _summary_lines(
    migrations: list[Migration], inputs: Inputs, account: Account, *, done: bool, from_cluster: bool
) -> Iterator[str]:
    decisions = [decision for migration in migrations for decision in migration.decisions]
    changed = len([decision for decision in decisions if decision.change])
    files = sum(len(migration.fix.edits) for migration in migrations)
    kept = len(decisions) - changed
    uses = account.uses
    yield (
        f"Probes {'migrated' if done else 'to migrate'}: {changed} (files: {files}). Kept: {kept}. "
        f"Uses that we cannot edit: {len(uses)}."
    )
    if account.passed_over:
        yield f"Mentions of the tool that do not run it, and need no change: {len(account.passed_over)}."
    yield from set_aside_lines(inputs.set_aside)
    if kept or uses:
        yield "Not finished: what is listed above still needs the binary."
    if inputs.errors or inputs.gaps:
        yield "Not everything could be read, so more may need the binary."
    if images := freed_images(migrations, inputs, uses):
        yield f"{'Now' if done else 'After that'}, nothing in these files needs the binary in:"
        yield from (f"  {image}" for image in images)
    if changed and not from_cluster:
        yield "A native probe can fail behind a service mesh, or if the server listens only on loopback."
        yield "Files do not always show that. Pass --verified to change only what the cluster has proved."
