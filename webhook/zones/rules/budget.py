"""Sharing `zones.maxSlices` out.

Kubernetes writes a slice that has our hints again whenever it looks at its Service. It has 20 requests a second for all
the slices of the cluster, so too many of ours would delay the endpoints of every other Service.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

from webhook.zones.rules.ceilings import ROUNDING
from webhook.zones.rules.service import RoutedService

HEAD_START = 1.25  # of a Service that is routed now, so that two with nearly the same gain do not take turns

ServiceKey = TypeVar("ServiceKey", bound=tuple[str, str])  # its namespace and its name


class Claim(NamedTuple):
    slices: int
    is_routed: bool
    prevents_overload: bool = False  # that Kubernetes' own hints could cause
    # In bytes a second if measured. Otherwise in servers' worth of traffic, since nothing else tells of its volume.
    saving: float = 0
    is_measured: bool = False

    @property
    def gains_now(self) -> bool:
        return self.prevents_overload or self.saving > ROUNDING

    @property
    def rank(self) -> tuple[bool, float, bool]:
        """The lowest is served first."""
        per_slice = self.saving / self.slices * (HEAD_START if self.is_routed else 1)
        return not self.prevents_overload, -per_slice, not self.is_routed


def claim_of(service: RoutedService) -> Claim:
    without_us, with_us = service.routes(service.hints_of_kubernetes), service.routes(service.hints)
    size, prevents_overload = len(service.slices), not without_us.keep(service.limit)
    if service.clients.rates is not None and not service.clients.are_known:
        prevents_overload = False  # of a Service that the meter finds quiet, which must not displace a busy one
    if rates := service.clients.rates:
        saving = without_us.crossing_amount(rates) - with_us.crossing_amount(rates)
    else:
        saving = (without_us.mean_crossing() - with_us.mean_crossing()) * len(service.ready)
    return Claim(size, service.is_routed, prevents_overload, max(0, saving), bool(rates))


def share_out(claims: Mapping[ServiceKey, Claim], slices: int) -> set[ServiceKey]:
    """The Services that get hints. Each group gets what those before it leave.

    Measured Services compete across namespaces, by the bytes that they save. The others can only be compared within a
    namespace, so namespaces take turns. Last come those that would gain only after a change.
    """
    is_metered = any(each.is_measured for each in claims.values())
    groups: list[tuple[Callable[[Claim], bool], Callable[[Mapping[ServiceKey, Claim], int], set[ServiceKey]]]] = [
        (lambda claim: is_metered and claim.prevents_overload, _take_turns),
        (lambda claim: claim.is_measured and claim.gains_now, _best_first),
        (lambda claim: claim.gains_now, _take_turns),
        (lambda claim: True, _take_turns),
    ]
    granted: set[ServiceKey] = set()
    for belongs, choose in groups:
        chosen = choose({key: each for key, each in claims.items() if belongs(each)}, slices)
        granted, slices = granted | chosen, slices - sum(claims[key].slices for key in chosen)
        claims = {key: each for key, each in claims.items() if not belongs(each)}
    return granted


def _best_first(claims: Mapping[ServiceKey, Claim], slices: int) -> set[ServiceKey]:
    granted = set()
    for key in sorted(claims, key=lambda key: (claims[key].rank, key)):
        if claims[key].slices <= slices:
            granted.add(key)
            slices -= claims[key].slices
    return granted


def _take_turns(claims: Mapping[ServiceKey, Claim], slices: int) -> set[ServiceKey]:
    """The next Service is the best one of the namespace that would then hold the fewest slices."""
    queues: dict[str, list[ServiceKey]] = defaultdict(list)
    for key in sorted(claims, key=lambda key: (claims[key].rank, key), reverse=True):
        queues[key[0]].append(key)
    turns: list[tuple[int, tuple[bool, float, bool], ServiceKey]] = []

    def line_up(namespace: str, held: int) -> None:
        if queues[namespace]:
            key = queues[namespace].pop()
            heapq.heappush(turns, (held + claims[key].slices, claims[key].rank, key))

    for namespace in queues:
        line_up(namespace, 0)
    granted = set()
    while turns and slices:
        held, _, key = heapq.heappop(turns)
        if claims[key].slices <= slices:
            granted.add(key)
            slices -= claims[key].slices
        else:
            held -= claims[key].slices
        line_up(key[0], held)
    return granted
