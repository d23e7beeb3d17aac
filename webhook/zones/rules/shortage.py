"""Which zones have too few servers for their clients, and what would mend that."""

from collections import Counter

from webhook.zones.rules.ceilings import OTHER_ZONES, ROUNDING, Ceilings, ceiling_of
from webhook.zones.rules.clients import Clients
from webhook.zones.rules.layout import NO_ZONE, Limit

SMALLEST_SHARE = 0.01  # a zone with fewer of the clients is not worth a replica
MOST_ADDED = 1000


def short_zones(servers: Counter[str], shares: Ceilings, limit: Limit) -> list[str]:
    """Those that must borrow, the worst first."""
    missing = {
        zone: max(share * servers.total() / limit.max_load, limit.fewest_servers) - servers[zone]
        for zone, share in sorted(shares.items())
        if zone not in (NO_ZONE, OTHER_ZONES) and share >= SMALLEST_SHARE
    }
    return sorted((zone for zone in missing if missing[zone] > ROUNDING), key=missing.__getitem__, reverse=True)


def cure_for_shortage(servers: Counter[str], shares: Ceilings, limit: Limit) -> str:
    added: Counter[str] = Counter()
    while short := short_zones(servers + added, shares, limit):
        if added.total() == MOST_ADDED:
            return "spread its replicas like its clients"
        added[short[0]] += 1
    more = " and ".join(f"{count} more in {zone}" for zone, count in sorted(added.items()))
    has_enough = servers.total() >= limit.fewest_servers * len(shares)
    return f"spread its replicas like its clients, or run {more}" if has_enough else f"run {more}"


def usual_shares(clients: Clients) -> Ceilings:
    """Whether a zone with measured clients is short goes by these, so that one burst raises no alarm.

    They stop at the ceilings, since a zone borrows only for its ceiling.
    """
    shares = {zone: min(share, ceiling_of(clients.ceilings, zone)) for zone, share in clients.measured_shares.items()}
    return {zone: share for zone, share in shares.items() if share >= SMALLEST_SHARE}


def shares_to_plan_for(clients: Clients, limit: Limit) -> Ceilings:
    """Hints follow the ceilings, so only servers for those end the borrowing of a zone with measured clients.

    Traffic that moves between zones has ceilings that few or no layouts meet. Then the usual shares must do.
    """
    usual = usual_shares(clients)
    ceilings = {zone: ceiling_of(clients.ceilings, zone) for zone in usual}
    return ceilings if sum(ceilings.values()) <= limit.with_room().max_load else usual
