"""The leader's accounts: a ledger for each Service, and when each namespace's record is due."""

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
MOST_FLOWS_IN_RECORD = 8000  # about 1 MB, where etcd takes 1.5


class _Written(NamedTuple):
    next_at: float
    digest: int  # of what routing takes from the record, which the next leader must not have out of date


class Books:
    def __init__(self, window: float, earlier: Mapping[str, TrafficRecord], now: float) -> None:
        current = {namespace: each for namespace, each in earlier.items() if now < each.expires_at}
        self._window, self._counted_at = window, now
        self.coverage = Coverage(window, max(current.values(), key=lambda each: each.written_at, default=None), now)
        self._ledgers = {
            Key(namespace, name): Ledger(counts, window)
            for namespace, record in current.items()
            for name, counts in record.services.items()
        }
        self._was_partial = any(peak.is_partial for each in self._ledgers.values() for peak in each.peaks.peaks)
        self._written = dict.fromkeys(earlier, _Written(0, 0))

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
                ledger = Ledger(
                    ServiceCounts(uid=destination.service.uid, is_routed=destination.is_routed), self._window
                )
            if has_recovered:
                ledger.peaks.forget_partial()
            ledger.peaks.expire(now)
            if kind is not Round.SKIPPED:
                ledger.add(flows, seconds, zones, now, is_partial=kind is Round.PARTIAL)
            # The totals start again once new routing is in effect, so that they show what it has done.
            if ledger.is_routed != destination.is_routed and not destination.settling:
                ledger.is_routed = destination.is_routed
                ledger.clear_totals()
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
        """A young Service's totals change fast, and someone may be waiting for them, so they are written sooner."""
        by_namespace: dict[str, dict[str, Ledger]] = defaultdict(dict, {namespace: {} for namespace in self._written})
        for key, ledger in self._ledgers.items():
            by_namespace[key.tenant][key.name] = ledger
        every, gaps = self._window / WRITES_IN_WINDOW, tuple((each.cause, each.zone) for each in self.coverage.gaps)
        for namespace, ledgers in by_namespace.items():
            states = ((name, each.is_routed, *each.peaks.ceilings.items()) for name, each in ledgers.items())
            digest = hash((gaps, *self.coverage.unknown_zones, *states))
            written = self._written.get(namespace, _Written(0, 0))
            if now >= written.next_at or digest != written.digest:
                youngest = min((each.seconds for each in ledgers.values()), default=0)
                self._written[namespace] = _Written(now + min(every, youngest / 2), digest)
                yield namespace, self._record(ledgers, now, now + RECORD_LASTS_WRITES * every)
            if not ledgers:
                self._written.pop(namespace, None)

    def _record(self, ledgers: Mapping[str, Ledger], now: float, expires_at: float) -> TrafficRecord:
        """If not all Services fit, the quietest are left out."""
        stored = {name: each.stored() for name, each in ledgers.items()}
        services, room = {}, MOST_FLOWS_IN_RECORD
        for name in sorted(stored, key=lambda name: -sum(flow.bytes for flow in stored[name].flows)):
            if (room := room - len(stored[name].flows) - len(stored[name].peaks) - 2) >= 0:
                services[name] = stored[name]
        return TrafficRecord(
            written_at=now,
            expires_at=expires_at,
            nodes=self.coverage.node_count,
            gaps=self.coverage.gaps,
            unknown_zones=self.coverage.unknown_zones,
            services=services,
        )
