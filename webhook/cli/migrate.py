import gc
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from webhook import progress
from webhook.cli.options import (
    AsGroups,
    AsUser,
    ConfigFile,
    Connection,
    Context,
    Files,
    HelmSettings,
    HelmValues,
    Ignore,
    IgnoreExternal,
    Kubeconfig,
    Namespace,
    RequestTimeout,
)
from webhook.errors import UserError
from webhook.reports.terminal import say

if TYPE_CHECKING:
    from webhook.probes.rules.reasons import Reason


@progress.shown()
def migrate(
    paths: Annotated[list[str] | None, Argument(help="More files or folders, as with -f.", show_default=False)] = None,
    files: Files = None,
    write: Annotated[bool, Option("--write", help="Edit the files in place.")] = False,
    check: Annotated[bool, Option("--check", help="Exit 1 if anything would change.")] = False,
    raise_timeout: Annotated[
        bool,
        Option("--raise-timeout/--no-raise-timeout", help="Raise timeoutSeconds to what the tool's flags allowed."),
    ] = True,
    verified: Annotated[bool, Option("--verified", help="Change only what the cluster has proved.")] = False,
    vouch: Annotated[
        list[str] | None,
        Option("--vouch", metavar="REASON", help="Migrate despite this unproven reason. Repeatable."),
    ] = None,
    skip_unrelated: Annotated[
        bool, Option("--skip-unrelated", help="Treat named files as if they were found in a folder.")
    ] = False,
    ignore: Ignore = None,
    ignore_external: IgnoreExternal = False,
    namespace: Namespace = None,
    values: HelmValues = None,
    settings: HelmSettings = None,
    config: ConfigFile = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    as_user: AsUser = None,
    as_groups: AsGroups = None,
    request_timeout: RequestTimeout = None,
) -> None:
    """Rewrite probes in manifest files. Prints a diff; with -f - it prints the whole stream."""
    from webhook.core.install.views import NamespaceViews
    from webhook.documents.text import FileError
    from webhook.files.migrate.migration import Migrator, seeing_files
    from webhook.files.migrate.run import Delivery, run_migration
    from webhook.files.sources.files import STDIN, is_special_file
    from webhook.files.sources.interface import SourceOptions
    from webhook.files.sources.reading import read_inputs
    from webhook.probes.rules.reasons import Reason

    names = [*(files or ()), *(paths or ())]
    filtering = STDIN in names
    if not names:
        raise UserError("name the manifests with -f PATH, or -f - for stdin")
    if filtering and (write or set(names) != {STDIN}):
        raise UserError("-f - prints the result to stdout, so it cannot be used with --write or other files")
    if write and check:
        raise UserError("--write and --check exclude each other")

    vouched = _unproven_reasons(vouch or [])
    if verified and Reason.UNVERIFIED in vouched:
        raise UserError("--verified and --vouch unverified exclude each other")
    # Reading a pipe could wait for ever, and nothing could be written back.
    special = [name for name in names if write and is_special_file(name)]

    gc.disable()  # every parsed file lives until the end, so collections would only rescan them
    options = SourceOptions(
        tuple(values or ()),
        tuple(settings or ()),
        only_probes=True,
        skip_unrelated=skip_unrelated,
        ignore=tuple(ignore or ()),
        ignore_external=ignore_external,
    )
    inputs = read_inputs([name for name in names if name not in special], options)
    inputs = inputs.adding(errors=[FileError(name, None, "cannot write: not a regular file") for name in special])
    if verified:
        from webhook.core.install.live_views import LiveNamespaceViews

        cluster = Connection(kubeconfig, context, as_user, as_groups, request_timeout).open()
        views: NamespaceViews = LiveNamespaceViews(
            inputs.namespaces(), namespace, config, cluster, say, proof_needed=True
        )
    else:
        views = NamespaceViews(inputs.namespaces(), namespace, config)
    if write:
        delivery = Delivery.IN_PLACE
    elif filtering and not check:
        delivery = Delivery.FILTER
    else:
        delivery = Delivery.DIFF
    migrator = Migrator(
        inputs, seeing_files(inputs, lambda name: views.of(name).vouching(*vouched)), raise_timeout, verified
    )
    result = run_migration(migrator, delivery)
    if result.failed or (check and result.may_have_unread_probes):
        raise Exit(2)
    raise Exit(1 if check and result.has_edits else 0)


def _unproven_reasons(names: list[str]) -> "frozenset[Reason]":
    from webhook.probes.rules.reasons import Reason, ReasonClass

    unproven = [reason for reason in Reason if reason.kind is ReasonClass.UNPROVEN]
    for name in names:
        if name not in unproven:
            raise UserError(f"--vouch takes only an unproven reason, not {name!r}: {', '.join(unproven)}")
    return frozenset(reason for reason in unproven if reason in names)
