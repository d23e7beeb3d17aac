"""Gigabytes, money, shares and times, as people read them. An amount that is not zero never reads as zero."""

GB = 1e9
BILLED_DAYS = 30


def gigabytes(size: float) -> str:
    return _number(size / GB, 0 if abs(size) >= 100 * GB else 2) if size else "0"


def cost(size: float, price: float) -> float:
    return size / GB * price or 0.0  # never -0


def money(size: float, price: float, days: int = 1) -> str:
    return _number(cost(size * days, price), 2)


def percent(share: float) -> str:
    return "<1%" if 0 < share <= 0.005 else f"{share:.0%}"


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def _number(amount: float, decimals: int) -> str:
    if 0 < abs(amount) < 0.01:
        return "<0.01" if amount > 0 else "-0.01"
    return f"{amount:,.{decimals}f}"
