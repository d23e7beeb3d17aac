"""From a review's bytes to its answer's. A handler never waits: it raises for what it lacks, and runs again."""

import asyncio
import logging
import time

from webhook.core.review import NO_CHANGE, Answer, DenialCode, TooLarge, read_request, write_response
from webhook.core.view import ClusterView
from webhook.metrics import LATENCY, REVIEWS, TALLY
from webhook.reports.problem import Problem
from webhook.server.handlers import ROUTES
from webhook.server.reader import CacheReader, Lookup, Lookups, NotKnownYet
from webhook.server.step_back.refusals import Refusals
from webhook.server.step_back.rehearser import Case
from webhook.server.step_back.retries import Pause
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
    def __init__(self, view: ClusterView) -> None:
        self._view, self._lookups, self.refusals = view, Lookups(), Refusals(view)
        kinds = "other", "endpointslice", *(kind for kind, _ in ROUTES.values())
        self._latency = {kind: LATENCY.labels(kind) for kind in kinds}

    async def answer(self, body: bytes | bytearray, *, fail_closed: bool) -> bytes:
        """The body is parsed again after each wait, so that only one parsed review is ever in memory."""
        began, reader = time.monotonic(), CacheReader(self._view, self.refusals)
        while True:
            try:
                response, kind, result = self._reply(body, reader, fail_closed)
                break
            except NotKnownYet as missing:
                needed = missing.needed
            await self._wait_for(needed, reader, began)
        TALLY[REVIEWS, kind, result] += 1
        self._latency[kind].observe(time.monotonic() - began)
        return response

    async def _wait_for(self, needed: Lookup | Case | Pause, reader: CacheReader, began: float) -> None:
        if isinstance(needed, Lookup):
            reader.looked_up[needed.resource] = await self._lookups.run(needed, began + LOOKUP_SECONDS)
        elif isinstance(needed, Pause):
            await asyncio.sleep(needed.seconds)
        else:
            await _wait_for_rehearsal(needed, began + REHEARSAL_SECONDS)
            if needed.is_being_refused:
                await _wait_for_rehearsal(needed, began + PROOF_SECONDS)

    def _reply(self, body: bytes | bytearray, reader: CacheReader, fail_closed: bool) -> _Reply:
        """Whatever goes wrong with a well-formed review, the pod goes on unchanged, unless it must fail closed."""
        try:
            request = read_request(body)
        except TooLarge as error:
            if not error.uid:
                raise
            return _failed(error.uid, "other", fail_closed)
        kind, answer = "other", NO_CHANGE
        try:
            asked = request["resource"]["resource"], request.get("subResource") or "", request["operation"]
            if route := ROUTES.get(asked):
                kind, handler = route
                if view := reader.namespace_view(request["namespace"]):
                    answer = handler(request, view.requiring_topology() if fail_closed else view, reader)
                elif fail_closed:
                    answer = Answer(denial=_UNKNOWN_NAMESPACE)
            elif asked in SLICE_WRITES:
                kind = "endpointslice"
                answer = hint_slice(request, self._view, reader.stored_slices)
            result = "patched" if answer.operations else "unchanged"
            return write_response(request["uid"], answer), kind, "denied" if answer.denial else result
        except NotKnownYet:
            raise
        except Exception:
            return _failed(request["uid"], kind, fail_closed)


async def _wait_for_rehearsal(case: Case, deadline: float) -> None:
    if running := case.running:
        await asyncio.wait([asyncio.wrap_future(running)], timeout=deadline - time.monotonic())


def _failed(uid: str, kind: str, fail_closed: bool) -> _Reply:
    outcome = "denied" if fail_closed else "allowed unchanged"
    log.exception(f"review failed, so it is {outcome}", extra={"stage": "review", "uid": uid[:64]})
    answer = Answer(denial=_FAILED) if fail_closed else NO_CHANGE
    return write_response(uid, answer), kind, "error"
