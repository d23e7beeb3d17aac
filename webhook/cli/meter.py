from pathlib import Path
from typing import Annotated

from typer import Option

from webhook.cli.options import Context, Kubeconfig, OwnNamespace
from webhook.errors import UserError

_TOKEN_FILE = Path("/var/run/secrets/podwright/token")


def meter(
    token_file: Annotated[Path, Option(help="The pod's token for the audience podwright.dev/meter.")] = _TOKEN_FILE,
    namespace: OwnNamespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Count this node's traffic. The chart runs it on every node."""
    import signal
    import sys

    from webhook.kube.client.cluster import Cluster
    from webhook.server.logs import log_as_json
    from webhook.zones.meter.agent import Meter

    if not token_file.is_file():
        raise UserError(f"there is no token at {token_file}. To run the meter, set the chart value meter.enabled")
    log_as_json()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # a container's first process would ignore it
    cluster = Cluster(kubeconfig, context, serving=True)
    Meter(cluster, namespace or cluster.own_namespace, token_file).run()
