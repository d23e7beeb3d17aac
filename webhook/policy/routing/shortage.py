"""Which zones have too few servers for their clients, and what would mend that."""

from collections import Counter

from webhook.policy.routing.layout import NO_ZONE, ROUNDING, Counts

SMALLEST_SHARE = 0.01  # a zone with fewer of the clients is not worth a replica
MOST_ADDED = 1000


def short_zones(servers: Counter[str], clients: Counts, max_load: float) -> list[str]:
    """Those whose own servers would be overloaded, the worst first."""
    shares = {zone: count / sum(clients.values()) for zone, count in clients.items() if zone != NO_ZONE}
    missing = {zone: share * servers.total() / max_load - servers[zone] for zone, share in shares.items()}
    short = (zone for zone in sorted(shares) if shares[zone] >= SMALLEST_SHARE and missing[zone] > ROUNDING)
    return sorted(short, key=missing.__getitem__, reverse=True)


def cure_for_shortage(servers: Counter[str], clients: Counts, max_load: float) -> str:
    added: Counter[str] = Counter()
    while short := short_zones(servers + added, clients, max_load):
        if added.total() == MOST_ADDED:
            return "spread its replicas like its clients"
        added[short[0]] += 1
    more = " and ".join(f"{count} more in {zone}" for zone, count in sorted(added.items()))
    return f"spread its replicas like its clients, or run {more}"
