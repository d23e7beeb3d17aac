"""Running both ports in one event loop, and draining on SIGTERM."""

import asyncio
import os
import signal
import socket
import ssl
from collections.abc import Callable

import uvicorn
from starlette.types import ASGIApp

from webhook.errors import UserError
from webhook.server.connections import LimitedConnection, ReleaseWhenAnswered

IDLE_SECONDS = 24 * 3600  # the API server closes an idle connection sooner; if we did, a review might be on its way


def listen(host: str, port: int) -> socket.socket:
    """An empty host means every address, in both IP families where the machine has them."""
    try:
        if not host and socket.has_dualstack_ipv6():
            return socket.create_server(("", port), family=socket.AF_INET6, dualstack_ipv6=True)
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise UserError(f"cannot listen on {host}:{port}: {cause}") from error


def http_server(app: ASGIApp, tls: ssl.SSLContext | None = None, drain_seconds: int = 0) -> uvicorn.Server:
    config = uvicorn.Config(
        ReleaseWhenAnswered(app),
        http=LimitedConnection,
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        ssl_context_factory=(lambda *_: tls) if tls else None,
        timeout_keep_alive=IDLE_SECONDS,
        timeout_lame_duck=drain_seconds,
        timeout_graceful_shutdown=5,
    )
    return uvicorn.Server(config)


async def run_servers(
    webhook: uvicorn.Server,
    webhook_socket: socket.socket,
    status: uvicorn.Server,
    status_socket: socket.socket,
    on_stop: Callable[[], None],
) -> None:
    def stop() -> None:
        webhook.force_exit = webhook.should_exit  # a second signal skips the drain
        webhook.should_exit = True
        on_stop()

    status_task = asyncio.create_task(status.serve([status_socket]))
    webhook_task = asyncio.create_task(webhook.serve([webhook_socket]))
    await asyncio.sleep(0)  # each server takes the signals for itself as it starts, so ours must come after
    for number in signal.SIGTERM, signal.SIGINT:
        asyncio.get_running_loop().add_signal_handler(number, stop)
    await webhook_task
    status.should_exit = True
    await status_task
