"""The one rule: each zone uses its own servers, and a zone with too few borrows just enough from the others.

A zone that uses k servers puts 1/k of its traffic on each. So the rule chooses a k for each zone, its width, and then
fits that many equal parts onto the servers. With a few servers to spare, the least widths fit and are the best answer.
Otherwise zones must share servers, and wider choices are tried, those that may cross least first.
"""

import heapq
import math
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from webhook.zones.rules.ceilings import OTHER_ZONES, ROUNDING, Ceilings, spelt_out
from webhook.zones.rules.layout import NO_ZONE, Counts, Layout, Limit, Routes, counts_of, without_hints
from webhook.zones.rules.packing import Demand, pack

LEAST_GAIN = 0.01  # in the cross-zone share, for which hints are worth their writes
MOST_ZONES_IN_A_HINT = 8  # the API server's limit
MOST_PLACEMENTS = 6000  # of a zone's part on a server. It bounds the search, and is the same on every replica.


class _Solution(NamedTuple):
    crossing: float
    demand: Demand
    widths: Counts
    layout: Layout


def lend(today: Layout, ceilings: Ceilings, limit: Limit) -> Layout | None:
    """The servers' new hints, in the same order. None if hints would gain nothing.

    Of the answers that cross least, it takes one that is close to today's: Cilium resets connections when a hint moves.
    """
    best = _solve(tuple(sorted(counts_of(today).items())), tuple(sorted(ceilings.items())), limit)
    if best is None:
        return None

    def is_as_good(layout: Layout) -> bool:
        routes = Routes(layout, ceilings)
        crosses_no_more = routes.mean_crossing() <= best.crossing + ROUNDING
        return crosses_no_more and _loans(layout) <= _loans(best.layout) and _is_valid(layout) and routes.keep(limit)

    unchanged = {home: tuple(hint or (home,) for hint in hints) for home, hints in today.items()}
    if is_as_good(unchanged):
        return unchanged
    closest = pack(best.demand, best.widths, today)
    return closest if closest and is_as_good(closest) else best.layout


def _loans(layout: Layout) -> int:
    return sum(zone != home for home, hints in layout.items() for hint in hints for zone in hint)


def _is_valid(layout: Layout) -> bool:
    return all(len(hint) <= MOST_ZONES_IN_A_HINT for hints in layout.values() for hint in hints)


@lru_cache(maxsize=512)
def _solve(
    frozen_servers: tuple[tuple[str, int], ...], frozen_ceilings: tuple[tuple[str, float], ...], limit: Limit
) -> _Solution | None:
    servers = Counter(dict(frozen_servers))
    if not servers or NO_ZONE in servers:
        return None
    ceilings = spelt_out(dict(frozen_ceilings), servers)
    # The traffic of a zone without servers crosses anyway. With no hint it uses all servers, which is the most even.
    choices = dict.fromkeys([frozenset(servers), frozenset(ceilings) - {NO_ZONE, OTHER_ZONES}])
    found = filter(None, (_search(Demand(servers, ceilings, hinted, limit)) for hinted in choices))
    best = min(found, key=lambda each: round(each.crossing, 9), default=None)
    unrouted = Routes(without_hints(servers), ceilings).mean_crossing()
    return best if best and best.crossing <= unrouted - LEAST_GAIN else None


def _search(demand: Demand) -> _Solution | None:
    best, least = None, math.inf
    for widths in _widths_to_try(demand):
        if demand.least_crossing(widths) >= least - ROUNDING:
            break
        layout = pack(demand, widths, without_hints(demand.servers))
        if layout and (crossing := Routes(layout, demand.ceilings).mean_crossing()) < least - ROUNDING:
            best, least = _Solution(crossing, demand, widths, layout), crossing
    return best if best and _is_valid(best.layout) else None


def _widths_to_try(demand: Demand) -> Iterator[Counts]:
    zones, total = demand.hinted, demand.servers.total()
    first = tuple(map(demand.least_width, zones))
    waiting, seen = [(0.0, first)], {first}
    for _ in range(max(1, MOST_PLACEMENTS // (total * len(first)))):
        if not waiting:
            return
        _, widths = heapq.heappop(waiting)
        yield dict(zip(zones, widths, strict=True))
        for at, width in enumerate(widths):
            wider = (*widths[:at], width + 1, *widths[at + 1 :])
            if width < total and wider not in seen:
                seen.add(wider)
                heapq.heappush(waiting, (demand.least_crossing(dict(zip(zones, wider, strict=True))), wider))
