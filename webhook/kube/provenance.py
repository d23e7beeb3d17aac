"""Which cluster a report is about, and when it was made."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Self

from webhook.errors import printable
from webhook.kube.client.errors import Forbidden
from webhook.kube.client.paths import path
from webhook.kube.objects import Object, dig

if TYPE_CHECKING:  # an audit of files need not load the client
    from webhook.kube.client.cluster import Cluster


def _now() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True)
class Provenance:
    context: str | None  # None in a pod
    server: str
    uid: str | None  # of kube-system: in pods and through tunnels, clusters share their address too
    time: datetime = field(default_factory=_now)

    @classmethod
    def of(cls, cluster: "Cluster") -> Self:
        try:
            uid = dig(cluster.find(path("namespaces", name="kube-system")), "metadata", "uid")
        except Forbidden:
            uid = None
        return cls(cluster.context, cluster.server, uid)

    def renewed(self) -> Self:
        return replace(self, time=_now())

    @property
    def date(self) -> str:
        return self.time.strftime("%Y-%m-%dT%H:%M:%SZ")

    @property
    def cluster(self) -> dict[str, str | None]:
        return {"context": self.context, "server": self.server, "uid": self.uid}

    @property
    def title(self) -> str:
        return printable(f"{self.context} at {self.server}" if self.context else self.server)

    @property
    def description(self) -> str:
        uid = f" (UID {printable(self.uid)})" if self.uid else ""
        return f"{self.title}{uid}, {self.date}"

    @property
    def heading(self) -> str:
        return f"Cluster {self.description}"

    def as_data(self) -> Object:
        return {"cluster": self.cluster, "generatedAt": self.date}
