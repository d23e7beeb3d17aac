"""A right that some part of podwright needs. The chart's roles and `doctor` both come from these."""

from typing import NamedTuple


class Permission(NamedTuple):
    resource: str  # with its group, as kubectl spells it: leases.coordination.k8s.io
    verbs: str  # separated by spaces
    name: str = ""  # of the one object that it is limited to
    own_namespace: bool = False
    when: str = ""  # the chart value that turns it on: a path, or path=value
    unless: str = ""  # a chart value that is true by default, and must be false as well

    @property
    def plural(self) -> str:
        return self.resource.partition(".")[0]

    @property
    def group(self) -> str:
        return self.resource.partition(".")[2]
