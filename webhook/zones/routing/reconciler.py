"""Bringing one Service's hints in line. Kubernetes undoes hints that are patched in, so this prompts the webhook."""

import threading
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
from webhook.zones.client_counts import ClientCounts
from webhook.zones.meter.measurements import Measurements
from webhook.zones.routing.stores import TOO_MANY, GuardedService, RoutingStores
from webhook.zones.rules.budget import Claim, claim_of, share_out
from webhook.zones.rules.ceilings import LEFT_OUT, write_record
from webhook.zones.rules.clients import Clients, warnings_on
from webhook.zones.rules.layout import Outcome
from webhook.zones.rules.patches import withdrawal
from webhook.zones.rules.service import RoutedService
from webhook.zones.rules.slices import Server, Slice, read_slice

# A replica's cache may be a moment behind the leader's, so the first misses prove nothing.
QUIET_TRIES, QUIET_PAUSE = 4, 0.3
RETRY_UNSYNCED_AFTER = 10  # for a Service that has gone: the others get a job when the stores are synced


class State(StrEnum):
    HINTED = "hinted"
    NO_HINTS = "no-hints"
    LEFT_ALONE = "left-alone"
    OVER_LIMIT = "over-limit"
    UNANSWERED = "unanswered"


class Status(NamedTuple):
    state: State
    outcome: Outcome | None = None


class Budget:
    """Which Services hold a part of `zones.maxSlices`. Their jobs claim, and the controller's own thread decides."""

    def __init__(self, slices: int) -> None:
        self._slices, self._lock = slices, threading.Lock()
        self._reserved: dict[Key, int] = {}
        self._claims: dict[Key, Claim] = {}
        self._decisions: dict[Key, bool] = {}
        self._is_outdated = False

    def reserve(self, routed_slices: Mapping[Key, int]) -> None:
        """What an earlier leader gave out stays taken, until this one has looked at that Service."""
        with self._lock:
            self._reserved = dict(routed_slices)

    def claim(self, key: Key, claim: Claim) -> bool | None:
        """Whether the Service gets hints. None until that is decided."""
        with self._lock:
            self._is_outdated |= self._claims.get(key) != claim
            self._claims[key] = claim
            self._reserved.pop(key, None)
            return self._decisions.get(key)

    def release(self, key: Key) -> None:
        with self._lock:
            self._is_outdated |= key in self._claims or key in self._reserved
            for each in self._claims, self._reserved, self._decisions:
                each.pop(key, None)

    def decide(self) -> set[Key]:
        """Gives the Services whose answer has changed."""
        with self._lock:
            if not self._is_outdated:
                return set()
            granted = share_out(self._claims, max(0, self._slices - sum(self._reserved.values())))
            before, self._decisions = self._decisions, {key: key in granted for key in self._claims}
            self._is_outdated = False
            return {key for key, is_granted in self._decisions.items() if is_granted != before.get(key)}


class HintReconciler:
    def __init__(self, view: ClusterView, clients: ClientCounts, budget: Budget) -> None:
        self._view, self._stores, self._clients, self._budget = view, view.shared(RoutingStores), clients, budget
        self._misses: Counter[Key] = Counter()
        self._told: dict[Key, set[str]] = {}
        self.statuses: dict[Key, Status] = {}

    def reconcile(self, key: Key) -> JobResult:
        if not self._stores.is_current(key.tenant):
            return Again(RETRY_UNSYNCED_AFTER)
        guarded, config = self._stores.services.get(*key), self._view.config.zones
        slices = [each.located(self._stores.zone_of) for each in self._stores.slices.indexed(*key)]
        if guarded is None:
            self._told.pop(key, None)
            return self._stop_routing(key, slices, None)
        if self._stores.is_full(key.tenant):
            self._tell(key, guarded, {"ZoneRoutingLimit": f"It gets no zone routing: {TOO_MANY}."})
            return self._stop_routing(key, slices, Status(State.LEFT_ALONE))
        named = self._clients.of(key, guarded.settings)
        clients = named and self._view.shared(Measurements).clients_of(key, named)
        service = RoutedService(guarded.settings, slices, clients or Clients(), config.max_load)
        if service.left_alone:  # the audit says why
            return self._stop_routing(key, slices, Status(State.LEFT_ALONE))
        if clients is None:  # their count brings another job
            return Done()
        service = service.steadied()
        is_granted = self._budget.claim(key, claim_of(service)) if service.needs_routing else None
        warnings = warnings_on(service.settings, service.clients)
        if is_granted is False:
            cause = f"other Services use up zones.maxSlices ({config.max_slices})"
            warnings["ZoneRoutingLimit"] = f"It gets no zone routing: {cause}."
        self._tell(key, guarded, warnings)
        if not service.needs_routing:
            return self._stop_routing(key, slices, Status(State.NO_HINTS, service.outcome))
        if is_granted is None:  # the decision brings another job
            return Done()
        if not is_granted:
            self.statuses[key] = Status(State.OVER_LIMIT)
            return self._withdraw(key, slices, LEFT_OUT)
        return self._write_hints(key, service)

    def _write_hints(self, key: Key, service: RoutedService) -> JobResult:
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
        return read_slice(stored).located(self._stores.zone_of)

    def _stop_routing(self, key: Key, slices: list[Slice], status: Status | None) -> JobResult:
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

    def _tell(self, key: Key, service: GuardedService, warnings: Mapping[str, str]) -> None:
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
