"""Why the EndpointSlice controller gives no hints under `topology-mode: Auto`."""

import math
from collections import Counter
from dataclasses import dataclass, field

from webhook.kube.client.quantity import millicores
from webhook.kube.objects import dig, is_ready, labels_of
from webhook.kube.types import Node
from webhook.names import ZONE
from webhook.zones.rules.slices import Server

_ALLOWED_OVERLOAD = 0.2
_CONTROL_PLANE = {"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"}


@dataclass
class Workers:
    """The Ready nodes outside the control plane."""

    millicores: Counter[str] = field(default_factory=Counter)  # by zone
    flaw: str = ""  # the first that rules out hints for every Service

    def add(self, node: Node) -> None:
        labels = labels_of(node)
        if self.flaw or not is_ready(node) or not labels.keys().isdisjoint(_CONTROL_PLANE):
            return
        zone, cpu = labels.get(ZONE), millicores(dig(node, "status", "allocatable", "cpu") or "0")
        if zone and cpu:
            self.millicores[zone] += round(cpu)
        else:
            self.flaw = f"the Ready worker {node['metadata']['name']} has no {'CPU figure' if zone else 'zone'}"


def why_no_hints(workers: Workers, ready: list[Server]) -> str:
    """Empty where the controller would give hints."""
    if workers.flaw:
        return workers.flaw
    cpu = workers.millicores
    if len(cpu) < 2:
        return "the Ready workers are in fewer than two zones"
    if len(ready) < len(cpu):
        return f"there are fewer ready endpoints ({len(ready)}) than zones ({len(cpu)})"
    needed = sum(math.ceil(share / cpu.total() * len(ready) * (1 / (1 + _ALLOWED_OVERLOAD))) for share in cpu.values())
    if needed > len(ready):
        return f"keeping each endpoint within 20% overload takes {needed} ready endpoints, and there are {len(ready)}"
    return "" if all(endpoint.zone for endpoint in ready) else "a ready endpoint has no zone"
