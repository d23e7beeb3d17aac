"""The name of an object that something belongs to: a pod, a workload or a finding."""

from typing import NamedTuple


class Owner(NamedTuple):
    namespace: str
    kind: str
    name: str
    api_version: str = ""
