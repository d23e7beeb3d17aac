"""From what the rules say about each pod and template, to one finding for each workload and problem."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace

from webhook.audit.report import needs_binary
from webhook.audit.rules.rejections import refused_pods
from webhook.kube.inventory import Controller, Workload
from webhook.kube.workloads import replicas_of
from webhook.probes.audit.failures import stalled_probe
from webhook.probes.rules.reasons import Reason
from webhook.reports.finding import Assessment, Finding, Result
from webhook.reports.problem import NextStep
from webhook.topology.audit.env import unguarded_topology


@dataclass(slots=True)
class _Waiting:
    replicas: int = 0
    until_a_pod: list[Assessment] = field(default_factory=list)
    binary_needs: dict[tuple[str, str], Assessment] = field(default_factory=dict)  # by container and probe


class TemplateFindings:
    """A template speaks for a workload that has no pods.

    It also speaks where it needs the probe binary and no pod does yet, as in a paused rollout.
    """

    def __init__(self) -> None:
        self._waiting: dict[Workload, _Waiting] = {}

    def add_template(self, controller: Controller, assessments: list[Assessment]) -> None:
        if not assessments:
            return
        waiting = self._waiting.setdefault(controller.workload, _Waiting())
        if controller.is_main:
            waiting.replicas, waiting.until_a_pod = replicas_of(controller.obj), assessments
        for each in filter(needs_binary, assessments):
            waiting.binary_needs.setdefault((each.container, each.probe), each)

    def add_pod(self, workload: Workload, assessments: list[Assessment]) -> None:
        if waiting := self._waiting.get(workload):
            waiting.until_a_pod = []
            for each in filter(needs_binary, assessments):
                waiting.binary_needs.pop((each.container, each.probe), None)

    def remaining(self) -> Iterator[Finding]:
        for workload, waiting in self._waiting.items():
            yield from (Finding(workload.top, each, waiting.replicas) for each in waiting.until_a_pod)
            yield from (Finding(workload.top, each, 0) for each in waiting.binary_needs.values())


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """One finding for each identity, with the counts added up. It holds no more than it returns."""
    by_identity: dict[tuple[str, ...], Finding] = {}
    for finding in findings:
        first = by_identity.setdefault(finding.identity, finding)
        if first is not finding:
            first.count += finding.count
            if finding.assessment.cause < first.assessment.cause:  # the same one whatever the pods are called
                first.assessment = finding.assessment
    return list(by_identity.values())


def overrule(findings: Collection[Finding]) -> Iterator[Finding]:
    """Harm to one pod of a workload overrules what its other pods say about the same probe."""
    stalled = {(each.owner, each.assessment.subject) for each in findings if each.assessment.rule == stalled_probe}
    refused = {
        each.owner
        for each in findings
        if each.assessment.rule == refused_pods and each.assessment.result == Result.FAIL
    }
    for finding in findings:
        assessment = finding.assessment
        if assessment.code in ("rewritten", "admission-rewrite") and (finding.owner, assessment.subject) in stalled:
            continue
        if assessment.rule == unguarded_topology and finding.owner in refused:
            continue  # it advises `require`, under which a pod whose env is refused stays out
        if assessment.code == "migratable" and finding.owner in refused:
            # In the source, nothing could step back from a native probe that is refused.
            assessment = replace(
                assessment,
                result=Result.WARN,
                code=Reason.REFUSED.value,
                cause="it could be a native probe, but this workload's pods were refused",
                next_step=NextStep("first fix this workload's refused-pods finding"),
                execs_per_minute=0,
            )
        yield replace(finding, assessment=assessment)
