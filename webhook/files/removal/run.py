"""Carrying a removal out: as a diff, or in place."""

import copy
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from webhook import progress
from webhook.documents.dump import to_json
from webhook.documents.text import FileError, replace_file
from webhook.errors import UserError
from webhook.files.migrate.run import diff_of
from webhook.files.removal import report
from webhook.files.removal.plan import Planner, RemovalPlan, Status
from webhook.files.removal.report import NextSteps
from webhook.files.removal.repository import Repository
from webhook.files.removal.uses import Usage
from webhook.files.sources.account import Account
from webhook.files.sources.files import every_file
from webhook.files.sources.inputs import Inputs
from webhook.files.sources.interface import SourceOptions
from webhook.files.sources.problems import gap_lines
from webhook.files.sources.reading import read_inputs
from webhook.files.sources.set_aside import counted, set_aside_lines
from webhook.kube.client.errors import Forbidden
from webhook.kube.client.paths import path
from webhook.kube.images import short_name
from webhook.reports import terminal

if TYPE_CHECKING:
    from webhook.kube.client.cluster import Cluster


class Request(NamedTuple):
    paths: list[str]
    options: SourceOptions
    pairs: list[tuple[str, str]]  # each a Dockerfile, and an image that it builds
    assume_unused: bool
    steps: NextSteps


class RemovalResult(NamedTuple):
    failed: bool
    in_the_way: bool  # a use or a binary remains, or a Dockerfile must be left
    removable: bool


def run_removal(
    request: Request,
    live: "tuple[Cluster, str | None] | None",
    *,
    write: bool,
    as_json: bool,
) -> RemovalResult:
    """`live` is a cluster, and a namespace or None for all."""
    in_cluster = Usage()
    if live:
        cluster, namespace = live
        in_cluster.add_cluster(cluster, namespace)
        if namespace and not in_cluster.images and not cluster.find(path("serviceaccounts", namespace, "default")):
            raise UserError(f"the namespace {namespace} does not exist")  # it would look like one with no use
        if namespace:
            terminal.say(*_add_other_namespaces(in_cluster, cluster, namespace))

    inputs, account, plan = _read_and_plan(request, in_cluster)
    edits = [(each, each.dockerfile.edit) for each in plan.removals if each.status is Status.REMOVABLE]
    for removal, edit in edits:
        if write and edit and edit.file.path:
            try:
                replace_file(edit.file.path, edit.file.data, edit.data)
                removal.status = Status.REMOVED
            except FileError as error:
                inputs = inputs.adding(errors=[error])
        elif edit and not as_json:
            terminal.emit_diff(diff_of(edit))
    if as_json:
        terminal.emit(to_json(report.as_data(plan, request.steps, inputs.errors, counted(inputs.set_aside).total())))
    terminal.say(*inputs.idle_options, *report.as_lines(plan, request.steps))
    terminal.say(*gap_lines(inputs.gaps), *account.version_check_lines())
    if edits:
        terminal.say(*(warning for each in inputs.contents for warning in each.removal_warnings))
    terminal.say(*report.error_lines(inputs.errors), *set_aside_lines(inputs.set_aside), report.ELSEWHERE)
    terminal.say(*report.by_image(plan, request.steps))
    left = any(each.status in (Status.IN_USE, Status.BY_HAND, Status.UNKNOWN) for each in plan.removals)
    return RemovalResult(bool(inputs.errors), left or bool(plan.uses or plan.binaries or plan.blind_spot), bool(edits))


def _add_other_namespaces(usage: Usage, cluster: "Cluster", asked: str) -> list[str]:
    """The same image may run in any. Gives a note on those that the user may not read."""
    with suppress(Forbidden):
        usage.add_cluster(cluster, None)
        return []
    try:
        others = [each["metadata"]["name"] for each in cluster.list(path("namespaces"), metadata=True)]
    except Forbidden:
        return [f"note: you may not list namespaces, so only {asked} was asked"]
    unread = 0
    for name in sorted(set(others) - {asked}):
        try:
            usage.add_cluster(cluster, name)
        except Forbidden:
            unread += 1
    return [f"note: you may not read the workloads of {unread} namespaces, so those were not asked"]


def _read_and_plan(request: Request, in_cluster: Usage) -> tuple[Inputs, Account, RemovalPlan]:
    options = request.options
    repository = Repository({short_name(image) for _, image in request.pairs})
    for file in progress.counted("Searching files", every_file(request.paths, options.listings)):
        repository.add(file)

    # Manifests and charts that never mention the tool are slow, and matter only once nothing else is in the way.
    for only_probes in True, False:
        inputs = read_inputs(request.paths, replace(options, only_probes=only_probes, scripts=not only_probes))
        usage, account = copy.deepcopy(in_cluster), inputs.account()
        usage.add_files(inputs, account.uses)
        planner = partial(Planner, inputs, usage, repository, request.pairs, request.assume_unused)
        plan = planner().plan()
        if not any(each.may_go for each in plan.removals):
            break

    # A chart whose probes are all native gave no reason to render it. If that fails, it is just no evidence.
    for chart in (str(Path(each.file.name).parent) for each in inputs.contents if each.unrendered):
        if not any(each.lacks_evidence for each in plan.removals):
            break
        usage.add_images(read_inputs([chart], replace(options, whole=(chart,))))
        plan = planner().plan()
    planner().refuse_unknown_images()
    return inputs.adding([*usage.set_aside, *account.set_aside, *plan.set_aside]), account, plan
