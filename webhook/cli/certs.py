import os
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from typer import Option

from webhook.errors import UserError
from webhook.names import INSTALL_NAMESPACE
from webhook.reports.terminal import say


def certs(
    cert_dir: Annotated[Path, Option(help="Where to write ca.crt, tls.crt and tls.key.")] = Path("certs"),
    namespace: Annotated[str, Option("--namespace", "-n", help="The namespace of the Service.")] = INSTALL_NAMESPACE,
    host: Annotated[list[str] | None, Option(help="Another DNS name or IP address. Repeatable.")] = None,
    days: Annotated[int, Option(min=1, max=3650, help="How long they are valid.")] = 365,
    force: Annotated[bool, Option("--force", help="Replace files that exist.")] = False,
) -> None:
    """Write a CA certificate and a serving pair."""
    from webhook.core.certificates import issue
    from webhook.names import service_host

    files = [cert_dir / name for name in ("ca.crt", "tls.crt", "tls.key")]
    if not force and (existing := [file for file in files if file.exists()]):
        raise UserError(f"{existing[0]} exists; pass --force to replace it")
    hosts = [service_host(namespace), "localhost", "127.0.0.1", *(host or ())]
    try:
        issued = issue(hosts, datetime.now(UTC), days)
    except ValueError as error:
        raise UserError(f"a host is neither a DNS name nor an IP address: {error}") from error
    try:
        cert_dir.mkdir(parents=True, exist_ok=True)
        # The old files stay until all the new ones are whole.
        with tempfile.TemporaryDirectory(dir=cert_dir, prefix=".podwright-") as drafts:
            for file, content, mode in zip(files, issued, (0o644, 0o644, 0o600), strict=True):
                with os.fdopen(os.open(Path(drafts, file.name), os.O_WRONLY | os.O_CREAT, mode), "wb") as stream:
                    stream.write(content)
            for file in files:
                Path(drafts, file.name).replace(file)
    except OSError as error:
        raise UserError(f"cannot write to {cert_dir}: {error.strerror}") from error
    say(f"Wrote {', '.join(map(str, files))} for {', '.join(hosts)}, valid for {days} days.")
