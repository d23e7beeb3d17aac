"""Bringing one Service's hints in line. Kubernetes undoes hints that are patched in, so this prompts the webhook."""

from collections import Counter
from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from webhook import names
from webhook.core.view import ClusterView
from webhook.errors import UserError
from webhook.kube import events
from webhook.kube.client.errors import Conflict, NotFound
from webhook.kube.client.paths import path
from webhook.kube.objects import Object
from webhook.kube.queue import Again, Done, JobResult, Key
from webhook.metrics import ROUTING_WRITES
from webhook.zones.routing.budget import Budget
from webhook.zones.routing.cache import TOO_MANY, AskingService
from webhook.zones.routing.clients import ClientCounts
from webhook.zones.rules.budget import claim_of
from webhook.zones.rules.ceilings import LEFT_OUT, write_record
from webhook.zones.rules.clients import Clients, warnings_on
from webhook.zones.rules.layout import Outcome
from webhook.zones.rules.patches import withdrawal
from webhook.zones.rules.service import RoutedService
from webhook.zones.rules.slices import Server, Slice, read_slice

# A replica's cache may be a moment behind the leader's, so the first misses prove nothing.
QUIET_TRIES, QUIET_PAUSE = 4, 0.3


class State(StrEnum):
    HINTED = "hinted"
    NO_HINTS = "no-hints"
    LEFT_ALONE = "left-alone"
    OVER_LIMIT = "over-limit"
    UNANSWERED = "unanswered"


class Status(NamedTuple):
    state: State
    outcome: Outcome | None = None


class HintReconciler:
    def __init__(self, view: ClusterView, clients: ClientCounts, budget: Budget) -> None:
        self._view, self._cache, self._clients, self._budget = view, view.routing, clients, budget
        self._misses: Counter[Key] = Counter()
        self._told: dict[Key, set[str]] = {}
        self.statuses: dict[Key, Status] = {}

    def reconcile(self, key: Key) -> JobResult:
        if not self._cache.is_current(key.tenant):
            return Again(0.5)
        asking, config = self._cache.services.get(*key), self._view.config.zones
        slices = [each.located(self._cache.zone_of) for each in self._cache.slices.group(*key)]
        if asking is None:
            self._told.pop(key, None)
            return self._let_go(key, slices, None)
        if self._cache.is_full(key.tenant):
            self._tell(key, asking, {"ZoneRoutingLimit": f"It gets no zone routing: {TOO_MANY}."})
            return self._let_go(key, slices, Status(State.LEFT_ALONE))
        clients = self._clients.of(key, asking.settings)
        service = RoutedService(asking.settings, slices, clients or Clients(), config.max_load)
        if service.left_alone:  # the audit says why
            return self._let_go(key, slices, Status(State.LEFT_ALONE))
        if clients is None:
            return Again(0.5)
        service = service.steadied()
        is_granted = self._budget.claim(key, claim_of(service)) if service.needs_routing else None
        warnings = warnings_on(service.settings, service.clients)
        if is_granted is False:
            cause = f"other Services use up zones.maxSlices ({config.max_slices})"
            warnings["ZoneRoutingLimit"] = f"It gets no zone routing: {cause}."
        self._tell(key, asking, warnings)
        if not service.needs_routing:
            return self._let_go(key, slices, Status(State.NO_HINTS, service.outcome))
        if is_granted is None:  # the decision brings another job
            return Done()
        if not is_granted:
            self.statuses[key] = Status(State.OVER_LIMIT)
            return self._withdraw(key, slices, LEFT_OUT)
        return self._bring_about(key, service)

    def _bring_about(self, key: Key, service: RoutedService) -> JobResult:
        record = write_record(service.clients.ceilings)
        for _ in range(2 * len(service.slices)):  # one that has to go without hints takes a second turn
            if (due := _next_to_write(service, record)) is None:
                break
            stored = self._prompt(key, due, record)
            if stored is None or _without_hints(stored) != _without_hints(due):  # its watch brings another job
                return Done()
            service = service.with_slice(stored)
            if not _is_as_planned(stored, service, record) and (_has_hints(stored) or not _has_hints(due)):
                break
            ROUTING_WRITES.labels("hinted").inc()
        if (due := _next_to_write(service, record)) is None:
            self._misses.pop(key, None)
            self.statuses[key] = Status(State.HINTED if service.hints else State.NO_HINTS, service.outcome)
            return Done()
        ROUTING_WRITES.labels("unanswered").inc()
        self._misses[key] += 1
        if self._misses[key] <= QUIET_TRIES:
            return Again(QUIET_PAUSE)
        self.statuses[key] = Status(State.UNANSWERED)
        raise UserError(f"the webhook did not write the hints of the EndpointSlice {due.name}; run podwright doctor")

    def _prompt(self, key: Key, cached: Slice, record: str) -> Slice | None:
        """Even a patch that changes nothing calls the webhook. Gives the slice as it is stored then."""
        patch: Object = {"metadata": {"annotations": {names.CLIENTS_RECORD: record}}}
        try:
            stored = self._view.cluster.merge(path("endpointslices", key.tenant, cached.name), patch)
        except NotFound:
            return None
        return read_slice(stored).located(self._cache.zone_of)

    def _let_go(self, key: Key, slices: list[Slice], status: Status | None) -> JobResult:
        self._budget.release(key)
        if status:
            self.statuses[key] = status
        else:
            self.statuses.pop(key, None)
        return self._withdraw(key, slices, None)

    def _withdraw(self, key: Key, slices: list[Slice], record: str | None) -> JobResult:
        self._misses.pop(key, None)
        due = (each.name for each in slices if each.record != record and not each.foreign)
        for url in (path("endpointslices", key.tenant, name) for name in due):
            try:
                stored = self._view.cluster.get(url)
                if read_slice(stored, with_servers=False).record != record:
                    self._view.cluster.merge(url, withdrawal(stored, record))
                    ROUTING_WRITES.labels("withdrawn").inc()
            except (Conflict, NotFound):
                return Again(QUIET_PAUSE)
        return Done()

    def _tell(self, key: Key, service: AskingService, warnings: Mapping[str, str]) -> None:
        """Each once, until it has gone away and come back."""
        about = {"metadata": {"namespace": key.tenant, "name": key.name, "uid": service.uid}}
        for reason, message in warnings.items():
            if message not in self._told.get(key, ()):
                events.record(self._view.cluster, "Service", about, reason, message, topic=message)
        self._told[key] = set(warnings.values())


def _next_to_write(service: RoutedService, record: str) -> Slice | None:
    """Those without hints come last. While one is left, kube-proxy uses all servers, so any order is safe."""
    due = [each for each in service.slices if not _is_as_planned(each, service, record)]
    return min(due, key=lambda each: (not _has_hints(each), each.record == record, each.name), default=None)


def _is_as_planned(endpoint_slice: Slice, service: RoutedService, record: str) -> bool:
    return endpoint_slice.record == record and endpoint_slice == service.hinted(endpoint_slice)


def _has_hints(endpoint_slice: Slice) -> bool:
    return all(each.hint for each in endpoint_slice.servers if each.ready)


def _without_hints(endpoint_slice: Slice) -> list[Server]:
    return [each._replace(hint=(), node_hint=()) for each in endpoint_slice.servers]
