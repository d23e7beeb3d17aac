"""What a live workload's templates add to what its pods show."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from webhook.audit.images import needs_binary
from webhook.kube.inventory import Controller, Workload
from webhook.kube.workloads import Owner, replicas_of
from webhook.reports.finding import Assessment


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

    def remaining(self) -> Iterator[tuple[Owner, list[Assessment], int]]:
        """Each with the top owner, and the number of pods that they count for."""
        for workload, waiting in self._waiting.items():
            yield workload.top, waiting.until_a_pod, waiting.replicas
            yield workload.top, list(waiting.binary_needs.values()), 0
