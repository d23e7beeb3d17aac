"""Which zones each server serves, and what load and cross-zone traffic follow from that under kube-proxy."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

NO_ZONE = ""
ROUNDING = 1e-9  # a load that is exactly at the limit must not fail on the last digit

Counts = Mapping[str, int]  # of servers or of clients, by zone
Hint = tuple[str, ...]  # the zones that a server serves, sorted
Layout = Mapping[str, Sequence[Hint]]  # for each zone, one hint for each of its ready servers


class Outcome(NamedTuple):
    cross_zone: float  # the share of all connections, from 0 to 1
    busiest: float  # the busiest server's load over an even share

    def is_within(self, max_load: float) -> bool:
        return self.busiest <= max_load + ROUNDING


def without_hints(servers: Counts) -> Layout:
    return {zone: ((),) * count for zone, count in servers.items()}


def outcome(layout: Layout, clients: Counts) -> Outcome:
    """A zone picks evenly from the servers that are hinted for it. If there are none, it picks from all."""
    kinds = Counter((home, hint) for home, hints in layout.items() for hint in hints)
    load, crossing, all_clients = dict.fromkeys(kinds, 0.0), 0.0, sum(clients.values())
    if not kinds or not all_clients:
        return Outcome(0, 0)
    for zone, count in clients.items():
        chosen = [(home, hint) for home, hint in kinds if zone in hint] or list(kinds)
        share = count / all_clients / sum(kinds[each] for each in chosen)
        for home, hint in chosen:
            load[home, hint] += share
            if home != zone:
                crossing += share * kinds[home, hint]
    return Outcome(crossing, max(load.values()) * kinds.total())
