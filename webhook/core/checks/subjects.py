"""What the audit gives to the rules of every feature. What only one feature looks at is defined beside its rules."""

from dataclasses import dataclass, field

from webhook.config import Config
from webhook.core.rules.namespace import NamespaceView
from webhook.kube.objects import AnyObject, Strings
from webhook.kube.types import Pod
from webhook.reports.problem import NextStep
from webhook.topology.rules.ownership import OwnerSpec


@dataclass(slots=True)
class AuditedPod:
    """A live pod or a template."""

    pod: Pod
    view: NamespaceView
    facts: Strings | None = None  # of its node, for a live pod whose topology podwright should deliver
    now: float = 0  # set only for a live pod
    owner_spec: OwnerSpec | None = None  # of a live pod's built-in controller
    events: Strings = field(default_factory=dict)  # what podwright's Events say about it, by reason
    operator: str = ""  # its top owner as KIND/NAME, if that is not built in
    before_opt_in: bool = False  # it is live, in a namespace that is not in scope

    @property
    def migrate_advice(self) -> NextStep:
        """A cluster may know more than the file, in either direction."""
        if self.operator:
            return NextStep(
                f"the operator of {self.operator} writes this probe: set a grpc probe there, or ask its makers to"
            )
        command = f"podwright migrate {'--verified ' if self.view.evidence.namespaces else ''}--write"
        return NextStep(f"run {command} on the manifest", command)


@dataclass(slots=True)
class AuditedObject:
    """A workload or a Service."""

    obj: AnyObject
    config: Config
