"""The leader's accounts: a ledger for each Service, and when each namespace's record is due."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from webhook.kube.queue import Key
from webhook.zones.meter.coverage import Answer, Coverage, Round
from webhook.zones.meter.directory import Destination, Flows
from webhook.zones.meter.ledger import Ledger
from webhook.zones.meter.measurements import Measured
from webhook.zones.meter.stores import KnownNode
from webhook.zones.rules.measured import ServiceCounts, TrafficRecord

WRITES_IN_WINDOW = 12
RECORD_LASTS_WRITES = 3  # after so many are missed, readers take it that nothing measures
FEW_RECORDS, MOST_ROUNDS_TO_WRITE_ALL = 20, 15
MOST_FLOWS_IN_RECORD = 6000  # about 1 MB, where etcd takes 1.5


class _Written(NamedTuple):
    at: float = 0
    digest: int = 0  # of what routing takes from the record, which the next leader must not have out of date


class Books:
    def __init__(self, window: float, earlier: Mapping[str, TrafficRecord], own_namespace: str, now: float) -> None:
        """A tenant may be able to write its namespace's record, so the gaps of the cluster come from our own."""
        current = {namespace: each for namespace, each in earlier.items() if now < each.expires_at}
        self._window, self._counted_at = window, now
        self.coverage = Coverage(window, current.get(own_namespace), now)
        self._ledgers = {
            Key(namespace, name): Ledger(counts, window, now)
            for namespace, record in current.items()
            for name, counts in record.services.items()
        }
        self._was_partial = any(peak.is_partial for each in self._ledgers.values() for peak in each.peaks.peaks)
        self._written = dict.fromkeys(earlier, _Written())

    def end_round(
        self,
        counted: Mapping[Key, tuple[Destination, Flows]],
        nodes: Mapping[str, KnownNode],
        answers: Mapping[str, Answer],
        seconds: float,
        now: float,
    ) -> None:
        kind, zones = self.coverage.end_round(nodes, answers, now), {each.zone for each in nodes.values()}
        has_recovered = kind is Round.WHOLE and self._was_partial
        if kind is not Round.SKIPPED:
            self._counted_at, self._was_partial = now, kind is Round.PARTIAL
        ledgers = {}
        for key, (destination, flows) in counted.items():
            ledger = self._ledgers.get(key)
            if ledger is None or ledger.uid != destination.service.uid:
                empty = ServiceCounts(uid=destination.service.uid, is_routed=destination.is_routed)
                ledger = Ledger(empty, self._window, now)
            if has_recovered:
                ledger.peaks.forget_partial()
            ledger.peaks.expire(now)
            if kind is not Round.SKIPPED:
                ledger.add(flows, seconds, zones, now, is_partial=kind is Round.PARTIAL)
            if ledger.is_routed != destination.is_routed and not destination.settling:
                ledger.change_routing(destination.is_routed)
            if now - self._counted_at > self._window:
                ledger.clear_totals()
            ledgers[key] = ledger
            time.sleep(0)  # lets the thread that answers reviews run
        self._ledgers = ledgers

    def measured(self, now: float) -> dict[Key, Measured]:
        return {
            key: Measured(each.peaks.ceilings, each.peaks.is_known(now), each.rates)
            for key, each in self._ledgers.items()
        }

    def due_records(self, now: float) -> Iterator[tuple[str, TrafficRecord]]:
        """The oldest first, and only so many in a round that the API server hardly notices."""
        by_namespace: dict[str, dict[str, Ledger]] = defaultdict(dict, {namespace: {} for namespace in self._written})
        for key, ledger in self._ledgers.items():
            by_namespace[key.tenant][key.name] = ledger
        every, room = self._window / WRITES_IN_WINDOW, max(FEW_RECORDS, len(by_namespace) // MOST_ROUNDS_TO_WRITE_ALL)
        coverage = *((each.cause, each.zone) for each in self.coverage.gaps), *self.coverage.unknown_zones
        for namespace in sorted(by_namespace, key=lambda each: self._written.get(each, _Written()).at):
            ledgers, written = by_namespace[namespace], self._written.get(namespace, _Written())
            states = ((name, each.has_totals, *each.peaks.ceilings.items()) for name, each in ledgers.items())
            digest = hash((coverage, *states))
            # Young totals change fast, and someone may be waiting for them.
            youngest = min((written.at - each.began for each in ledgers.values() if each.has_totals), default=math.inf)
            if room and (digest != written.digest or now >= written.at + min(every, youngest / 2)):
                room, self._written[namespace] = room - 1, _Written(now, digest)
                yield namespace, self._record(ledgers, now, now + RECORD_LASTS_WRITES * every)
                if not ledgers:
                    del self._written[namespace]

    def _record(self, ledgers: Mapping[str, Ledger], now: float, expires_at: float) -> TrafficRecord:
        """If not all Services fit, the quietest are left out."""
        stored = {name: each.stored() for name, each in ledgers.items()}
        services, room = {}, MOST_FLOWS_IN_RECORD
        for name in sorted(stored, key=lambda name: -sum(flow.bytes for flow in stored[name].flows)):
            counts = stored[name]
            room -= sum(len(each.flows) for each in counts.periods + counts.earlier_periods) + len(counts.peaks) + 2
            if room >= 0:
                services[name] = counts
        return TrafficRecord(
            written_at=now,
            expires_at=expires_at,
            nodes=self.coverage.node_count,
            gaps=self.coverage.gaps,
            unknown_zones=self.coverage.unknown_zones,
            services=services,
        )
