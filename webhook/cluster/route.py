"""A way to an API server, with the credentials that go with it."""

from typing import Protocol

import urllib3

POOL_SIZE = 32


class Route(Protocol):
    server: str

    def request(
        self, method: str, target: str, body: bytes | None, headers: dict[str, str], timeout: float
    ) -> urllib3.BaseHTTPResponse:
        """One try, with the body unread. Raises urllib3's errors, or OSError, if the API server gave no answer."""

    def drop_connections(self) -> None: ...
