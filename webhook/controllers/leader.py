"""Starting and stopping the controllers as the Lease and the config change."""

import logging
import threading

from webhook.cluster.view import ClusterView
from webhook.controllers.feed import Consumer, PodFeed
from webhook.controllers.labels import LabelController
from webhook.controllers.reports import ReportPublisher
from webhook.controllers.stalled import StallReporter
from webhook.controllers.verifier import Verifier
from webhook.policy.config import Config

log = logging.getLogger(__name__)


class Controllers:
    def __init__(self, view: ClusterView) -> None:
        self._view = view
        self._running_with: Config | None = None
        self._stop = threading.Event()

    def set_leading(self, leading: bool) -> None:
        """A new config restarts them, which sweeps every pod in scope."""
        wanted = self._view.config if leading else None
        if wanted is self._running_with:
            return
        self._stop.set()
        self._view.nodes.on_change = self._view.namespaces.on_change = None
        self._running_with, self._stop = wanted, threading.Event()
        log.info("controllers started" if wanted else "controllers stopped")
        if wanted:
            self._start(wanted, self._stop)

    def _start(self, config: Config, stop: threading.Event) -> None:
        if config.reports.publish_every_minutes:
            ReportPublisher(self._view, stop)
        labels = LabelController(self._view, stop)
        consumers: list[Consumer] = [labels.consider]
        if config.probes.verify:
            consumers += [Verifier(self._view, stop).consider, StallReporter(self._view, stop).consider]
        PodFeed(self._view, stop, consumers, labels.queue.__len__).start(labelled_too=config.probes.verify)
