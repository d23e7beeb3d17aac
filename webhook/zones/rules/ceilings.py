"""A zone's ceiling is the largest share of a Service's traffic that may come from it.

The leader writes the ceilings on each slice that it routes, as the clients record. Every replica reads them there, and
so chooses the same hints.
"""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from types import MappingProxyType

import orjson

ROUNDING = 1e-9  # a load that is exactly at the limit must not fail on the last digit
OTHER_ZONES = "*"  # the ceiling of every zone that is not listed. No zone can have this name.

Ceilings = Mapping[str, float]  # from 0 to 1, by zone. They add up to 1 or more, and to 1 if the shares are exact.
UNKNOWN: Ceilings = MappingProxyType({OTHER_ZONES: 1.0})

VERSION = 2
LONGEST_RECORD = 2048
LEFT_OUT = orjson.dumps({"version": VERSION, "overMaxSlices": True}).decode()


def ceiling_of(ceilings: Ceilings, zone: str) -> float:
    return ceilings.get(zone, ceilings.get(OTHER_ZONES, 0.0))


def spelt_out(ceilings: Ceilings, zones: Iterable[str]) -> dict[str, float]:
    """With an entry for each of these zones too."""
    return {zone: ceiling_of(ceilings, zone) for zone in sorted({*ceilings, *zones})}


def at_worst(effects: Iterable[tuple[float, float]]) -> float:
    """The largest total that any spread of the traffic gives.

    Each pair is what a zone would cause with all of the traffic, and that zone's ceiling.
    """
    total, left = 0.0, 1.0
    for effect, ceiling in sorted(effects, reverse=True):
        share = min(ceiling, left)
        total, left = total + effect * share, left - share
    return total


def highest(first: Ceilings, second: Ceilings) -> Ceilings:
    return {zone: max(ceiling, ceiling_of(second, zone)) for zone, ceiling in spelt_out(first, second).items()}


def drift(first: Ceilings, second: Ceilings) -> float:
    """The largest difference in one zone's ceiling."""
    return max(abs(ceiling - ceiling_of(second, zone)) for zone, ceiling in spelt_out(first, second).items())


def write_record(ceilings: Ceilings) -> str:
    record = orjson.dumps({"version": VERSION, "ceilings": dict(sorted(ceilings.items()))}).decode()
    return record if len(record) <= LONGEST_RECORD else write_record(UNKNOWN)


@lru_cache(maxsize=256)
def read_record(record: str) -> Ceilings:
    """Any other text means unknown clients. So does version 1, whose shares may be those of the nodes."""
    try:
        stored = orjson.loads(record)
        ceilings = dict(stored["ceilings"])
        is_valid = all(0 <= each <= 1 for each in ceilings.values()) and sum(ceilings.values()) >= 1 - ROUNDING
        return MappingProxyType(ceilings) if is_valid and stored["version"] == VERSION else UNKNOWN
    except (ValueError, TypeError, KeyError):
        return UNKNOWN
