"""One round: asking every meter, and counting what they report."""

import asyncio
import time
from collections.abc import Mapping
from typing import NamedTuple

from webhook.kube.queue import Key
from webhook.zones.meter.coverage import SILENT_ROUNDS, Answer
from webhook.zones.meter.directory import Directory, Flows
from webhook.zones.meter.listener import Listener
from webhook.zones.meter.protocol import Report, Request
from webhook.zones.meter.stores import KnownNode
from webhook.zones.rules.measured import GapCause

SECONDS_BETWEEN_METERS = 0.005  # so that their reports do not hold up reviews. Many meters get half a round in all.
ASKED_TOGETHER = 8  # Fewer would take more CPU to wake up for, and more would delay reviews.
MOST_KEPT_BYTES = 32 * 1024 * 1024  # of the last reports. Each node has an equal part.


class Counted(NamedTuple):
    answers: Mapping[str, Answer]  # by node
    flows: Mapping[Key, Flows]
    # What the nodes that missed this round sent in their last. Without it, the others' shares would seem to jump.
    assumed: Mapping[Key, Flows]


class Rounds:
    def __init__(self, listener: Listener, directory: Directory, seconds: float) -> None:
        self._listener, self._directory, self._seconds = listener, directory, seconds
        self._number = 0
        self._last_reports: dict[str, tuple[int, bytes]] = {}  # by node, with the number of their round

    async def run(self, nodes: Mapping[str, KnownNode], request: Request) -> Counted:
        """Each node keeps its place in the round, so that its counts cover as long a time as the others'."""
        self._number += 1
        self._listener.keep_only(nodes)
        line, answers = request.line(), {}
        pause = min(SECONDS_BETWEEN_METERS, self._seconds / 2 / (len(nodes) or 1))

        async def ask(node: str) -> None:
            if reply := await self._listener.ask(node, line):
                answers[node] = Answer(reply.covers_round, _gap_in(reply.report))
                if reply.covers_round:
                    self._directory.count(reply.report, node, nodes[node].zone)
                    if len(reply.line) * len(nodes) <= MOST_KEPT_BYTES:
                        self._last_reports[node] = self._number, reply.line

        began = time.monotonic()
        async with asyncio.TaskGroup() as asked:
            for at, node in enumerate(sorted(nodes)):
                if at % ASKED_TOGETHER == 0:
                    await asyncio.sleep(began + at * pause - time.monotonic())
                asked.create_task(ask(node))
        flows = self._directory.take_flows()
        self._count_last_reports(nodes, answers)
        assumed = self._directory.take_flows()
        self._directory.end_round()
        return Counted(answers, flows, assumed)

    def _count_last_reports(self, nodes: Mapping[str, KnownNode], answers: Mapping[str, Answer]) -> None:
        for node, (number, line) in list(self._last_reports.items()):
            if node not in nodes or self._number - number > SILENT_ROUNDS + 1:
                del self._last_reports[node]
            elif not (node in answers and answers[node].covers_round):
                self._directory.count(Report.model_validate_json(line), node, nodes[node].zone)


def _gap_in(report: Report) -> GapCause | None:
    """The gravest."""
    gaps = {
        GapCause.TOO_MANY_SERVICE_PAIRS: report.service_overflow,  # which hides the meter's own probe too
        GapCause.BYPASSED: report.is_bypassed,
        GapCause.TOO_MANY_DIRECT_DIALS: report.direct_overflow,
    }
    return next((cause for cause, holds in gaps.items() if holds), None)
