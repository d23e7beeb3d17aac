"""Which zones each server serves, and what load and cross-zone traffic follow from that under kube-proxy."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from webhook.zones.rules.ceilings import OTHER_ZONES, ROUNDING, Ceilings, at_worst, spelt_out

NO_ZONE = ""
ROOM = 0.1  # so that nothing flaps, borrowed servers go back only once the limit would hold with this much to spare

Counts = Mapping[str, int]  # of servers, by zone
Hint = tuple[str, ...]  # the zones that a server serves, sorted
Layout = Mapping[str, Sequence[Hint]]  # for each zone, one hint for each of its ready servers
Kind = tuple[str, Hint]  # servers with the same zone and the same hint get the same load


class Limit(NamedTuple):
    max_load: float  # of one server, over an even share
    fewest_servers: int = 1  # that a zone uses

    def allows(self, load: float) -> bool:
        return load <= self.max_load + ROUNDING

    def with_room(self) -> "Limit":
        return self._replace(max_load=max(1, self.max_load * (1 - ROOM)))


class Outcome(NamedTuple):
    """Each at its worst."""

    cross_zone: float  # the share of all connections, from 0 to 1
    busiest: float  # the busiest server's load over an even share


def without_hints(servers: Counts) -> Layout:
    return {zone: ((),) * count for zone, count in servers.items()}


def counts_of(layout: Layout) -> Counter[str]:
    return Counter({zone: len(hints) for zone, hints in layout.items() if hints})


class Routes:
    """A zone picks evenly from the servers that are hinted for it. If there are none, it picks from all."""

    def __init__(self, layout: Layout, ceilings: Ceilings) -> None:
        self.kinds = Counter((home, hint) for home, hints in layout.items() for hint in hints)
        hinted: dict[str, list[Kind]] = defaultdict(list)
        for kind in self.kinds:
            for zone in set(kind[1]):
                hinted[zone].append(kind)
        self.ceilings = spelt_out(ceilings, [*hinted, *counts_of(layout)]) if self.kinds else {}
        self.used = {zone: hinted.get(zone) or list(self.kinds) for zone in self.ceilings}
        self.widths = {zone: self._count(kinds) for zone, kinds in self.used.items()}

    def loads(self) -> dict[Kind, float]:
        """The most that each kind of server gets, over an even share."""
        effects: dict[Kind, list[tuple[float, float]]] = {kind: [] for kind in self.kinds}
        for zone, kinds in self.used.items():
            for kind in kinds:
                effects[kind].append((self.kinds.total() / self.widths[zone], self.ceilings[zone]))
        return {kind: at_worst(each) for kind, each in effects.items()}

    def keep(self, limit: Limit) -> bool:
        fewest = min(limit.fewest_servers, self.kinds.total())
        return all(width >= fewest for width in self.widths.values()) and all(map(limit.allows, self.loads().values()))

    def mean_crossing(self) -> float:
        """What hints are chosen by: the cross-zone share if the traffic is spread like the ceilings."""
        crossings = self._crossings()
        return sum(share * ceiling for share, ceiling in crossings) / (sum(ceiling for _, ceiling in crossings) or 1)

    def crossing_amount(self, amounts: Mapping[str, float]) -> float:
        """How much of this traffic, which is by the zone that it comes from, would cross zones."""
        used = {zone: self.used.get(zone) or list(self.kinds) for zone in amounts} if self.kinds else {}
        return sum(
            amounts[zone] * self._count(kind for kind in kinds if kind[0] != zone) / self._count(kinds)
            for zone, kinds in used.items()
        )

    def outcome(self) -> Outcome:
        return Outcome(at_worst(self._crossings()), max(self.loads().values(), default=0))

    def _crossings(self) -> list[tuple[float, float]]:
        return [
            (self._count(kind for kind in kinds if kind[0] != zone) / self.widths[zone], self.ceilings[zone])
            for zone, kinds in self.used.items()
            if zone != OTHER_ZONES
        ]

    def _count(self, kinds: Iterable[Kind]) -> int:
        return sum(self.kinds[each] for each in kinds)
