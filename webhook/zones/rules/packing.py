"""Giving each zone a chosen number of servers, its own first, so that no server can pass the limit."""

import math
from collections import Counter
from collections.abc import Set
from dataclasses import dataclass

from webhook.zones.rules.ceilings import OTHER_ZONES, ROUNDING, Ceilings, at_worst
from webhook.zones.rules.layout import Counts, Hint, Layout, Limit


class Demand:
    """`hinted` are the zones that get hints. The others use all servers."""

    def __init__(self, servers: Counter[str], ceilings: Ceilings, hinted: Set[str], limit: Limit) -> None:
        self.servers, self.ceilings, self.hinted, self._limit = servers, ceilings, sorted(hinted), limit
        self._total = servers.total()
        self._unhinted = sum(ceiling for zone, ceiling in ceilings.items() if zone not in hinted)

    def fits(self, zones: Set[str], widths: Counts) -> bool:
        """Whether one server can serve these zones."""
        effects = [(self._total / widths[zone], self.ceilings[zone]) for zone in zones]
        return at_worst([*effects, (1, self._unhinted)]) <= self._limit.max_load + ROUNDING / 2

    def least_width(self, zone: str) -> int:
        ceiling = self.ceilings[zone]
        room = self._limit.max_load - min(self._unhinted, 1 - ceiling) + ROUNDING / 4
        return min(self._total, max(self._limit.fewest_servers, math.ceil(ceiling * self._total / room)))

    def least_crossing(self, widths: Counts) -> float:
        """No layout with these widths has a lower mean crossing."""
        weights = {zone: ceiling for zone, ceiling in self.ceilings.items() if zone != OTHER_ZONES}
        crossings = (max(0, 1 - self.servers[zone] / widths.get(zone, self._total)) * weights[zone] for zone in weights)
        return sum(crossings) / (sum(weights.values()) or 1)


@dataclass(slots=True)
class _Server:
    home: str
    place: float  # among its zone's servers, from 0 to 1
    today: Hint
    zones: frozenset[str] = frozenset()


def pack(demand: Demand, widths: Counts, today: Layout) -> Layout | None:
    """None if the zones do not fit. A zone may end up wider than asked."""
    packing = _Packing(demand, widths, today)
    waiting = sorted(demand.hinted, key=lambda zone: demand.ceilings[zone] / widths[zone], reverse=True)
    while waiting:
        if not packing.place(waiting.pop(0), waiting):
            return None
    for zone in demand.hinted:
        packing.add_own_servers(zone)
    return packing.layout()


class _Packing:
    def __init__(self, demand: Demand, widths: Counts, today: Layout) -> None:
        self._demand, self._widths = demand, dict(widths)
        self._servers = [
            _Server(home, at / len(hints), hint)
            for home, hints in sorted(today.items())
            for at, hint in enumerate(hints)
        ]

    def place(self, zone: str, waiting: list[str]) -> bool:
        """Own servers first, then those whose own zone misses them least, then those that serve the zone today."""
        for width in range(self._widths[zone], len(self._servers) + 1):
            if len(fitting := self._with_room_for(self._servers, zone, width)) >= width:
                break
        else:
            return False
        self._widths[zone] = width
        loads = {zones: sum(map(self._part, zones)) for zones in {each.zones for each in fitting}}
        fitting.sort(key=lambda each: (zone not in each.today, len(each.today), loads[each.zones], each.place))
        harms = self._harms(fitting, zone, waiting)
        ranked = sorted(range(len(fitting)), key=lambda at: (fitting[at].home != zone, harms[at]))
        for at in ranked[:width]:
            fitting[at].zones |= {zone}
        return True

    def add_own_servers(self, zone: str) -> None:
        """Gives the zone all its own servers that have room."""
        unused = [each for each in self._servers if each.home == zone and zone not in each.zones]
        for count in range(len(unused), 0, -1):
            if len(fitting := self._with_room_for(unused, zone, self._widths[zone] + count)) >= count:
                self._widths[zone] += count
                for server in sorted(fitting, key=lambda each: len(each.zones))[:count]:
                    server.zones |= {zone}
                return

    def layout(self) -> Layout:
        hints: dict[str, list[Hint]] = {}
        for server in self._servers:
            hints.setdefault(server.home, []).append(tuple(sorted(server.zones)))
        return {home: tuple(each) for home, each in hints.items()}

    def _harms(self, candidates: list[_Server], zone: str, waiting: list[str]) -> list[float]:
        """For each, what its own zone loses if this one takes it. That zone can spare the first few for nothing."""
        useful = {
            home: self._with_room_for([each for each in self._servers if each.home == home], home, self._widths[home])
            for home in waiting
        }
        spare = {home: len(servers) - self._widths[home] for home, servers in useful.items()}
        crowded_out = {
            (home, zones)
            for home, servers in useful.items()
            for zones in {each.zones for each in servers}
            if not self._demand.fits(zones | {home, zone}, self._widths)
        }
        harms = []
        for server in candidates:
            is_lost = (server.home, server.zones) in crowded_out
            if is_lost:
                spare[server.home] -= 1
            harms.append(self._part(server.home) if is_lost and spare[server.home] < 0 else 0)
        return harms

    def _with_room_for(self, servers: list[_Server], zone: str, width: int) -> list[_Server]:
        widths = self._widths | {zone: width}
        fitting = {zones for zones in {each.zones for each in servers} if self._demand.fits(zones | {zone}, widths)}
        return [each for each in servers if each.zones in fitting]

    def _part(self, zone: str) -> float:
        return self._demand.ceilings[zone] / self._widths[zone]
