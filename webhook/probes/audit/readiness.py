"""Whether a namespace in the mode `keep` can move to `verified`, from the evidence about its running servers."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from enum import StrEnum

from webhook import names
from webhook.core.install.find import Install
from webhook.core.rules.namespace import NamespaceView
from webhook.core.rules.scope import requiring_proof
from webhook.kube.types import Pod
from webhook.probes.rules.evidence import Reachability, Subject, subject_of
from webhook.probes.rules.reasons import Reason
from webhook.probes.rules.verdict import Verdict, judge_probes

_SETTLED_BY_EVIDENCE = {
    Reason.UNVERIFIED,
    Reason.PORT_UNDECLARED,
    Reason.IPV4_BIND,
    Reason.LOOPBACK_BIND,
    Reason.UNREACHABLE,
    Reason.STALLED,
}


class Standing(StrEnum):
    PROVED = "proved"
    UNREACHABLE = "unreachable"
    STALLED = "stalled"
    UNKNOWN = "unknown"
    VOUCHED = "vouched"  # unknown too, but its annotation has `verified` rewrite it without proof


@dataclass
class Readiness:
    """Of one namespace. The replicas of a workload are one server."""

    namespace: str
    obstacle: str = ""  # why the evidence gives no answer
    servers: dict[Standing, set[Subject]] = field(default_factory=lambda: defaultdict(set))

    def add_pod(self, pod: Pod, view: NamespaceView) -> None:
        for verdict in judge_probes(pod, replace(view, namespace=requiring_proof(view.namespace))):
            if standing := _standing(verdict):
                server = subject_of(self.namespace, pod, verdict.container, verdict.call.port, view.config)
                self.servers[standing].add(server)

    def count(self, *standings: Standing) -> int:
        return len({server for standing in standings for server in self.servers.get(standing, ())})

    @property
    def can_move(self) -> bool:
        return not self.obstacle and self.count(Standing.PROVED) > 0 and not self.count(Standing.VOUCHED)

    @property
    def question(self) -> str:
        return f"Can {self.namespace} move from keep to verified?"

    @property
    def answer(self) -> str:
        if self.obstacle:
            return f"Cannot tell: {self.obstacle}."
        if not self.servers:
            return "It would change nothing: no running pod has an exec probe that verified could rewrite."
        return f"{self._verdict()} Servers: {self._counts()}. {self._outlook()}"

    def _verdict(self) -> str:
        return "Yes." if self.can_move else "Not yet."

    def _counts(self) -> str:
        counts = [
            f"{self.count(Standing.PROVED)} proved",
            f"{self.count(Standing.UNREACHABLE)} unreachable",
            f"{self.count(Standing.UNKNOWN, Standing.VOUCHED)} still unknown",
        ]
        if stalled := self.count(Standing.STALLED):
            counts.append(f"{stalled} stalled")
        return ", ".join(counts)

    def _outlook(self) -> str:
        if vouched := self.count(Standing.VOUCHED):
            return (
                f"The annotation {names.PROBES}: migrate would have {vouched} of the unknown rewritten without proof. "
                "Wait for proof, or remove the annotation."
            )
        if self.count(Standing.PROVED) == self.count(*Standing):
            return "Each answered on its pod IP, as a native probe needs."
        if self.can_move:
            return "Only the proved get native probes. The others keep their exec probes."
        if self.count(Standing.UNKNOWN):
            return "A server is proved once a Ready pod answers podwright on its pod IP."
        return "Each would keep its exec probe. Its finding says what to change."


def evidence_obstacle(install: Install) -> str:
    if not install.evidence_readable:
        return f"you may not read the evidence, in the ConfigMap {names.EVIDENCE} in {install.namespace}"
    if install.evidence_problem:
        return f"the evidence cannot be read in full ({install.evidence_problem})"
    if install.is_absent:
        return "podwright is not installed, so nothing gathers evidence"
    if not install.config.probes.verify:
        return "probes.verify is off in podwright's config, so nothing gathers evidence"
    return ""


def _standing(verdict: Verdict) -> Standing | None:
    """None for a probe that stays as it is whatever the evidence says, such as one that uses TLS."""
    reasons = {objection.reason for objection in verdict.objections}
    if not reasons <= _SETTLED_BY_EVIDENCE:
        return None
    if verdict.evidence is None:
        return Standing.UNKNOWN if reasons else Standing.VOUCHED
    if verdict.evidence.result == Reachability.PROVED and reasons:
        return None
    return Standing(verdict.evidence.result)
