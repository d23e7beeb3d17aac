"""Running the controllers while this replica leads."""

import logging
import threading
from collections.abc import Callable

from webhook.core.controller import Controller
from webhook.core.feed import PodFeed
from webhook.core.view import ClusterView
from webhook.kube.supervisor import Supervisor
from webhook.metrics import LEADER
from webhook.probes.controller import ProbeController
from webhook.server.report_publisher import ReportPublisher
from webhook.server.step_back.owner_conflicts import OwnerConflictController
from webhook.topology.controller import LabelController
from webhook.zones.per_zone.controller import ZoneServiceController
from webhook.zones.routing.controller import RoutingController
from webhook.zones.scale_down import ScaleDownController

log = logging.getLogger(__name__)

CONTROLLERS: tuple[type[Controller], ...] = (
    LabelController,
    ProbeController,
    OwnerConflictController,
    ScaleDownController,
    ZoneServiceController,
    RoutingController,
    ReportPublisher,
)
POLL_SECONDS = 0.1
JOIN_SECONDS = 3


class Leader:
    name = "leader"

    def __init__(self, view: ClusterView, is_leading: Callable[[], bool]) -> None:
        self._view, self._is_leading = view, is_leading
        self._supervisor = Supervisor([])
        self._in_term = threading.Lock()

    def run(self, stop: threading.Event) -> None:
        while not stop.wait(POLL_SECONDS):
            with self._in_term:
                if self._is_leading():
                    self._lead(stop)

    def wake(self) -> None:
        pass

    def wait_until_idle(self) -> None:
        """For a caller that has made `is_leading` false."""
        with self._in_term:
            pass

    def problems(self) -> list[str]:
        return self._supervisor.problems()

    def _lead(self, stop: threading.Event) -> None:
        """One term. A new config ends it too, and the next then sweeps every pod in scope."""
        config, feed = self._view.config, PodFeed(self._view)
        controllers = [each(self._view, feed) for each in CONTROLLERS if each.is_enabled(config)]
        self._supervisor = Supervisor([*(task for each in controllers for task in each.tasks()), *feed.tasks()])
        try:
            self._supervisor.start()
            LEADER.set(1)
            log.info("controllers started")
            while self._is_leading() and self._view.config is config and not stop.wait(POLL_SECONDS):
                pass
        finally:
            LEADER.set(0)
            self._supervisor.stop()
            log.info("controllers stopped", extra={"stillEnding": self._supervisor.join(JOIN_SECONDS)})
