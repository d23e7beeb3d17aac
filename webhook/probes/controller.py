"""Learning from running pods whether native probes pass. The parts share one writer, so each sees the other's news."""

from webhook.config import Config
from webhook.core.controller import Controller
from webhook.core.feed import PodFeed
from webhook.core.view import ClusterView
from webhook.kube.rbac import Permission
from webhook.kube.supervisor import Task
from webhook.probes.evidence_writer import EvidenceWriter
from webhook.probes.stalled import StallReplacer, StallReporter
from webhook.probes.verifier import Verifier


class ProbeController(Controller):
    permissions = (
        Permission("pods", "get"),
        Permission("events", "create"),
        Permission("pods", "delete", when="config.probes.replaceStalled"),
    )

    def __init__(self, view: ClusterView, feed: PodFeed) -> None:
        writer = EvidenceWriter(view.evidence)
        replacer = StallReplacer(view, writer) if view.config.probes.replace_stalled else None
        self._parts = writer, replacer, Verifier(view, feed, writer), StallReporter(view, feed, writer, replacer)

    @staticmethod
    def is_enabled(config: Config) -> bool:
        return config.probes.verify

    def tasks(self) -> list[Task]:
        return [task for part in self._parts if part for task in part.tasks()]
