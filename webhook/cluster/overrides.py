"""What kubectl's --as, --as-group and --request-timeout change about a connection."""

from typing import NamedTuple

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
