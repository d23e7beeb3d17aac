"""A way to an API server, with the credentials that go with it."""

from typing import NamedTuple, Protocol

import urllib3

from webhook.kube.objects import Object

LONGEST_TIMEOUT = 2_000_000  # 23 days, which is about the most that a socket takes


class Overrides(NamedTuple):
    user: str = ""
    groups: tuple[str, ...] = ()
    timeout: float | None = None  # in seconds; None leaves each request its own

    def applied_to(self, user: Object) -> Object:
        """A kubeconfig's user, with each flag in place of its own field."""
        return user | {field: value for field, value in (("as", self.user), ("as-groups", self.groups)) if value}

    def as_flags(self) -> list[str]:
        return [*([f"--as={self.user}"] if self.user else []), *(f"--as-group={group}" for group in self.groups)]


NO_OVERRIDES = Overrides()


POOL_SIZE = 32


class Route(Protocol):
    server: str

    def request(
        self, method: str, target: str, body: bytes | None, headers: dict[str, str], timeout: float
    ) -> urllib3.BaseHTTPResponse:
        """One try, with the body unread. Raises urllib3's errors, or OSError, if the API server gave no answer."""

    def drop_connections(self) -> None: ...
