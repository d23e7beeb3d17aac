"""The leader's accounts: a ledger for each Service, and when each namespace's record is due."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from webhook.kube.queue import Key
from webhook.zones.meter.coverage import Coverage
from webhook.zones.meter.directory import Destination
from webhook.zones.meter.ledger import Ledger, traffic_of
from webhook.zones.meter.measurements import Measured
from webhook.zones.meter.rounds import Counted
from webhook.zones.meter.stores import KnownNode
from webhook.zones.rules.measured import ServiceCounts, TrafficRecord

WRITES_IN_WINDOW, LONGEST_WRITE_PAUSE = 12, 300
RECORD_LASTS_WRITES = 3  # after so many are missed, readers take it that nothing measures
FEW_RECORDS, MOST_ROUNDS_TO_WRITE_ALL = 20, 15
LARGEST_RECORD = 1_200_000  # bytes, where etcd takes 1.5 million


class _Written(NamedTuple):
    at: float = 0
    digest: int = 0  # of what routing takes from the record, which the next leader must not have out of date


class Books:
    def __init__(self, window: float, earlier: Mapping[str, TrafficRecord], own_namespace: str, now: float) -> None:
        """A tenant may be able to write its namespace's record, so the gaps of the cluster come from our own."""
        current = {namespace: each for namespace, each in earlier.items() if each.is_current(now)}
        self._window, self._counted_at = window, now
        self._write_every = min(LONGEST_WRITE_PAUSE, window / WRITES_IN_WINDOW)
        self.coverage = Coverage(window, self._write_every, current.get(own_namespace), now)
        self._ledgers = {
            Key(namespace, name): Ledger(counts, window, now)
            for namespace, record in current.items()
            for name, counts in record.services.items()
        }
        self._written = dict.fromkeys(earlier, _Written())

    def end_round(
        self,
        destinations: Mapping[Key, Destination],
        nodes: Mapping[str, KnownNode],
        counted: Counted,
        seconds: float,
        now: float,
    ) -> None:
        use, zones = self.coverage.end_round(nodes, counted.answers, now), {each.zone for each in nodes.values()}
        if use.totals:
            self._counted_at = now
        self._ledgers = {key: self._ledger_of(each, now) for key, each in destinations.items()}
        for key, destination in destinations.items():
            ledger, flows = self._ledgers[key], counted.flows.get(key, {})
            ledger.peaks.expire(now)
            if use.peaks and (traffic := [*flows.items(), *counted.assumed.get(key, {}).items()]):
                ledger.peaks.add(traffic_of(traffic, len(destination.servers)), zones, now)
            if use.totals:
                ledger.add(flows, seconds, now)
            if ledger.is_routed != destination.is_routed and not destination.settling:
                ledger.change_routing(destination.is_routed)
            if now - self._counted_at > self._window:
                ledger.clear_totals()

    def _ledger_of(self, destination: Destination, now: float) -> Ledger:
        ledger, uid = self._ledgers.get(destination.key), destination.service.uid
        if ledger and ledger.uid == uid:
            return ledger
        return Ledger(ServiceCounts(uid=uid, is_routed=destination.is_routed), self._window, now)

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
        every, room = self._write_every, max(FEW_RECORDS, len(by_namespace) // MOST_ROUNDS_TO_WRITE_ALL)
        coverage = *((each.cause, each.zone) for each in self.coverage.gaps), *self.coverage.unknown_zones
        for namespace in sorted(by_namespace, key=lambda each: self._written.get(each, _Written()).at):
            ledgers, written = by_namespace[namespace], self._written.get(namespace, _Written())
            known = ((name, *each.peaks.ceilings.items()) for name, each in ledgers.items() if each.peaks.is_known(now))
            digest = hash((coverage, *((name, each.has_totals) for name, each in ledgers.items()), *known))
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
        services, room = {}, LARGEST_RECORD
        for name in sorted(stored, key=lambda name: -sum(flow.bytes for flow in stored[name].flows)):
            if (room := room - len(name) - len(stored[name].model_dump_json())) < 0:
                break
            services[name] = stored[name]
        return TrafficRecord(
            written_at=now,
            expires_at=expires_at,
            nodes=self.coverage.node_count,
            gaps=self.coverage.gaps,
            unknown_zones=self.coverage.unknown_zones,
            services=services,
        )
