"""Where a Service's clients are, and the record of that on its slices, from which every replica works."""

import math
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from types import MappingProxyType

import orjson

from webhook.kube.objects import dig, is_finished
from webhook.kube.types import Node, Pod
from webhook.policy.routing.layout import ROUNDING, Counts, outcome, without_hints
from webhook.policy.routing.lending import lend

LONGEST_RECORD = 2048
# Borrowed servers are given back once the limit would be met with this much room, or a share has moved this far.
ROOM, LARGEST_DRIFT = 0.1, 0.1


def can_run_clients(node: Node) -> bool:
    """Whether the scheduler would put a pod there that tolerates nothing."""
    taints = dig(node, "spec", "taints") or ()
    return not dig(node, "spec", "unschedulable") and all(each["effect"] == "PreferNoSchedule" for each in taints)


def spread_like_nodes(nodes: Iterable[tuple[str, bool]]) -> Counter[str]:
    """Takes each node's zone, and whether it can run clients. Where every node has a taint, pods tolerate them."""
    counts = Counter(nodes)
    any_can = any(can_run for _, can_run in counts)
    return Counter({zone: count for (zone, can_run), count in counts.items() if can_run == any_can})


def node_of_client(pod: Pod) -> str:
    """Empty for a pod that makes no calls."""
    return "" if is_finished(pod) else dig(pod, "spec", "nodeName") or ""


def write_record(clients: Counts) -> str:
    divisor = math.gcd(*clients.values())
    return orjson.dumps({zone: count // divisor for zone, count in sorted(clients.items()) if count}).decode()


@lru_cache(maxsize=256)
def read_record(record: str) -> Counts | None:
    """None for anything that podwright would not have written."""
    try:
        counts = orjson.loads(record)
    except ValueError:
        return None
    is_valid = isinstance(counts, dict) and all(type(each) is int and each > 0 for each in counts.values())
    return MappingProxyType(counts) if is_valid else None


def still_serves(recorded: Counts, clients: Counts, servers: Counts, max_load: float) -> bool:
    """Whether the hints may go on following the recorded clients, so that a share near a threshold does not flap."""
    if not drift(recorded, clients):
        return True
    if drift(recorded, clients) > LARGEST_DRIFT:
        return False
    kept = outcome(lend(servers, recorded, max_load) or without_hints(servers), clients)
    with_room = outcome(lend(servers, clients, limit_with_room(max_load)) or without_hints(servers), clients)
    return kept.is_within(max_load) and kept.cross_zone <= with_room.cross_zone + ROUNDING


def limit_with_room(max_load: float) -> float:
    return max(1, max_load * (1 - ROOM))


def drift(before: Counts, after: Counts) -> float:
    """The largest change in a zone's share."""
    return max((abs(_share(before, zone) - _share(after, zone)) for zone in {*before, *after}), default=0)


def _share(counts: Counts, zone: str) -> float:
    return counts.get(zone, 0) / (sum(counts.values()) or 1)
