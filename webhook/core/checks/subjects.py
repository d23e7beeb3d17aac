"""What a rule can look at. `Routing` and `GuardedNamespace`, which are whole namespaces, have files of their own."""

from collections.abc import Callable
from dataclasses import dataclass, field

from webhook.config import Config
from webhook.core.checks.events import Denial, StepBack
from webhook.core.rules.namespace import NamespaceView
from webhook.kube.objects import AnyObject, Object, Strings
from webhook.kube.types import Node, Pod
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
    def migrate_advice(self) -> str:
        """A cluster may know more than the file, in either direction."""
        if self.operator:
            return f"the operator of {self.operator} writes this probe: set a grpc probe there, or ask its makers to"
        flags = "--verified " if self.view.evidence.namespaces else ""
        return f"run podwright migrate {flags}--write on the manifest"


@dataclass(slots=True)
class DeniedController:
    """A controller in scope, some of whose pods admission has refused."""

    denial: Denial | None
    step_backs: list[StepBack]
    view: NamespaceView
    template: Pod | None = None  # known for the built-in kinds, as is `wanted`
    wanted: int = 0
    pods: int = 0
    newest_pod: Pod | None = None

    def add_pod(self, pod: Pod) -> None:
        self.pods += 1
        known = [self.newest_pod] if self.newest_pod else []
        self.newest_pod = max([*known, pod], key=lambda each: each["metadata"]["creationTimestamp"])


@dataclass(slots=True)
class AuditedObject:
    """A workload or a Service."""

    obj: AnyObject
    config: Config


@dataclass(slots=True)
class AuditedNode:
    facts: Strings
    config: Config


@dataclass(slots=True)
class AuditedDaemonSet:
    """A live one, in scope."""

    obj: Object
    view: NamespaceView
    nodes_lacking_facts: Callable[[], list[Node]]
