"""From a review's bytes to its answer's, within limits of CPU, memory and time."""

import asyncio
import logging
import time

from webhook.core.review import NO_CHANGE, Answer, DenialCode, TooLarge, read_request, write_response
from webhook.core.view import ClusterView
from webhook.metrics import LATENCY, REVIEWS, TALLY
from webhook.reports.problem import Problem
from webhook.server.cpu_limit import CpuBudget, CpuLimit
from webhook.server.handlers import ROUTES
from webhook.server.lookup import Lookup, Lookups
from webhook.server.reader import CacheReader, NotKnownYet
from webhook.server.step_back.refusals import Refusals
from webhook.server.step_back.rehearser import Case
from webhook.server.step_back.repeats import Pause
from webhook.zones.admission import SLICE_WRITES, hint_slice

log = logging.getLogger(__name__)

LOOKUP_SECONDS = 2  # for all of one review's look-ups; the API server waits 3
REHEARSAL_SECONDS = 0.8  # within the shortest timeout that a webhook can have
PROOF_SECONDS = 1.8  # once a dry run was refused. A review that times out then does no more harm than the refusal.

_UNKNOWN_NAMESPACE = Problem(
    code=DenialCode.NAMESPACE_UNKNOWN, cause="podwright does not know the namespace to be in scope yet"
)
_FAILED = Problem(code=DenialCode.REVIEW_FAILED, cause="podwright could not review the pod")
_Reply = tuple[bytes, str, str]  # the body, and the review's kind and result in the metrics


class Reviewer:
    """What all reviews share."""

    def __init__(self, view: ClusterView) -> None:
        self.view, self.lookups, self.cpu_limit, self.refusals = view, Lookups(), CpuLimit(), Refusals(view)
        kinds = "other", "endpointslice", *(kind for kind, _ in ROUTES.values())
        self.latency = {kind: LATENCY.labels(kind) for kind in kinds}


class Review:
    """The body is parsed again after a look-up, so that only one parsed review is ever in memory."""

    def __init__(self, reviewer: Reviewer, body: bytes | bytearray, fail_closed: bool) -> None:
        self._reviewer, self._body, self._fail_closed = reviewer, body, fail_closed
        self._began, self._budget = time.monotonic(), CpuBudget()
        self._reader = CacheReader(reviewer.view, reviewer.refusals)
        self._needed: Lookup | Case | Pause | None = None

    def attempt(self) -> bytes | None:
        """The answer, or None if that takes a look-up or a rehearsal."""
        try:
            body, kind, result = self._reply()
        except NotKnownYet as missing:
            self._needed = missing.needed
            return None
        TALLY[REVIEWS, kind, result] += 1
        self._reviewer.latency[kind].observe(time.monotonic() - self._began)
        return body

    async def finish(self) -> bytes:
        while True:
            if isinstance(needed := self._needed, Lookup):
                found = await self._reviewer.lookups.run(needed, self._began + LOOKUP_SECONDS)
                self._reader.looked_up[needed.resource] = found
            elif isinstance(needed, Pause):
                await asyncio.sleep(needed.seconds)
            elif needed:
                await self._wait_for(needed, REHEARSAL_SECONDS)
                if needed.is_being_refused:
                    await self._wait_for(needed, PROOF_SECONDS)
            if answer := self.attempt():
                return answer

    async def _wait_for(self, case: Case, seconds: float) -> None:
        if running := case.running:
            await asyncio.wait([asyncio.wrap_future(running)], timeout=self._began + seconds - time.monotonic())

    def _reply(self) -> _Reply:
        """Whatever goes wrong with a well-formed review, the pod goes on unchanged, unless it must fail closed."""
        reader, cpu_limit, fail_closed = self._reader, self._reviewer.cpu_limit, self._fail_closed
        try:
            request = read_request(self._body)
        except TooLarge as error:
            if not error.uid:
                raise
            return _failed(error.uid, "other", fail_closed)
        kind, answer = "other", NO_CHANGE
        try:
            try:
                cpu_limit.start(self._budget)
                asked = request["resource"]["resource"], request.get("subResource") or "", request["operation"]
                if route := ROUTES.get(asked):
                    kind, handler = route
                    if view := reader.namespace_view(request["namespace"]):
                        answer = handler(request, view.requiring_topology() if fail_closed else view, reader)
                    elif fail_closed:
                        answer = Answer(denial=_UNKNOWN_NAMESPACE)
                elif asked in SLICE_WRITES:
                    kind = "endpointslice"
                    answer = hint_slice(request, self._reviewer.view, reader.stored_slices)
            finally:
                cpu_limit.stop()
            result = "patched" if answer.operations else "unchanged"
            return write_response(request["uid"], answer), kind, "denied" if answer.denial else result
        except NotKnownYet:
            raise
        except Exception:
            return _failed(request["uid"], kind, fail_closed)


def _failed(uid: str, kind: str, fail_closed: bool) -> _Reply:
    outcome = "denied" if fail_closed else "allowed unchanged"
    log.exception(f"review failed, so it is {outcome}", extra={"stage": "review", "uid": uid[:64]})
    answer = Answer(denial=_FAILED) if fail_closed else NO_CHANGE
    return write_response(uid, answer), kind, "error"
