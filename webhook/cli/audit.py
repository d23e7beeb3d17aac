import gc
import sys
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Exit, Option

from webhook import progress
from webhook.cli.options import (
    AllNamespaces,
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
    Selector,
    flags,
)
from webhook.errors import UserError
from webhook.reports.layout import width_of
from webhook.reports.terminal import emit, say

if TYPE_CHECKING:
    from webhook.audit.report import Report
    from webhook.kube.client.cluster import Cluster

Format = Literal["table", "json", "sarif", "policyreport", "openreports", "html"]


@progress.shown()
def audit(
    files: Files = None,
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    selector: Selector = None,
    output: Annotated[Format, Option("--output", "-o", help="The format.")] = "table",
    fail_on: Annotated[Literal["warn", "fail", "never"], Option(help="The mildest result that exits 1.")] = "fail",
    publish: Annotated[
        bool, Option("--publish", help="Also write the reports into the cluster's report CRDs.")
    ] = False,
    ignore: Ignore = None,
    ignore_external: IgnoreExternal = False,
    values: HelmValues = None,
    settings: HelmSettings = None,
    config: ConfigFile = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    as_user: AsUser = None,
    as_groups: AsGroups = None,
    request_timeout: RequestTimeout = None,
) -> None:
    """Report on probes and topology, in files or in a cluster."""
    from webhook.audit.formats import FORMATS
    from webhook.audit.formats.sarif import overflow
    from webhook.audit.formats.table import ending
    from webhook.core.install.config_file import load_config
    from webhook.reports.finding import Result

    if publish and (files or selector):
        raise UserError("--publish replaces whole reports, so it cannot be used with -f or -l")
    if (ignore or ignore_external) and not files:
        raise UserError("--ignore sets files aside, so it needs -f")
    if files:
        from webhook.audit.from_files import audit_files
        from webhook.core.install.views import NamespaceViews
        from webhook.files.sources.interface import SourceOptions
        from webhook.files.sources.reading import read_inputs
        from webhook.files.sources.set_aside import set_aside_lines

        gc.disable()  # every parsed file lives until the end, so collections would only rescan them
        options = SourceOptions(
            tuple(values or ()),
            tuple(settings or ()),
            whole=tuple(files),
            ignore=tuple(ignore or ()),
            ignore_external=ignore_external,
        )
        inputs = read_inputs(files, options)
        report, inputs = audit_files(inputs, NamespaceViews(inputs.namespaces(), namespace, config).of, selector)
        if "-" not in files:
            reading = {"-f": files, "--values": values, "--set": settings, "--ignore": ignore}
            report.file_flags = flags(reading | {"-n": [namespace], "--config": [config]})
            report.file_flags += ["--ignore-external"] * ignore_external
        say(*inputs.notes(), *set_aside_lines(inputs.set_aside))
        failed = not inputs.found_manifests
    else:
        from webhook.audit.from_cluster import audit_cluster
        from webhook.core.install.find import find_install
        from webhook.kube.provenance import Provenance

        connection = Connection(kubeconfig, context, as_user, as_groups, request_timeout)
        cluster = connection.open()
        scope = None if all_namespaces else namespace or cluster.namespace
        install = find_install(cluster, load_config(config) if config else None)
        report = audit_cluster(cluster, install, scope, selector)
        report.provenance = Provenance.of(cluster)
        report.connection_flags = flags(connection.by_flag())
        say(*(f"note: {note}" for note in install.notes))
        failed = publish and not _publish(cluster, report, scope)
    if selector and not report.findings:
        say(f"note: no findings for -l {selector}; check that it matches something")
    if output == "sarif" and (warning := overflow(report)):
        say(f"warning: {warning}")
    emit(FORMATS[output](report))
    if output == "table":
        if width := width_of(sys.stdout):
            emit(ending(report, width))
        else:  # scripts read the table
            sys.stderr.write(ending(report, width_of(sys.stderr)))
    if failed or report.has(Result.ERROR):
        raise Exit(2)
    failing = {"fail": [Result.FAIL], "warn": [Result.FAIL, Result.WARN], "never": []}[fail_on]
    raise Exit(1 if report.has(*failing) else 0)


def _publish(cluster: "Cluster", report: "Report", namespace: str | None) -> bool:
    from webhook.audit.publish import NO_CRD, publish, served_kinds

    if not (kinds := served_kinds(cluster)):
        say(f"note: {NO_CRD}")
        return True
    publication = publish(cluster, report, kinds, namespace)
    say(*publication.lines())
    return not publication.refusals
