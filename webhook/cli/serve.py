from pathlib import Path
from typing import Annotated

from typer import Option

from webhook.cli.options import ConfigFile, Context, Kubeconfig, OwnNamespace
from webhook.errors import UserError


def serve(
    host: Annotated[str, Option(help="The address to listen on. Default: all.", show_default=False)] = "",
    port: Annotated[int, Option(min=1, max=65535, help="The TLS port for reviews.")] = 10250,
    metrics_port: Annotated[int, Option(min=1, max=65535, help="Plain /healthz, /readyz and /metrics.")] = 8080,
    cert_dir: Annotated[Path | None, Option(help="The folder with tls.crt and tls.key. Default: certs.")] = None,
    self_managed_tls: Annotated[
        bool, Option("--self-managed-tls", help="Keep a certificate in a Secret, and fill in caBundle.")
    ] = False,
    client_ca: Annotated[Path | None, Option(help="Accept only callers with a certificate from this CA.")] = None,
    namespace: OwnNamespace = None,
    drain_seconds: Annotated[int, Option(min=0, help="How long to go on answering after SIGTERM.")] = 3,
    config: ConfigFile = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Run the webhook and its controllers."""
    from webhook.server import serve as service

    if self_managed_tls and cert_dir:
        raise UserError("--self-managed-tls and --cert-dir exclude each other")
    directory = None if self_managed_tls else cert_dir or Path("certs")
    service.serve(
        service.Options(
            host, port, metrics_port, directory, client_ca, config, kubeconfig, context, namespace, drain_seconds
        )
    )
