"""Sending a response in one TLS record and one system call, where uvicorn would take two of each."""

import asyncio


class HeldWrites:
    """As much of a transport as uvicorn's response uses."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._held = transport, bytearray()
        self.write, self.is_closing = self._held.extend, transport.is_closing

    def flush(self) -> None:
        if self._held and not self.is_closing():
            self._transport.write(bytes(self._held))
        self._held.clear()

    def close(self) -> None:
        self.flush()
        self._transport.close()
