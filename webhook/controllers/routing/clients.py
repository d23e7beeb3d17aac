"""Counting each guarded Service's clients by zone: the pods that it names, or else the nodes."""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping

from webhook.cluster.cache import Cache
from webhook.cluster.view import ClusterView
from webhook.kube.objects import Strings, labels_of
from webhook.kube.selectors import parse_selector
from webhook.kube.types import Node, Pod
from webhook.policy import names
from webhook.policy.routing.clients import can_run_clients, drift, node_of_client, spread_like_nodes
from webhook.policy.routing.hints import ZoneOfNode
from webhook.policy.routing.layout import NO_ZONE, Counts
from webhook.policy.routing.settings import MOST_CLIENT_NAMESPACES, NamedClients
from webhook.runtime.queue import Key
from webhook.runtime.supervisor import Supervisor

MOST_CLIENT_PODS = 20_000  # in one namespace; those that are kept stand for the rest
NOTABLE_DRIFT = 0.001  # in a large cluster, one node more is no reason to look at every Service

ZoneOfLabels = Callable[[Strings], str]


class _NodeSpread:
    def __init__(self, view: ClusterView, zone_of: ZoneOfLabels) -> None:
        def zone_and_fitness(node: Node) -> tuple[str, bool]:
            return zone_of(labels_of(node)), can_run_clients(node)

        self.cache = Cache(view.cluster, "nodes", zone_and_fitness, metadata=False)  # taints are not metadata
        self.cache.subscribe(self._changed)
        self._is_outdated = True
        self.counts: Counts | None = None

    def _changed(self, *_: object) -> None:
        self._is_outdated = True

    def recount(self) -> bool:
        """Whether the counts have changed."""
        if not (self._is_outdated and self.cache.watch.synced.is_set()):
            return False
        self._is_outdated = False
        counts = spread_like_nodes(list(self.cache.items.values()))
        if self.counts and counts.keys() == self.counts.keys() and drift(self.counts, counts) < NOTABLE_DRIFT:
            return False
        self.counts = counts
        return True


def _zone_label(node_labels: Strings) -> str:
    return sys.intern(node_labels.get(names.ZONE, NO_ZONE))


class _ClientPods:
    """One watch for all the selectors that one tenant has for one namespace. A pod's labels are not kept."""

    def __init__(self, view: ClusterView, namespace: str, selectors: set[str]) -> None:
        self.selectors = sorted(selectors)
        self._matchers = [parse_selector(each) for each in self.selectors]
        self._cache = Cache(
            view.cluster, "pods", self._trim, namespace=namespace, metadata=False, most=MOST_CLIENT_PODS
        )
        self._cache.subscribe(self.changed)
        self._is_outdated = True
        self.counts: dict[str, Counts] = {}  # by selector, once the pods are listed
        self.supervisor = Supervisor([self._cache.watch])

    def _trim(self, pod: Pod) -> tuple[str, int] | None:
        """Its node, and one bit for each selector."""
        node, labels = node_of_client(pod), labels_of(pod)
        matches = sum(1 << at for at, matcher in enumerate(self._matchers) if matcher(labels))
        return (sys.intern(node), matches) if node and matches else None

    def changed(self, *_: object) -> None:
        self._is_outdated = True

    def recount(self, zone_of: ZoneOfNode) -> None:
        if not (self._is_outdated and self._cache.watch.synced.is_set()):
            return
        self._is_outdated = False
        kinds = Counter((zone_of(node) or NO_ZONE, matches) for node, matches in list(self._cache.items.values()))
        counts = {selector: Counter[str]() for selector in self.selectors}
        for (zone, matches), pods in kinds.items():
            for at, selector in enumerate(self.selectors):
                if matches >> at & 1:
                    counts[selector][zone] += pods
        self.counts = dict(counts)


class ClientCounts:
    """Any thread may call `of` and `warning`. The other methods are for one thread."""

    def __init__(self, view: ClusterView, zone_of: ZoneOfLabels = _zone_label) -> None:
        self._view, self._zone_of, self._nodes = view, zone_of, _NodeSpread(view, zone_of)
        self.node_watch = self._nodes.cache.watch
        self._pods: dict[tuple[str, str], _ClientPods] = {}  # by tenant, and the namespace that it names
        self._counts: dict[Key, Counts | None] = {}
        self._over_the_limit: set[Key] = set()

    def of(self, service: Key, named: NamedClients | None) -> Counts | None:
        """None while they are being counted."""
        if named is None:
            return self._nodes.counts
        counts = self._counts.get(service)
        return counts if counts is None else counts or self._nodes.counts

    def warning(self, service: Key, problem: str) -> str:
        """Why the clients that it names are not counted, or empty. `problem` is one that its annotations have."""
        if service in self._over_the_limit:
            problem = f"The Services of one namespace may name at most {MOST_CLIENT_NAMESPACES} client namespaces"
        return problem and f"{problem}. Its clients are taken to be spread like the nodes."

    def nodes_have_changed(self) -> bool:
        return self._nodes.recount()

    def node_changed_zone(self) -> None:
        for each in self._pods.values():
            each.changed()

    def follow(self, named: Mapping[Key, NamedClients]) -> set[Key]:
        """Watches the clients of these Services, and no others. Gives those whose counts have changed."""
        self._watch(self._selectors_to_watch(named))
        for each in self._pods.values():
            each.recount(lambda node: self._zone_of(self._view.nodes.items.get(node) or {}))
        counts: dict[Key, Counts | None] = {}
        for key, clients in named.items():
            pods = self._pods.get((key.tenant, clients.namespace))
            counts[key] = pods.counts.get(clients.selector) if pods else {}
        before, self._counts = self._counts, counts
        return {key for key, each in counts.items() if each != before.get(key)}

    def _selectors_to_watch(self, named: Mapping[Key, NamedClients]) -> dict[tuple[str, str], set[str]]:
        selectors: dict[tuple[str, str], set[str]] = defaultdict(set)
        namespaces: dict[str, set[str]] = defaultdict(set)
        over_the_limit = set()
        for key, clients in sorted(named.items()):
            if len(namespaces[key.tenant] | {clients.namespace}) > MOST_CLIENT_NAMESPACES:
                over_the_limit.add(key)
            elif clients.namespace in self._view.namespaces.items:
                namespaces[key.tenant].add(clients.namespace)
                selectors[key.tenant, clients.namespace].add(clients.selector)
        self._over_the_limit = over_the_limit
        return selectors

    def _watch(self, wanted: dict[tuple[str, str], set[str]]) -> None:
        for key, pods in list(self._pods.items()):
            if key not in wanted or not wanted[key].issubset(pods.selectors):
                self._pods.pop(key).supervisor.stop()
        for tenant, namespace in wanted.keys() - self._pods.keys():
            pods = self._pods[tenant, namespace] = _ClientPods(self._view, namespace, wanted[tenant, namespace])
            pods.supervisor.start()
