"""A TLS connection that carries lines. asyncio's own take five times the memory, and there is one for each node."""

import asyncio
import socket
import ssl
from collections.abc import Callable
from functools import partial
from typing import TypeVar

T = TypeVar("T")
_TLS_RECORD = 16 * 1024


class Connection:
    """It reads only when asked to, so what a caller sends unasked waits in the kernel."""

    def __init__(self, plain: socket.socket, tls: ssl.SSLContext) -> None:
        plain.setblocking(False)
        self._socket = tls.wrap_socket(plain, server_side=True, do_handshake_on_connect=False)

    async def write(self, line: bytes) -> None:
        while line:
            line = line[await self._when_ready(partial(self._socket.send, line)) :]

    async def read_line(self, longest: int) -> bytearray:
        line = bytearray()
        while not line.endswith(b"\n"):
            if not (part := await self._when_ready(lambda: self._socket.recv(_TLS_RECORD))):
                raise EOFError
            line += part
            if len(line) > longest:
                raise ValueError("the line is too long")
        return line

    def close(self) -> None:
        self._socket.close()

    async def _when_ready(self, operation: Callable[[], T]) -> T:
        """The first one does the handshake too."""
        loop, descriptor = asyncio.get_running_loop(), self._socket.fileno()
        while True:
            ready = asyncio.Event()
            try:
                return operation()
            except ssl.SSLWantReadError:
                loop.add_reader(descriptor, ready.set)
            except ssl.SSLWantWriteError:
                loop.add_writer(descriptor, ready.set)
            try:
                await ready.wait()
            finally:
                loop.remove_reader(descriptor)
                loop.remove_writer(descriptor)
