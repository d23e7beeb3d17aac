"""A bound on the memory that callers hold, whether in connections, headers or bodies.

uvicorn bounds neither headers nor pipelined requests, and its `limit_concurrency` turns the newest caller away, so
idle callers could lock the API server out. `LimitedConnection` counts what arrives before uvicorn sees it, and the
middleware `ReleaseWhenAnswered` takes it off the count.
"""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, cast

import httptools
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from webhook.metrics import CONNECTIONS_DROPPED

MOST_CONNECTIONS = 512
MOST_UNANSWERED_BYTES = 24 * 1024 * 1024
LARGE_REQUEST = 64 * 1024
BYTES_PER_HEADER = 128  # that Python needs to hold one, beside its text


class ConnectionLimits:
    """The oldest give way. An API server sends a review within milliseconds, so its own are the youngest."""

    def __init__(self) -> None:
        self._idle: dict[asyncio.Transport, None] = {}
        self._unanswered: dict[asyncio.Transport, int] = {}
        self._total = 0

    def opened(self, connection: asyncio.Transport) -> None:
        if len(self._idle) + len(self._unanswered) >= MOST_CONNECTIONS:
            self.drop(next(iter(self._idle or self._unanswered)), "connections")
        self._idle[connection] = None

    def received(self, connection: asyncio.Transport, size: int) -> None:
        self._idle.pop(connection, None)
        self._unanswered[connection] = self._unanswered.get(connection, 0) + size
        self._total += size
        while self._total > MOST_UNANSWERED_BYTES:
            large = (each for each, held in self._unanswered.items() if held > LARGE_REQUEST)
            self.drop(next(large, next(iter(self._unanswered))), "bytes")

    def held_by(self, connection: asyncio.Transport) -> int:
        return self._unanswered.get(connection, 0)

    def answered(self, connection: asyncio.Transport) -> None:
        self.forget(connection)
        if not connection.is_closing():
            self._idle[connection] = None

    def forget(self, connection: asyncio.Transport) -> None:
        self._idle.pop(connection, None)
        self._total -= self._unanswered.pop(connection, 0)

    def drop(self, connection: asyncio.Transport, limit: str) -> None:
        self.forget(connection)
        connection.abort()
        CONNECTIONS_DROPPED.labels(limit).inc()


_LIMITS = ConnectionLimits()  # one for the process, as its memory is
_CONNECTION: ContextVar["LimitedConnection"] = ContextVar("connection")  # each request's task inherits it


class _JoiningTransport:
    """uvicorn writes a response's head and body apart, which takes a second TLS record and a second system call."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._head = transport, b""
        self.is_closing = transport.is_closing
        self.expects_head = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if self.expects_head:
            self._head, self.expects_head = data, False
        else:
            self._transport.write(self._head + data)
            self._head = b""


class LimitedConnection(asyncio.Protocol):
    """For uvicorn's `http` option. It passes on to uvicorn's own protocol all that is within the limits."""

    def __init__(self, **options: Any) -> None:
        self._http = HttpToolsProtocol(**options)
        self._parser = httptools.HttpRequestParser(self)  # only to count headers and requests
        self._new_headers = self._open_requests = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._writer = _JoiningTransport(self._transport)
        self._http.connection_made(cast(asyncio.Transport, self._writer))
        _LIMITS.opened(self._transport)

    def connection_lost(self, exc: Exception | None) -> None:
        _LIMITS.forget(self._transport)
        self._http.connection_lost(None)  # after an error, uvicorn would leave its idle timer holding the connection
        del self._parser  # it refers back to us, which would keep the buffers until the next garbage collection

    def data_received(self, data: bytes) -> None:
        self._new_headers = 0
        with suppress(httptools.HttpParserError, httptools.HttpParserUpgrade):  # uvicorn answers those
            self._parser.feed_data(data)
        if self._open_requests > 1:  # no API server does this
            _LIMITS.drop(self._transport, "pipelining")
            return
        _LIMITS.received(self._transport, len(data) + self._new_headers * BYTES_PER_HEADER)
        token = _CONNECTION.set(self)
        self._http.data_received(data)
        _CONNECTION.reset(token)

    def pause_writing(self) -> None:
        self._http.pause_writing()

    def resume_writing(self) -> None:
        self._http.resume_writing()

    def on_header(self, _name: bytes, _value: bytes) -> None:
        self._new_headers += 1

    def on_headers_complete(self) -> None:
        self._open_requests += 1

    def start_response(self, start: Message, method: str) -> None:
        self._writer.expects_head = method == "POST"  # its answer always has a body, which follows at once
        if _LIMITS.held_by(self._transport) > LARGE_REQUEST:  # its TLS buffers have grown, and never shrink
            start["headers"] = [*start["headers"], (b"connection", b"close")]

    def answered(self) -> None:
        self._open_requests -= 1
        _LIMITS.answered(self._transport)


class ReleaseWhenAnswered:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        connection = _CONNECTION.get()

        def send_on_connection(message: Message) -> Awaitable[None]:
            if message["type"] == "http.response.start":
                connection.start_response(message, scope["method"])
            return send(message)

        try:
            await self._app(scope, receive, send_on_connection)
        finally:
            connection.answered()
