"""Durations as Go writes them, such as 1m30s."""

import re
from decimal import Decimal

_UNITS = {"ns": "1e-9", "us": "1e-6", "\u00b5s": "1e-6", "\u03bcs": "1e-6", "ms": "1e-3", "s": 1, "m": 60, "h": 3600}
_PART = rf"([0-9]{{1,18}}(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_UNITS)})"
_LONGEST = 2**63 // 10**9


def parse_duration(text: str) -> Decimal | None:
    """In seconds, or None if Go would refuse it."""
    if text == "0":
        return Decimal(0)
    total = sum((Decimal(number) * Decimal(str(_UNITS[unit])) for number, unit in re.findall(_PART, text)))
    if not re.fullmatch(rf"[-+]?(?:{_PART})+", text) or total > _LONGEST:
        return None
    return Decimal(-total if text[0] == "-" else total)
