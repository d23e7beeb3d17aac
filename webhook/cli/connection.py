"""The flags that say which cluster to ask, and as whom."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from webhook.errors import UserError

if TYPE_CHECKING:
    from webhook.kube.client.cluster import Cluster


class Connection(NamedTuple):
    kubeconfig: Path | None
    context: str | None
    as_user: str | None
    as_groups: list[str] | None
    request_timeout: str | None

    @property
    def names_a_cluster(self) -> bool:
        return bool(self.kubeconfig or self.context)

    def open(self) -> "Cluster":
        from webhook.kube.client.cluster import Cluster
        from webhook.kube.client.kubeconfig import Overrides

        user, groups = self.as_user or "", tuple(self.as_groups or ())
        if not "".join([user, *groups]).isprintable():
            raise UserError("a name in --as or --as-group holds a line break or a control character")
        timeout = None if self.request_timeout is None else timeout_seconds(self.request_timeout)
        return Cluster(self.kubeconfig, self.context, overrides=Overrides(user, groups, timeout))

    def by_flag(self) -> dict[str, list[str]]:
        return {
            "--kubeconfig": [str(self.kubeconfig or "")],
            "--context": [self.context or ""],
            "--as": [self.as_user or ""],
            "--as-group": self.as_groups or [],
            "--request-timeout": [self.request_timeout or ""],
        }


def timeout_seconds(text: str) -> float:
    """As in kubectl, a bare whole number is seconds, and 0 is no limit."""
    from webhook.kube.client.kubeconfig import LONGEST_TIMEOUT
    from webhook.kube.objects import parse_duration

    seconds = parse_duration(f"{text}s" if re.fullmatch(r"\+?[0-9]+", text) else text)
    if seconds is None or seconds < 0:
        raise UserError(f"--request-timeout takes a duration such as 30, 500ms or 1m30s, or 0 for none, not {text!r}")
    return float(min(seconds or LONGEST_TIMEOUT, LONGEST_TIMEOUT))
