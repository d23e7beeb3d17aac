"""Carrying a removal out: as a diff, or in place."""

import copy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from webhook.cluster.paths import path
from webhook.documents.dump import to_json
from webhook.documents.text import FileError, replace_file
from webhook.errors import UserError
from webhook.migrate.run import diff_of
from webhook.removal import formats
from webhook.removal.clues import Clues
from webhook.removal.plan import Status, plan_removal
from webhook.removal.uses import Usage
from webhook.sources.files import InputFile
from webhook.sources.inputs import read_inputs
from webhook.sources.interface import SourceOptions
from webhook.terminal import Terminal

if TYPE_CHECKING:
    from webhook.cluster.client import Cluster


class Target(NamedTuple):
    dockerfile: str | None
    image: str | None


class RemovalResult(NamedTuple):
    failed: bool
    in_the_way: bool  # a use or a binary remains, or a Dockerfile must be left
    removable: bool


def run_removal(
    paths: list[str],
    options: SourceOptions,
    target: Target,
    live: "tuple[Cluster, str | None] | None",
    terminal: Terminal,
    *,
    write: bool,
    as_json: bool,
) -> RemovalResult:
    """`live` is a cluster, and a namespace or None for all."""
    clues, in_cluster = Clues(target.image), Usage()
    for given in map(Path, paths):
        files = [given / name for name in options.listings.of(given).files] if given.is_dir() else [given]
        for file in files:
            clues.add(InputFile(file, named=False))
    if live:
        cluster, namespace = live
        in_cluster.add_cluster(cluster, namespace)
        if namespace and not in_cluster.images and not cluster.find(path("serviceaccounts", namespace, "default")):
            raise UserError(f"the namespace {namespace} does not exist")  # it would look like one with no use

    # Manifests and charts that never mention the tool are slow, and matter only once nothing else is in the way.
    for only_probes in True, False:
        inputs = read_inputs(paths, replace(options, only_probes=only_probes, scripts=not only_probes))
        inputs.unsearched += [note for each in inputs.contents for note in each.absent]
        usage = copy.deepcopy(in_cluster)
        usage.add_files(inputs)
        plan = plan_removal(inputs, usage, clues, target.dockerfile, asked_cluster=bool(live))
        if not any(each.status is Status.REMOVABLE for each in plan.removals):
            break

    edits = [(each, each.dockerfile.edit) for each in plan.removals if each.status is Status.REMOVABLE]
    for removal, edit in edits:
        if write and edit and edit.file.path:
            try:
                replace_file(edit.file.path, edit.file.data, edit.data)
                removal.status = Status.REMOVED
            except FileError as error:
                inputs.errors.append(error)
        elif edit and not as_json:
            terminal.emit_diff(diff_of(edit))
    if as_json:
        terminal.emit(to_json(formats.as_data(plan, inputs.errors)))
    terminal.say(*inputs.idle_options)
    if edits:
        terminal.say(*(warning for each in inputs.contents for warning in each.removal_warnings))
    terminal.say(
        *formats.as_lines(plan), *inputs.skipped, *inputs.unsearched, *(f"error: {error}" for error in inputs.errors)
    )
    left = any(each.status in (Status.IN_USE, Status.BY_HAND, Status.UNKNOWN) for each in plan.removals)
    return RemovalResult(
        bool(inputs.errors), left or bool(plan.uses or plan.binaries or inputs.unsearched), bool(edits)
    )
