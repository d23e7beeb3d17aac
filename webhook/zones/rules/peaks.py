"""Ceilings from measured traffic: each zone's highest share within the window, with a margin for chance.

Rounds are pooled until they make a *sample* that is large enough. A zone's ceiling rises as soon as a sample passes it,
or a smaller pool passes it by more than chance could explain. The margin then keeps it from rising again for the same
traffic. It falls only once the samples that raised it have left the window.
"""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple

from webhook.zones.rules.measured import Peak

SAMPLE = 400  # connections, or as many times BYTES_PER_CONNECTION
BYTES_PER_CONNECTION = 250_000  # that count as one. With fewer, a single large response would pass for a trend.
DEVIATIONS, LEAST_MARGIN = 3, 0.03
LEAST_FALL = 0.05
SURPRISE = math.log(1e6)  # chance alone gets this far from a share once in a million pools
PARTS_OF_WINDOW = 4  # peaks are kept for each, so they last up to a quarter longer than the window

Amounts = Mapping[str, float]  # by zone, in connections


class Traffic(NamedTuple):
    """Of one round. Some proxies that dial pods follow hints too, so all traffic is looked at as well."""

    dialled_connections: Amounts
    dialled_bytes: Amounts
    all_connections: Amounts
    all_bytes: Amounts


class _Pool:
    __slots__ = ("amounts", "began", "excess")

    def __init__(self) -> None:
        self.amounts: dict[str, float] = {}
        self.began = 0.0
        self.excess: dict[str, float] = {}  # the latest rounds, for as long as some zone is above its ceiling in them


class Peaks:
    __slots__ = ("_pools", "_window", "ceilings", "known_until", "peaks")

    def __init__(self, window: float) -> None:
        self._window = window
        self._pools: dict[int, _Pool] = {}  # for each field of Traffic
        self.peaks: list[Peak] = []
        self.ceilings: dict[str, float] = {}
        self.known_until = 0.0

    def add(self, traffic: Traffic, zones: Collection[str], now: float) -> None:
        for at, amounts in enumerate(traffic):
            is_dialled = at < 2
            if not any(amounts.values()) or not (is_dialled or self.is_known(now)):
                continue
            pool = self._pools.get(at) or self._pools.setdefault(at, _Pool())
            if not pool.amounts or now - pool.began > self._window:
                pool.amounts, pool.began = {}, now
            _add_to(pool.amounts, amounts)
            _add_to(pool.excess, amounts)
            # Less is enough to stay known, or a Service near the threshold would come and go.
            is_due = self.is_known(now) and now - pool.began >= self._window / 2
            if sum(pool.amounts.values()) >= (SAMPLE / 4 if is_due else SAMPLE):
                if not self.is_known(now):
                    self.ceilings = {}
                if is_dialled:
                    self.known_until = now + self._window
                self._note(pool.amounts, {*zones, *pool.amounts}, now)
                pool.amounts = {}
            if not self.is_known(now) or not self._check_excess(pool.excess, now):
                pool.excess = {}
        if not self.is_known(now):
            self._guess(now)

    def is_known(self, now: float) -> bool:
        return now < self.known_until

    def expire(self, now: float) -> None:
        self._keep([each for each in self.peaks if each.until > now and self.is_known(now)])
        if self.ceilings and not self.is_known(now):
            self._guess(now)

    def _guess(self, now: float) -> None:
        """With too little traffic for a sample. It keeps named clients from hiding the traffic that was seen."""
        pools = (each for each in self._pools.values() if now - each.began <= self._window)
        self.ceilings = _highest(*(_least_shares(each.amounts) for each in pools))

    def _keep(self, peaks: list[Peak]) -> None:
        if len(peaks) == len(self.peaks):
            return
        self.peaks, highest = peaks, _highest(*(each.shares for each in peaks))
        self.ceilings = {
            zone: share if share < self.ceilings.get(zone, 0) - LEAST_FALL else self.ceilings.get(zone, share)
            for zone, share in highest.items()
        }
        if sum(self.ceilings.values()) < 1:
            self.peaks, self.ceilings, self.known_until = [], {}, 0

    def _check_excess(self, excess: Amounts, now: float) -> bool:
        """Whether some zone is still above its ceiling, but not yet by more than chance."""
        total = sum(excess.values())
        above = [zone for zone, amount in excess.items() if amount > total * self.ceilings.get(zone, 0)]
        if proven := [zone for zone in above if _surprise(excess[zone], total, self.ceilings.get(zone, 0)) > SURPRISE]:
            self._note(excess, proven, now)
        return bool(above) and not proven

    def _note(self, sample: Amounts, zones: Collection[str], now: float) -> None:
        total = sum(sample.values())
        shares = {zone: sample.get(zone, 0) / total for zone in zones}
        bounds = {zone: _with_margin(share, total) for zone, share in shares.items()}
        if risen := {zone: bounds[zone] for zone in zones if shares[zone] > self.ceilings.get(zone, -1)}:
            self.ceilings = self.ceilings | risen
        part = self._window / PARTS_OF_WINDOW
        until = math.ceil((now + self._window) / part) * part
        if self.peaks and (last := self.peaks[-1]).until == until:
            if all(bound <= last.shares.get(zone, 0) for zone, bound in bounds.items()):
                return
            bounds = _highest(bounds, self.peaks.pop().shares)
        self.peaks.append(Peak(until=until, shares=bounds))


def _add_to(pool: dict[str, float], amounts: Amounts) -> None:
    for zone, amount in amounts.items():
        pool[zone] = pool.get(zone, 0) + amount


def _highest(*all_shares: Mapping[str, float]) -> dict[str, float]:
    highest = Counter[str]()
    for shares in all_shares:
        highest |= Counter(shares)
    return dict(highest)


def _with_margin(share: float, total: float) -> float:
    margin = max(LEAST_MARGIN, DEVIATIONS * math.sqrt(share * (1 - share) / total))
    return min(1, math.ceil((share + margin) * 100) / 100)


def _least_shares(pool: Amounts) -> dict[str, float]:
    """In tenths, so that they seldom change."""
    total = sum(pool.values())
    margin = DEVIATIONS * 0.5 / math.sqrt(total or 1)
    return {zone: math.floor((amount / total - margin) * 10) / 10 for zone, amount in pool.items()}


def _surprise(amount: float, total: float, ceiling: float) -> float:
    """Chernoff's bound: if the true share is the ceiling, the chance of this amount is below exp(-surprise)."""
    share, ceiling = amount / total, max(ceiling, LEAST_MARGIN)
    if share <= ceiling:
        return 0
    rest = (1 - share) * math.log((1 - share) / (1 - ceiling)) if share < 1 else 0
    return total * (share * math.log(share / ceiling) + rest)
