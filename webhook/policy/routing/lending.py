"""The one rule: each zone uses its own servers, and a zone with too few borrows just enough from the others.

A zone that uses k servers puts 1/k of its traffic on each. So the rule chooses a k for each zone, its width, and then
fits that many equal parts onto the servers. With a few servers to spare, the least widths fit and are the best answer.
Otherwise zones must share servers, and wider choices are tried, those that may cross least first.
"""

import heapq
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from webhook.policy.routing.layout import NO_ZONE, ROUNDING, Counts, Layout, outcome, without_hints

MOST_ZONES_IN_A_HINT = 8  # the API server's limit
MOST_PLACEMENTS = 6000  # of a zone's part on a server. It bounds the search, and is the same on every replica.


def lend(servers: Counts, clients: Counts, max_load: float) -> Layout | None:
    """None if no hints are better than having none. Clients in NO_ZONE use all servers, as kube-proxy has it."""
    return _lend(_frozen(servers), _frozen(clients), max_load)


def _frozen(counts: Counts) -> tuple[tuple[str, int], ...]:
    return tuple(sorted((zone, count) for zone, count in counts.items() if count))


@lru_cache(maxsize=512)
def _lend(
    frozen_servers: tuple[tuple[str, int], ...], frozen_clients: tuple[tuple[str, int], ...], max_load: float
) -> Layout | None:
    servers, clients = dict(frozen_servers), dict(frozen_clients)
    if not servers or NO_ZONE in servers:
        return None
    layouts = [without_hints(servers), _search(servers, clients, max_load)]
    if clients.keys() - servers.keys() - {NO_ZONE}:
        # Their traffic crosses anyway. With no hint of their own they use all servers, which is the most even.
        others = {zone: count for zone, count in clients.items() if zone in servers}
        layouts.insert(1, _search(servers, others | {NO_ZONE: sum(clients.values()) - sum(others.values())}, max_load))
    best = min(filter(None, layouts), key=lambda layout: round(outcome(layout, clients).cross_zone, 9))
    return None if best is layouts[0] else best


def _search(servers: Counts, clients: Counts, max_load: float) -> Layout | None:
    if not clients.keys() - {NO_ZONE}:
        return None
    problem, best, least = _Problem(Counter(servers), clients, max_load), None, math.inf
    for widths in problem.widths_to_try():
        if problem.least_crossing(widths) >= least - ROUNDING:
            break
        if (packing := problem.pack(widths)) and (crossing := packing.crossing()) < least - ROUNDING:
            best, least = packing, crossing
    if best is None:
        return None
    layout = best.layout()
    return layout if all(len(hint) <= MOST_ZONES_IN_A_HINT for hints in layout.values() for hint in hints) else None


@dataclass(slots=True)
class _Server:
    home: str
    place: float  # among its zone's servers, from 0 to 1
    load: float = 0
    zones: set[str] = field(default_factory=set)


class _Problem:
    def __init__(self, servers: Counter[str], clients: Counts, max_load: float) -> None:
        self.servers, self.total = servers, servers.total()
        self.shares = {zone: count / sum(clients.values()) for zone, count in clients.items()}
        self.share_without_zone = self.shares.pop(NO_ZONE, 0)
        self.capacity = (max_load - self.share_without_zone + ROUNDING / 2) / self.total

    def least_crossing(self, widths: Counts) -> float:
        return sum(share * max(0, 1 - self.servers[zone] / widths[zone]) for zone, share in self.shares.items())

    def widths_to_try(self) -> Iterator[Counts]:
        first = tuple(min(self.total, math.ceil(share / self.capacity)) for share in self.shares.values())
        waiting, seen = [(0.0, first)], {first}
        for _ in range(max(1, MOST_PLACEMENTS // (self.total * len(first)))):
            if not waiting:
                return
            _, widths = heapq.heappop(waiting)
            yield dict(zip(self.shares, widths, strict=True))
            for at, width in enumerate(widths):
                wider = (*widths[:at], width + 1, *widths[at + 1 :])
                if width < self.total and wider not in seen:
                    seen.add(wider)
                    heapq.heappush(waiting, (self.least_crossing(dict(zip(self.shares, wider, strict=True))), wider))

    def pack(self, widths: Counts) -> "_Packing | None":
        packing = _Packing(self)
        unplaced = {zone: share / widths[zone] for zone, share in self.shares.items()}
        for zone in sorted(unplaced, key=unplaced.__getitem__, reverse=True):
            del unplaced[zone]
            if not packing.place(zone, widths, unplaced):
                return None
        packing.spread()
        return packing


class _Packing:
    def __init__(self, problem: _Problem) -> None:
        self._shares, self._capacity, self._counts = problem.shares, problem.capacity, problem.servers
        self._servers = [_Server(home, at / count) for home, count in problem.servers.items() for at in range(count)]
        self._used: dict[str, list[_Server]] = {}

    def place(self, zone: str, widths: Counts, unplaced: dict[str, float]) -> bool:
        """Own servers first, then those whose own zone misses them least. It goes wider if its parts do not fit."""
        loads = sorted(each.load for each in self._servers)
        for width in range(widths[zone], len(loads) + 1):
            part = self._shares[zone] / width
            if loads[width - 1] + part <= self._capacity:
                break
        else:
            return False
        spare = Counter(each.home for each in self._servers if each.load + unplaced.get(each.home, 0) <= self._capacity)
        spare.subtract({home: widths[home] for home in unplaced})
        ranked = []
        for at, server in enumerate(self._servers):
            if server.load + part > self._capacity:
                continue
            own_part, harm = unplaced.get(server.home, 0), 0.0
            if server.load + own_part <= self._capacity < server.load + own_part + part:
                spare[server.home] -= 1
                harm = own_part if spare[server.home] < 0 else 0
            ranked.append((server.home != zone, harm, server.load, server.place, at))
        self._use(zone, [self._servers[each[-1]] for each in sorted(ranked)[:width]])
        return True

    def spread(self) -> None:
        """Gives each zone all its own servers that have room."""
        for zone in self._shares:
            self._add_own(zone, [each for each in self._servers if each.home == zone and zone not in each.zones])

    def _add_own(self, zone: str, unused: list[_Server]) -> None:
        unused.sort(key=lambda each: each.load)
        for count in range(len(unused), 0, -1):
            if unused[count - 1].load + self._shares[zone] / (len(self._used[zone]) + count) <= self._capacity:
                self._use(zone, self._used[zone] + unused[:count])
                return

    def _use(self, zone: str, servers: list[_Server]) -> None:
        for server in (before := self._used.get(zone, [])):
            server.load -= self._shares[zone] / len(before)
        for server in servers:
            server.load += self._shares[zone] / len(servers)
            server.zones.add(zone)
        self._used[zone] = servers

    def crossing(self) -> float:
        return sum(
            self._shares[zone] * sum(each.home != zone for each in used) / len(used)
            for zone, used in self._used.items()
        )

    def layout(self) -> Layout:
        """Lent servers come first, so that one more or fewer at the end changes no other hint."""
        hints: dict[str, list[tuple[str, ...]]] = {home: [] for home in self._counts}
        for server in self._servers:
            own = set() if server.home in self._shares else {server.home}  # kube-proxy needs a hint on every server
            hints[server.home].append(tuple(sorted(server.zones | own)))
        return {home: tuple(sorted(each, key=lambda hint: (hint == (home,), hint))) for home, each in hints.items()}
