"""A bound on the memory that callers hold, whether in connections, headers or bodies."""

import asyncio
from typing import ClassVar, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from webhook.metrics import CONNECTIONS_DROPPED
from webhook.server.held_writes import HeldWrites

MOST_CONNECTIONS = 512
MOST_UNANSWERED_BYTES = 24 * 1024 * 1024
LARGE_REQUEST = 64 * 1024


class Ledger:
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


class BoundedProtocol(HttpToolsProtocol):
    ledger: ClassVar[Ledger] = Ledger()  # one for the process, as its memory is

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.writes = HeldWrites(transport)
        self.ledger.opened(transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self.ledger.forget(self.transport)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self.ledger.received(self.transport, len(data))
        super().data_received(data)
        if self.pipeline:  # uvicorn would queue these without end, and no API server sends them
            self.pipeline.clear()
            self.ledger.drop(self.transport, "pipelining")

    def on_message_complete(self) -> None:
        if self.cycle and not self.expect_100_continue:
            self.cycle.transport = cast(asyncio.Transport, self.writes)  # no response of ours is streamed
        if self.ledger.held_by(self.transport) > LARGE_REQUEST:
            self.cycle.keep_alive = False  # its TLS buffers have grown, and never shrink
        super().on_message_complete()

    def on_response_complete(self) -> None:
        """Unlike uvicorn's, it sets no timer: the ledger bounds idle connections, and their callers close them."""
        self.ledger.answered(self.transport)
        self.writes.flush()
        if not self.transport.is_closing():
            self.flow.resume_reading()
