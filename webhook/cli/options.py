"""The options that several commands share, spelt as kubectl spells them."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from typer import Option

from webhook.errors import UserError

if TYPE_CHECKING:
    from webhook.kube.client.cluster import Cluster

Files = Annotated[
    list[str] | None,
    Option("--filename", "-f", metavar="PATH", help="A file, a folder, or - for stdin. Repeatable."),
]
Namespace = Annotated[str | None, Option("--namespace", "-n", help="The namespace. Default: the context's.")]
OwnNamespace = Annotated[
    str | None, Option("--namespace", "-n", help="podwright's own. Default: the pod's, else podwright-system.")
]
AllNamespaces = Annotated[bool, Option("--all-namespaces", "-A", help="Every namespace.")]
Selector = Annotated[str | None, Option("--selector", "-l", help="A label selector.")]
Kubeconfig = Annotated[Path | None, Option("--kubeconfig", help="The kubeconfig file. Default: as kubectl.")]
Context = Annotated[str | None, Option("--context", help="The kubeconfig context.")]
AsUser = Annotated[str | None, Option("--as", metavar="USER", help="Act as this user or ServiceAccount.")]
AsGroups = Annotated[
    list[str] | None, Option("--as-group", metavar="GROUP", help="With --as, act as this group's member. Repeatable.")
]
RequestTimeout = Annotated[
    str | None,
    Option("--request-timeout", metavar="DURATION", help="How long to wait for an answer, such as 5s. 0: no limit."),
]
ConfigFile = Annotated[Path | None, Option("--config", help="podwright's config file.")]
HelmValues = Annotated[
    list[str] | None, Option("--values", metavar="FILE", help="A values file for Helm charts. Repeatable.")
]
HelmSettings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Values for Helm charts, as in Helm. Repeatable.")
]
IgnoreExternal = Annotated[
    bool,
    Option("--ignore-external", help="Set aside absent dependencies and submodules, remote bases and packed charts."),
]
Ignore = Annotated[
    list[str] | None,
    Option("--ignore", metavar="GLOB", help="Set aside these files, submodules or charts. Repeatable."),
]


class Connection(NamedTuple):
    """The flags that say which cluster to ask, and as whom."""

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


def flags(values: Mapping[str, Sequence[object] | None]) -> list[str]:
    """The words that give these values again, for a command that we suggest."""
    return [word for flag, given in values.items() for value in given or () if value for word in (flag, str(value))]
