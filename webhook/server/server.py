"""Running both ports in one event loop, and draining on SIGTERM."""

import asyncio
import contextlib
import os
import signal
import socket
import ssl
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, cast

import uvicorn
from starlette.types import ASGIApp

from webhook.errors import UserError
from webhook.server.app import WebhookApp
from webhook.server.connections import BoundedProtocol
from webhook.server.reviewer import Reviewer
from webhook.server.shortcut import ShortcutProtocol


def listen(host: str, port: int) -> socket.socket:
    """An empty host means every address, in both IP families where the machine has them."""
    try:
        if not host and socket.has_dualstack_ipv6():
            return socket.create_server(("", port), family=socket.AF_INET6, dualstack_ipv6=True)
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise UserError(f"cannot listen on {host}:{port}: {cause}") from error


class Server(uvicorn.Server):
    def __init__(
        self,
        app: ASGIApp,
        tls: ssl.SSLContext | None = None,
        drain_seconds: int = 0,
        protocol: Callable[..., BoundedProtocol] = BoundedProtocol,
    ) -> None:
        options: dict[str, Any] = {"ssl_context_factory": lambda *_: tls} if tls else {}
        config = uvicorn.Config(
            app,
            http=cast(type[BoundedProtocol], protocol),
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            timeout_lame_duck=drain_seconds,
            timeout_graceful_shutdown=5,
            **options,
        )
        super().__init__(config)

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # run_servers handles them, for both servers at once


def review_server(reviewer: Reviewer, tls: ssl.SSLContext | None, drain_seconds: int) -> Server:
    return Server(WebhookApp(reviewer), tls, drain_seconds, partial(ShortcutProtocol, reviewer))


async def run_servers(
    webhook: Server,
    webhook_socket: socket.socket,
    status: Server,
    status_socket: socket.socket,
    on_stop: Callable[[], None],
) -> None:
    def stop() -> None:
        webhook.force_exit = webhook.should_exit  # a second signal skips the drain
        webhook.should_exit = True
        on_stop()

    for number in signal.SIGTERM, signal.SIGINT:
        asyncio.get_running_loop().add_signal_handler(number, stop)
    status_task = asyncio.create_task(status.serve([status_socket]))
    await webhook.serve([webhook_socket])
    status.should_exit = True
    await status_task
