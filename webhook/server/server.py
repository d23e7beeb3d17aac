"""HTTP: reviews on the TLS port, health and metrics on the plain one, and draining on SIGTERM."""

import asyncio
import os
import signal
import socket
import ssl
from collections.abc import Callable

import uvicorn
from fastapi import APIRouter, FastAPI
from fastapi.responses import PlainTextResponse, Response
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.types import ASGIApp, Receive, Scope, Send

from webhook.core.review import NotAReview, TooLarge
from webhook.errors import UserError
from webhook.metrics import REVIEWS, scrape
from webhook.server.connections import LimitedConnection, ReleaseWhenAnswered
from webhook.server.reviewer import Reviewer

REQUIRE_PATH = "/require"  # for the namespaces that fail closed
REVIEW_PATHS = ("/mutate", REQUIRE_PATH)
LARGEST_BODY = 8 * 1024 * 1024
IDLE_SECONDS = 24 * 3600  # the API server closes an idle connection sooner; if we did, a review might be on its way


class ReviewRoute:
    """Plain ASGI: FastAPI's request parsing would cost more than the review itself."""

    def __init__(self, reviewer: Reviewer) -> None:
        self._reviewer = reviewer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            sent = await _read_body(scope, receive)
            body = await self._reviewer.answer(sent, fail_closed=scope["path"] == REQUIRE_PATH)
        except (NotAReview, TooLarge) as error:
            REVIEWS.labels("other", "refused").inc()
            await PlainTextResponse(f"{error}\n", 413 if isinstance(error, TooLarge) else 400)(scope, receive, send)
            return
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": body})


async def _read_body(scope: Scope, receive: Receive) -> bytearray:
    declared = 0
    for name, value in scope["headers"]:
        if name == b"content-length":
            declared = int(value)
    body = bytearray()
    while declared <= LARGEST_BODY and len(body) <= LARGEST_BODY:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise NotAReview("the body ended early")
        body += message["body"]
        if not message["more_body"] and len(body) <= LARGEST_BODY:
            return body
    raise TooLarge("the body is larger than 8 MiB")


def review_app(reviewer: Reviewer) -> APIRouter:
    """The route handles its own errors, so the router is served bare. FastAPI's middleware would slow each review."""
    router, route = APIRouter(), ReviewRoute(reviewer)
    for path in REVIEW_PATHS:
        router.add_route(path, route, methods=["POST"])  # type: ignore[arg-type]
    return router


def _status_page(problems: list[str]) -> Response:
    return PlainTextResponse("\n".join(problems or ["ok"]) + "\n", 503 if problems else 200)


def status_app(unhealthy: Callable[[], list[str]], not_ready: Callable[[], list[str]]) -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.get("/healthz")
    async def healthz() -> Response:
        return _status_page(unhealthy())

    @app.get("/readyz")
    async def readyz() -> Response:
        return _status_page(not_ready())

    @app.get("/metrics")
    async def metrics() -> Response:
        return Response(scrape(), media_type=CONTENT_TYPE_LATEST)

    return app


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
