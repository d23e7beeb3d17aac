"""Which zones each server serves, and what load and cross-zone traffic follow from that under kube-proxy."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

NO_ZONE = ""
ROUNDING = 1e-9  # a load that is exactly at the limit must not fail on the last digit

Counts = Mapping[str, int]  # of servers or of clients, by zone
Hint = tuple[str, ...]  # the zones that a server serves, sorted
Layout = Mapping[str, Sequence[Hint]]  # for each zone, one hint for each of its ready servers
Kind = tuple[str, Hint]  # servers with the same zone and the same hint get the same load


class Outcome(NamedTuple):
    cross_zone: float  # the share of all connections, from 0 to 1
    busiest: float  # the busiest server's load over an even share

    def is_within(self, max_load: float) -> bool:
        return self.busiest <= max_load + ROUNDING


def without_hints(servers: Counts) -> Layout:
    return {zone: ((),) * count for zone, count in servers.items()}


def kinds_of(layout: Layout) -> Counter[Kind]:
    return Counter((home, hint) for home, hints in layout.items() for hint in hints)


def routes(kinds: Mapping[Kind, int], clients: Counts) -> Iterator[tuple[str, Kind, float]]:
    """The share of all connections that a zone sends to each server of a kind.

    A zone picks evenly from the servers that are hinted for it. If there are none, it picks from all.
    """
    hinted, all_clients = defaultdict(list), sum(clients.values())
    for kind in kinds:
        for zone in set(kind[1]):
            hinted[zone].append(kind)
    for zone, count in clients.items():
        chosen = hinted.get(zone) or list(kinds)
        share = count / all_clients / sum(kinds[each] for each in chosen)
        for kind in chosen:
            yield zone, kind, share


def loads(layout: Layout, clients: Counts) -> dict[Kind, float]:
    """Of each kind of server, over an even share."""
    kinds = kinds_of(layout)
    load, all_servers = dict.fromkeys(kinds, 0.0), kinds.total()
    if kinds and any(clients.values()):
        for _zone, kind, share in routes(kinds, clients):
            load[kind] += share * all_servers
    return load


def outcome(layout: Layout, clients: Counts) -> Outcome:
    kinds = kinds_of(layout)
    if not kinds or not any(clients.values()):
        return Outcome(0, 0)
    load, crossing = dict.fromkeys(kinds, 0.0), 0.0
    for zone, kind, share in routes(kinds, clients):
        load[kind] += share
        if kind[0] != zone:
            crossing += share * kinds[kind]
    return Outcome(crossing, max(load.values()) * kinds.total())
