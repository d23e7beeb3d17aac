"""Bringing one Service's hints in line. Kubernetes undoes hints that are patched in, so this prompts the webhook."""

from collections import Counter
from enum import StrEnum
from typing import NamedTuple

from webhook.cluster import events
from webhook.cluster.errors import Conflict, NotFound
from webhook.cluster.paths import path
from webhook.cluster.routing_cache import TOO_MANY, AskingService
from webhook.cluster.view import ClusterView
from webhook.controllers.routing.clients import ClientCounts
from webhook.errors import UserError
from webhook.kube.objects import Object, annotations_of
from webhook.policy import names
from webhook.policy.routing.hints import Slice, read_slice
from webhook.policy.routing.layout import Outcome
from webhook.policy.routing.patches import withdrawal
from webhook.policy.routing.plan import Plan, plan_service
from webhook.runtime.metrics import ROUTING_WRITES
from webhook.runtime.queue import Again, Done, JobResult, Key

# A replica's cache may be a moment behind the leader's, so the first misses prove nothing.
QUIET_TRIES, QUIET_PAUSE = 4, 0.3


class State(StrEnum):
    HINTED = "hinted"
    NO_HINTS = "no-hints"
    LEFT_ALONE = "left-alone"
    UNANSWERED = "unanswered"


class Status(NamedTuple):
    state: State
    outcome: Outcome | None = None


class HintReconciler:
    def __init__(self, view: ClusterView, clients: ClientCounts) -> None:
        self._view, self._cache, self._clients = view, view.routing, clients
        self._misses: Counter[Key] = Counter()
        self._told: dict[Key, str] = {}
        self.statuses: dict[Key, Status] = {}

    def reconcile(self, key: Key) -> JobResult:
        if not self._cache.is_current(key.tenant):
            return Again(0.5)
        service, slices = self._cache.services.get(*key), self._cache.slices.group(*key)
        if service is None:
            self.statuses.pop(key, None)
            self._told.pop(key, None)
            return self._withdraw(key, slices)
        if reason := self._cache.why_left_alone(key.tenant, service):
            self.statuses[key] = Status(State.LEFT_ALONE)
            if reason == TOO_MANY:  # the audit gives the other reasons
                self._tell(key, service, "ZoneRoutingLimit", f"It gets no zone routing: {reason}.")
            return self._withdraw(key, slices)
        if (clients := self._clients.of(key, service.clients)) is None:
            return Again(0.5)
        self._check_clients(key, service)
        return self._bring_about(key, plan_service(slices, self._cache.zone_of, clients, self._max_load), slices)

    @property
    def _max_load(self) -> float:
        return self._view.config.zones.max_load

    def _bring_about(self, key: Key, plan: Plan, slices: list[Slice]) -> JobResult:
        missed = [each.name for each in slices if not plan.is_met_by(each) and not self._prompt(key, plan, each)]
        if not missed:
            self._misses.pop(key, None)
            self.statuses[key] = Status(State.HINTED if plan.has_hints else State.NO_HINTS, plan.outcome)
            return Done()
        self._misses[key] += 1
        if self._misses[key] <= QUIET_TRIES:
            return Again(QUIET_PAUSE)
        self.statuses[key] = Status(State.UNANSWERED)
        raise UserError(f"the webhook did not write the hints of the EndpointSlice {missed[0]}; run podwright doctor")

    def _prompt(self, key: Key, plan: Plan, cached: Slice) -> bool:
        """Even a patch that changes nothing calls the webhook. False if that did not write the plan's hints."""
        patch: Object = {"metadata": {"annotations": {names.CLIENTS_RECORD: plan.record}}}
        try:
            stored = read_slice(self._view.cluster.merge(path("endpointslices", key.tenant, cached.name), patch))
        except NotFound:
            return True
        is_newer = [each.key for each in stored.servers] != [each.key for each in cached.servers]
        answered = is_newer or plan.is_met_by(stored)  # a newer slice brings a job of its own
        ROUTING_WRITES.labels("hinted" if answered else "unanswered").inc()
        return answered

    def _withdraw(self, key: Key, slices: list[Slice]) -> JobResult:
        self._misses.pop(key, None)
        for url in (path("endpointslices", key.tenant, each.name) for each in slices if each.record is not None):
            try:
                stored = self._view.cluster.get(url)
                if names.CLIENTS_RECORD in annotations_of(stored):
                    self._view.cluster.merge(url, withdrawal(stored))
                    ROUTING_WRITES.labels("withdrawn").inc()
            except (Conflict, NotFound):
                return Again(QUIET_PAUSE)
        return Done()

    def _check_clients(self, key: Key, service: AskingService) -> None:
        if message := self._clients.warning(key, service.clients_problem):
            self._tell(key, service, "ZoneRoutingClients", message)

    def _tell(self, key: Key, service: AskingService, reason: str, message: str) -> None:
        if self._told.get(key) != message:
            about = {"metadata": {"namespace": key.tenant, "name": key.name, "uid": service.uid}}
            events.record(self._view.cluster, "Service", about, reason, message, topic=message)
            self._told[key] = message
