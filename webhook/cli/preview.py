import gc
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from webhook import progress
from webhook.cli.options import (
    AsGroups,
    AsUser,
    ConfigFile,
    Connection,
    Context,
    Files,
    Kubeconfig,
    Namespace,
    RequestTimeout,
)
from webhook.errors import UserError
from webhook.reports.terminal import say


@progress.shown()
def preview(
    workload: Annotated[
        list[str] | None, Argument(metavar="[KIND/NAME]", help="A live workload: deploy/orders.")
    ] = None,
    files: Files = None,
    node: Annotated[str | None, Option(help="A node of the cluster to bind to.")] = None,
    node_labels: Annotated[str | None, Option(metavar="K=V,...", help="The labels of an imagined node.")] = None,
    output: Annotated[Literal["diff", "yaml", "json", "patch"], Option("--output", "-o", help="The format.")] = "diff",
    namespace: Namespace = None,
    config: ConfigFile = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    as_user: AsUser = None,
    as_groups: AsGroups = None,
    request_timeout: RequestTimeout = None,
) -> None:
    """Show a pod as it would be after admission and binding. Writes nothing."""
    from webhook.audit.preview.output import print_previews
    from webhook.audit.preview.run import described_node, preview_all
    from webhook.core.install.views import NamespaceViews
    from webhook.files.sources.reading import read_inputs

    if bool(workload) == bool(files):
        raise UserError("name either a live workload, such as deploy/orders, or files with -f")
    if node and node_labels is not None:
        raise UserError("--node and --node-labels exclude each other")
    imagined_node = None if node_labels is None else described_node(node_labels)
    gc.disable()  # every parsed file lives until the end, so collections would only rescan them
    inputs = read_inputs(files or [])
    connection = Connection(kubeconfig, context, as_user, as_groups, request_timeout)
    if workload or node or connection.names_a_cluster:
        from webhook.core.install.live_views import LiveNamespaceViews

        live = LiveNamespaceViews(inputs.namespaces(), namespace, config, connection.open(), say)
        previews = preview_all(inputs, workload or [], live, live.cluster, node, imagined_node, say)
    else:
        views = NamespaceViews(inputs.namespaces(), namespace, config)
        previews = preview_all(inputs, [], views, None, node, imagined_node, say)
    print_previews(previews, output)
    if files:
        say(*inputs.notes())
    if not previews and any(inputs.resources()):
        say("error: none of these objects describes a pod")
    raise Exit(2 if inputs.errors or not previews else 0)
