"""The leader's note on each slice that it routes, from which every replica chooses the same hints."""

from functools import lru_cache
from types import MappingProxyType

import orjson

from webhook.zones.rules.ceilings import ROUNDING, UNKNOWN, Ceilings

VERSION = 2
LONGEST_RECORD = 2048
LEFT_OUT = orjson.dumps({"version": VERSION, "overMaxSlices": True}).decode()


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
