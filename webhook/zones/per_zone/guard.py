"""Judging all zones of a guarded parent together, since one zone's fallback loads the servers of the others.

Only named clients count. They dial the per-zone Services or the pods, so the parent's measured traffic leaves them out.
"""

import sys
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Set

from webhook import names
from webhook.config import Config
from webhook.core.view import ClusterView
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.errors import ClusterError
from webhook.kube.client.paths import path
from webhook.kube.objects import Strings, is_finished, is_ready, labels_of
from webhook.kube.queue import Key
from webhook.kube.types import Pod, Service
from webhook.zones.client_counts import ClientCounts
from webhook.zones.per_zone.stores import Parent, PerZoneStores, ready_nodes
from webhook.zones.rules.clients import Clients, warnings_on
from webhook.zones.rules.fallback import ASK_AGAIN_AFTER, ZoneFitness
from webhook.zones.rules.guarded_fallback import GuardPlan, Situation, plan_guard
from webhook.zones.rules.layout import NO_ZONE
from webhook.zones.rules.per_zone_services import name_for
from webhook.zones.rules.settings import NamedClients


class ZoneGuard:
    """`judge` is for the parent's job, and `follow_clients` is for the controller's own thread."""

    def __init__(self, view: ClusterView, stores: PerZoneStores, clients: ClientCounts) -> None:
        self._view, self._stores = view, stores
        self._guarded: dict[Key, NamedClients | None] = {}
        self._plans: dict[Key, GuardPlan] = {}
        self._slices_mislead: set[Key] = set()  # as they do when pods lack the zone label
        self._clients = clients

    def follow_clients(self) -> set[Key]:
        """Gives the parents whose clients have changed."""
        return self._clients.follow({key: named for key, named in self._guarded.copy().items() if named})

    def warnings(self, key: Key, parent: Parent) -> Mapping[str, str]:
        if parent.settings is None:
            return {}
        return warnings_on(parent.settings, self._clients.of(key, parent.settings) or Clients())

    def verdict(self, key: Key, zone: str) -> ZoneFitness:
        return self._plans.get(key, GuardPlan()).verdicts.get(zone, ZoneFitness.UNKNOWN)

    def cause(self, key: Key, zone: str) -> str:
        return self._plans.get(key, GuardPlan()).causes.get(zone, "")

    def judge(self, key: Key, zones: Set[str]) -> float | None:
        """Gives the time after which to judge again. Slices raise a suspicion, and the pods decide."""
        parent = self._stores.parents.get(*key)
        if parent is None or parent.settings is None or parent.obstacle:
            self._forget(key)
            return None
        self._guarded[key] = parent.settings.clients
        pinned = {child.zone: child.pinned for child in self._stores.children.indexed(*key)}
        before, now = self._plans.get(key, GuardPlan()), time.monotonic()
        situation = Situation(
            zones={*zones, *pinned},
            in_fallback={zone for zone in pinned if not pinned[zone]},
            servers=self._servers_in_slices(key, {zone for zone in pinned if pinned[zone]}),
            clients=self._clients.of(key, parent.settings),
            limit=parent.settings.limit(self._view.config.zones.max_load),
            is_external=parent.settings.is_external,
        )
        plan = suspected = plan_guard(situation, before, now)
        if key in self._slices_mislead or any(pinned.get(zone) != each.pins for zone, each in plan.verdicts.items()):
            try:
                plan = plan_guard(situation._replace(servers=self._servers_in_pods(key)), before, now)
            except ClusterError:  # a suspicion is enough to fall back, but not to pin
                self._plans[key] = _without_pinning(suspected)
                raise
        self._plans[key] = _without_pinning(plan) if situation.clients is None else plan
        if plan.verdicts == suspected.verdicts:
            self._slices_mislead.discard(key)
            return plan.look_again_after
        self._slices_mislead.add(key)
        return plan.look_again_after or ASK_AGAIN_AFTER  # no slice changes when a pod gets its label

    def _forget(self, key: Key) -> None:
        self._guarded.pop(key, None)
        self._plans.pop(key, None)
        self._slices_mislead.discard(key)

    def _servers_in_slices(self, key: Key, pinned: Set[str]) -> Counter[str]:
        """By their node's zone. A pinned Service's own slices show how many of those have the label too."""
        config, nodes, slices = self._view.config, self._view.nodes.items, self._stores.slices
        servers = Counter(zone_fact(config, nodes.get(node) or {}) for node in ready_nodes(slices.indexed(*key)))
        for zone in pinned:
            if own_slices := slices.indexed(key.tenant, name_for(key.name, zone)):
                unlabelled = max(0, servers[zone] - len(ready_nodes(own_slices)))
                servers.update({zone: -unlabelled, NO_ZONE: unlabelled})
        return servers

    def _servers_in_pods(self, key: Key) -> Counter[str]:
        parent = self._view.cluster.find(path("services", *key))
        pods = ready_pods(self._view.cluster, parent, {}) if parent and parent["spec"].get("selector") else ()
        return Counter(labels_of(pod).get(names.ZONE, NO_ZONE) for pod in pods)


def _without_pinning(plan: GuardPlan) -> GuardPlan:
    return plan._replace(verdicts={zone: each for zone, each in plan.verdicts.items() if not each.pins})


def zone_fact(config: Config, node_labels: Strings) -> str:
    """The zone label that the node's pods get, which a pinned Service selects by."""
    return sys.intern(config.facts_of(node_labels).get(names.ZONE, NO_ZONE))


def ready_pods(cluster: Cluster, parent: Service, labels: Strings) -> Iterator[Pod]:
    """Those with these labels that are, or are about to be, ready endpoints of the parent."""
    selector = {**parent["spec"]["selector"], **labels}
    query = {"labelSelector": ",".join(f"{key}={value}" for key, value in selector.items())}
    all_count = parent["spec"].get("publishNotReadyAddresses")
    for pod in cluster.list(path("pods", parent["metadata"]["namespace"]), query):
        is_serving = is_ready(pod) and "deletionTimestamp" not in pod["metadata"]
        if pod["status"].get("podIP") and not is_finished(pod) and (all_count or is_serving):
            yield pod
