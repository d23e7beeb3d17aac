"""What all the slices of one Service should hold."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from webhook.policy.routing.clients import read_record, still_serves, write_record
from webhook.policy.routing.hints import Slice, ZoneOfNode, by_family, choose_hints, zones_of_servers
from webhook.policy.routing.layout import Counts, Hint, Outcome, outcome


@dataclass(frozen=True)
class Plan:
    record: str
    hints: dict[str, dict[int, Hint]]  # by address family, and by a server's key
    outcome: Outcome | None  # None without a ready server

    @property
    def has_hints(self) -> bool:
        return any(self.hints.values())

    def is_met_by(self, endpoint_slice: Slice) -> bool:
        hints = self.hints.get(endpoint_slice.family, {})
        return endpoint_slice.record == self.record and all(
            server.hint == hints.get(server.key, ()) for server in endpoint_slice.servers
        )


def plan_service(slices: Sequence[Slice], zone_of: ZoneOfNode, clients: Counts, max_load: float) -> Plan:
    families = by_family(each for each in slices if each.family)
    zones = {family: zones_of_servers(members, zone_of) for family, members in families.items()}
    record = min((each.record for each in slices if each.record), default="")
    recorded = read_record(record)
    if recorded is None or not all(
        still_serves(recorded, clients, Counter(each.values()), max_load) for each in zones.values()
    ):
        record, recorded = write_record(clients), clients
    hints = {family: choose_hints(members, zone_of, recorded, max_load) for family, members in families.items()}
    outcomes = [_outcome(zones[family], hints[family], clients) for family in families if zones[family]]
    return Plan(record, hints, max(outcomes, default=None))


def _outcome(zones: dict[int, str], hints: dict[int, Hint], clients: Counts) -> Outcome:
    layout = defaultdict(list)
    for key, zone in zones.items():
        layout[zone].append(hints.get(key, ()))
    return outcome(layout, clients)
