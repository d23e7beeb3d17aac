"""Requests to the API server during a review. Anything on the pod network can cause them, hence the bounds."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

from webhook.kube.client.errors import ClusterError
from webhook.metrics import LOOKUPS

log = logging.getLogger(__name__)

WORKERS = 8
PER_SECOND = 200
OPTIONAL_SECONDS = 0.5


class Lookup(NamedTuple):
    resource: str
    fetch: Callable[..., Any]  # takes a timeout
    optional: bool  # the cache has an answer, which may be old; it gets half the budget and less time


class Lookups:
    def __init__(self) -> None:
        self._workers = ThreadPoolExecutor(WORKERS, thread_name_prefix="lookup")
        self._second, self._spent = 0, 0

    async def run(self, lookup: Lookup, deadline: float) -> Any:
        """None if there is no such object, or it cannot be had in time."""
        found, result = None, "refused"
        remaining, budget = deadline - time.monotonic(), PER_SECOND
        if lookup.optional:
            remaining, budget = min(remaining, OPTIONAL_SECONDS), budget // 2
        if remaining > 0 and self._spend(budget):
            job = asyncio.get_running_loop().run_in_executor(self._workers, partial(lookup.fetch, timeout=remaining))
            try:
                found = await asyncio.wait_for(job, remaining)
                result = "absent" if found is None else "found"
            except Exception as error:
                result, expected = "failed", isinstance(error, ClusterError | TimeoutError)
                details = {"resource": lookup.resource, "error": repr(error)}
                log.warning("look-up failed", extra=details, exc_info=not expected)
        LOOKUPS.labels(lookup.resource, result).inc()
        return found

    def _spend(self, budget: int) -> bool:
        if (second := int(time.monotonic())) != self._second:
            self._second, self._spent = second, 0
        if self._spent >= budget:
            return False
        self._spent += 1
        return True
