"""The name of an object that something belongs to: a pod, a workload or a finding."""

from typing import NamedTuple


class Owner(NamedTuple):
    namespace: str
    kind: str
    name: str
    api_version: str = ""

    @property
    def identity(self) -> tuple[str, str, str]:
        """The same in every API version."""
        return self.namespace, self.kind, self.name

    @property
    def title(self) -> str:
        return f"{self.kind}/{self.name}"
