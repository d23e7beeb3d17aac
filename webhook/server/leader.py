"""Running the controllers while this replica leads."""

import logging
import threading
from collections.abc import Callable

from webhook.core.controller import Controller
from webhook.core.feed import PodFeed
from webhook.core.view import ClusterView
from webhook.kube.supervisor import FunctionTask, Switch, Task
from webhook.metrics import LEADER
from webhook.probes.controller import ProbeController
from webhook.server.report_publisher import ReportPublisher
from webhook.server.step_back.owner_conflicts import OwnerConflictController
from webhook.topology.controller import LabelController
from webhook.zones.meter.controller import MeterController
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
    MeterController,
    RoutingController,
    ReportPublisher,
)


def leader_task(view: ClusterView, seconds_left: Callable[[], float]) -> Switch:
    """`seconds_left` is how long this replica still leads. Wake the task when that changes other than by running out.

    A new config ends a term too, and the next then sweeps every pod in scope.
    """

    def tasks() -> list[Task]:
        config, feed = view.config, PodFeed(view)
        controllers = [each(view, feed) for each in CONTROLLERS if each.is_enabled(config)]
        return [*(task for each in controllers for task in each.tasks()), *feed.tasks(), FunctionTask("term", _report)]

    switch = Switch("leader", lambda: seconds_left() > 0 and view.config, tasks, seconds_left)
    view.on_change.append(switch.wake)
    return switch


def _report(stop: threading.Event) -> None:
    LEADER.set(1)
    log.info("controllers started")
    stop.wait()
    LEADER.set(0)
    log.info("controllers stopped")
