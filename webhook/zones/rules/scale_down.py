"""Deletion costs that make a ReplicaSet shed pods from its fullest zone first, and there from its fullest node.

Each zone's pods get 0, -1, -2 and so on. The lowest costs go first, and the fullest zone has the lowest.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from webhook import names
from webhook.kube.objects import annotations_of
from webhook.kube.types import Pod

DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"


class Replica(NamedTuple):
    name: str
    zone: str
    node: str
    cost: int  # Kubernetes takes no annotation for 0
    ours: bool = True  # the cost is podwright's, or unset
    balanced: bool = True  # the pod asks for it


def wants_balance(pod: Pod) -> bool:
    return annotations_of(pod).get(names.SCALE_DOWN) == "balanced"


def replica_of(pod: Pod, zone: str) -> Replica:
    annotations = annotations_of(pod)
    cost = annotations.get(DELETION_COST)
    ours = cost is None or cost == annotations.get(names.OUR_COST)
    return Replica(pod["metadata"]["name"], zone, pod["spec"]["nodeName"], int(cost or 0), ours, wants_balance(pod))


def cost_changes(replicas: Iterable[Replica]) -> dict[str, int]:
    """The new costs by pod. Nothing changes while the order is still right."""
    by_zone, taken_back = defaultdict(list), {}
    for replica in replicas:
        if replica.ours and not replica.balanced:
            if replica.cost:
                taken_back[replica.name] = 0
            replica = replica._replace(ours=False, cost=0)
        by_zone[replica.zone].append(replica)
    ranked = (pair for zone in by_zone.values() for pair in _ranked(zone))
    return taken_back | {replica.name: cost for replica, cost in ranked if cost != replica.cost}


def _ranked(zone: list[Replica]) -> Iterator[tuple[Replica, int]]:
    """In the order in which they should go. Pods that someone else has protected stay, and fill the top places."""
    staying = [each for each in zone if each.ours or each.cost >= 0]
    fullness: dict[str, int] = defaultdict(int)
    waiting: dict[str, list[Replica]] = defaultdict(list)
    for each in sorted(staying):
        fullness[each.node] += 1
        if each.ours:
            waiting[each.node].append(each)
    cost = 1 - len(staying)
    while waiting:
        most = max(fullness[node] for node in waiting)
        candidates = (each for node, replicas in waiting.items() if fullness[node] == most for each in replicas)
        chosen = min(candidates, key=lambda each: _trouble(each, cost))
        yield chosen, cost
        fullness[chosen.node] -= 1
        waiting[chosen.node].remove(chosen)
        if not waiting[chosen.node]:
            del waiting[chosen.node]
        cost += 1


def _trouble(replica: Replica, cost: int) -> tuple[int, int]:
    """Best is the pod that has this cost, then one whose cost must change anyway, then one that has none yet."""
    if replica.cost == cost:
        return 0, 0
    return (1, 0) if replica.cost < cost else (2 if replica.cost == 0 else 3, replica.cost)
