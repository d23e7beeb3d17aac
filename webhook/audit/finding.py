"""What a rule looks at, and what it says."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from webhook.audit.events import Denial
from webhook.audit.routing import Routing
from webhook.cluster.provenance import Provenance
from webhook.kube.objects import AnyObject, FieldPath, Strings
from webhook.kube.types import Pod
from webhook.policy.config import Config
from webhook.policy.ownership import OwnerSpec
from webhook.policy.probes.verdict import NamespaceView


class _Ranked(StrEnum):
    @property
    def rank(self) -> int:
        return list(type(self)).index(self)


class Result(_Ranked):
    """Worst first."""

    FAIL = "fail"
    ERROR = "error"
    WARN = "warn"
    SKIP = "skip"
    PASS = "pass"


class Severity(_Ranked):
    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"


@dataclass(frozen=True)
class Rule:
    """A rule has a check for each kind of thing that it looks at. Checks are pure."""

    id: str  # never changes once released
    severity: Severity
    summary: str
    check_pod: Callable[["AuditedPod"], Iterable["Assessment"]] | None = None
    check_object: Callable[[AnyObject, Config], Iterable["Assessment"]] | None = None  # a workload or a Service
    check_node: Callable[[Strings, Config], Iterable["Assessment"]] | None = None  # given the node's facts
    check_routing: Callable[[Routing, Config], Iterable[tuple["Owner", "Assessment"]]] | None = None
    check_denied: Callable[["DeniedController"], Iterable["Assessment"]] | None = None


@dataclass(slots=True)
class AuditedPod:
    """A live pod or a template."""

    pod: Pod
    view: NamespaceView
    facts: Strings | None = None  # of its node, for a live pod whose topology podwright should deliver
    now: float = 0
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
    step_backs: list[str]  # the messages of podwright's Events
    view: NamespaceView
    template: Pod | None = None  # known for the built-in kinds, as is `wanted`
    wanted: int = 0
    pods: int = 0
    newest_pod: Pod | None = None

    def add_pod(self, pod: Pod) -> None:
        self.pods += 1
        known = [self.newest_pod] if self.newest_pod else []
        self.newest_pod = max([*known, pod], key=lambda each: each["metadata"]["creationTimestamp"])


class Assessment(NamedTuple):
    """What a rule says about one thing that it looked at."""

    rule: Rule
    result: Result
    reason: str
    message: str
    fix: str = ""
    container: str = ""
    probe: str = ""
    path: FieldPath = ()  # within what the rule looked at
    execs_per_minute: float = 0  # per pod, that migrating would save
    evidence: str = ""
    image: str = ""


class Owner(NamedTuple):
    namespace: str
    kind: str
    name: str
    api_version: str = ""


@dataclass(slots=True)
class Finding:
    """An assessment, with the object that it is about and where to find that."""

    owner: Owner
    assessment: Assessment
    count: int = 1
    opted_in: bool | None = None
    file: str = ""
    line: int = 0
    link: tuple[str, int] | None = None  # the file and line for another program to open, if not those above

    @property
    def identity(self) -> tuple[str, ...]:
        assessment = self.assessment
        return *self.owner[:3], assessment.rule.id, assessment.container, assessment.probe, assessment.reason, self.file

    @property
    def id(self) -> str:
        return hashlib.sha256("\0".join(self.identity).encode(errors="replace")).hexdigest()[:16]

    @property
    def urgency(self) -> tuple[int, int]:
        """Sorts the worst first."""
        return self.assessment.result.rank, self.assessment.rule.severity.rank

    @property
    def subject(self) -> str:
        return " ".join(filter(None, (self.assessment.container, self.assessment.probe)))


@dataclass
class Report:
    findings: list[Finding]
    pods_by_zone: Counter[str] = field(default_factory=Counter)
    provenance: Provenance | None = None  # a report on files has none, and so is reproducible

    def __post_init__(self) -> None:
        self.findings.sort(key=lambda finding: (finding.identity, finding.line))

    def has(self, *results: Result) -> bool:
        return any(finding.assessment.result in results for finding in self.findings)

    @property
    def execs_per_minute(self) -> float:
        return round(sum(finding.assessment.execs_per_minute * finding.count for finding in self.findings), 1)


def tally(findings: list[Finding]) -> dict[str, int]:
    counts = Counter(finding.assessment.result for finding in findings)
    return {result.value: counts[result] for result in Result}
