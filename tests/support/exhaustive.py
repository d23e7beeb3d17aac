"""The least cross-zone share that any hints can give, found the slow way."""

from functools import cache
from itertools import combinations, product


def least_crossing(servers, clients, max_load):
    """Tries every number of servers for every zone, and for each, every set of zones on every server."""
    homes = [zone for zone, count in servers.items() for _ in range(count)]
    shares = {zone: count / sum(clients.values()) for zone, count in clients.items() if count}
    capacity, best = (max_load + 1e-9) / len(homes), float("inf")

    def floor(widths):
        return sum(shares[zone] * max(0, 1 - servers.get(zone, 0) / k) for zone, k in zip(shares, widths, strict=True))

    for widths in sorted(product(range(1, len(homes) + 1), repeat=len(shares)), key=floor):
        if floor(widths) >= best:
            break
        parts = [share / width for share, width in zip(shares.values(), widths, strict=True)]
        if max(parts) <= capacity:
            best = min(best, _least_with(homes, list(shares), widths, parts, capacity))
    return best


def _least_with(homes, zones, widths, parts, capacity):
    groups = (group for size in range(len(zones) + 1) for group in combinations(range(len(zones)), size))
    fitting = [group for group in groups if sum(parts[at] for at in group) <= capacity]

    @cache
    def least(server, missing):
        if min(missing) < 0 or max(missing) > len(homes) - server:
            return float("inf")
        if server == len(homes):
            return 0
        return min(
            sum(parts[at] for at in group if zones[at] != homes[server])
            + least(server + 1, tuple(count - (at in group) for at, count in enumerate(missing)))
            for group in fitting
        )

    return least(0, widths)
