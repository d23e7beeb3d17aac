"""Reading a file or Secret again every few seconds, while what was last loaded stays in use."""

import logging
import threading
from collections.abc import Callable

from webhook.errors import UserError
from webhook.kube.supervisor import FunctionTask, Task
from webhook.metrics import ERRORS

log = logging.getLogger(__name__)

RELOAD_EVERY = 2


def reloader(stage: str, reload: Callable[[], None]) -> Task:
    def run(stop: threading.Event) -> None:
        reported = ""
        while not stop.is_set():
            try:
                reload()
                reported = ""
            except Exception as error:
                if reported == str(error):
                    ERRORS.labels(stage).inc()  # the alert needs every failure, the log only the first
                else:
                    reported = str(error)
                    details, unexpected = {"stage": stage, "error": reported}, not isinstance(error, UserError)
                    log.error("reload failed; keeping what works", extra=details, exc_info=unexpected)
            stop.wait(RELOAD_EVERY)

    return FunctionTask(stage, run)
