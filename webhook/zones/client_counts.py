"""Counting, by zone, the client pods that Services name in `podwright.dev/clients`. Both zone features use this."""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from contextlib import ExitStack

from webhook.core.view import ClusterView
from webhook.kube.informer import Informer, NamespaceLimit, Store
from webhook.kube.objects import Strings, is_ready, labels_of
from webhook.kube.queue import Key
from webhook.kube.selectors import parse_selector
from webhook.kube.supervisor import Supervisor, running
from webhook.kube.types import Node, Pod
from webhook.zones.rules.clients import ClientPod, Clients, client_pod, clients_from
from webhook.zones.rules.settings import MOST_CLIENT_NAMESPACES, NamedClients, Settings
from webhook.zones.rules.slices import zone_of_node

MOST_CLIENT_PODS = 20_000  # in one namespace
_TOO_MANY_PODS = f"a namespace has {MOST_CLIENT_PODS:,} or more of the clients that are named there"
_TOO_MANY_NAMESPACES = f"the Services of one namespace may name at most {MOST_CLIENT_NAMESPACES} client namespaces"


class _PodsOfNamespace:
    """One watch for all the selectors that one tenant has for one namespace. A pod's labels are not kept."""

    def __init__(self, view: ClusterView, namespace: str, selectors: set[str], wake: Callable[[], None]) -> None:
        self.selectors = sorted(selectors)
        self._matchers = [parse_selector(each) for each in self.selectors]
        informer = Informer(view.cluster, "pods", namespace=namespace)
        self.store = Store(informer, self._trim, limit=NamespaceLimit(MOST_CLIENT_PODS - 1))
        self.store.subscribe(self.changed, self.changed)
        self._is_outdated, self._wake = True, wake
        self.counts: dict[str, Counter[ClientPod]] = {}  # by selector, once the pods are listed
        self.supervisor = Supervisor([self.store])

    def _trim(self, pod: Pod) -> tuple[str, bool, int] | None:
        """Its node, whether it is ready, and one bit for each selector."""
        client, labels = client_pod(pod), labels_of(pod)
        matches = sum(1 << at for at, matcher in enumerate(self._matchers) if matcher(labels))
        return (sys.intern(client.node), client.is_ready, matches) if client and matches else None

    def changed(self, *_: object) -> None:
        self._is_outdated = True
        self._wake()

    def recount(self, ready_nodes: Mapping[str, str]) -> bool:
        """Whether there was anything to do."""
        if not (self._is_outdated and self.store.is_synced()):
            return False
        self._is_outdated = False
        pods = list(self.store.items.values())
        kinds = Counter((ready_nodes.get(node), ready, matches) for node, ready, matches in pods)
        counts = {selector: Counter[ClientPod]() for selector in self.selectors}
        for (zone, ready, matches), count in kinds.items():
            for at, selector in enumerate(self.selectors):
                if matches >> at & 1 and zone is not None:
                    counts[selector][ClientPod("", ready, zone)] += count
        self.counts = counts
        return True


class ClientCounts:
    """Any thread may call `of`. `follow` is for one thread, and `wake` says when to call it again."""

    def __init__(
        self, view: ClusterView, wake: Callable[[], None], zone_of: Callable[[Strings], str] = zone_of_node
    ) -> None:
        self._view, self._wake, self._zone_of = view, wake, zone_of
        self._ready_nodes = Store(view.nodes.informer, self._zone_if_ready)
        self._ready_nodes.subscribe(self._node_changed, self._node_changed)
        self._following: ExitStack | None = None
        self._pods: dict[tuple[str, str], _PodsOfNamespace] = {}  # by tenant, and the namespace that it names
        self._named: Mapping[Key, NamedClients] = {}
        self._clients: dict[tuple[Key, NamedClients], Clients | None] = {}

    def of(self, service: Key, settings: Settings) -> Clients | None:
        """None while they are being counted."""
        if settings.clients is None:
            return Clients(problem=settings.clients_problem)
        return self._clients.get((service, settings.clients))

    def follow(self, named: Mapping[Key, NamedClients]) -> set[Key]:
        """Watches the clients of these Services, and no others. Gives those whose clients have changed."""
        if named and not self._following:  # no sooner: only whole Nodes tell if they are Ready, and those are large
            self._following = self._view.namespaces.subscribe(lambda *_: self._wake())
            self._following.enter_context(running([self._ready_nodes]))
        elif not named:
            self.close()
        within_limit = _within_limit(named)
        has_changed = self._watch_pods(within_limit) | (named != self._named)
        if self._ready_nodes.is_synced():
            for each in self._pods.values():
                has_changed |= each.recount(self._ready_nodes.items)
        if not has_changed:
            return set()
        before, self._named = self._clients, dict(named)
        self._clients = {
            (key, each): self._count(key, each) if key in within_limit else Clients(problem=_TOO_MANY_NAMESPACES)
            for key, each in named.items()
        }
        return {key for (key, each), clients in self._clients.items() if clients != before.get((key, each))}

    def close(self) -> None:
        self._watch_pods({})
        if self._following:
            self._following.close()
            self._following = None

    def _count(self, key: Key, named: NamedClients) -> Clients | None:
        watched = [pods for each in named.namespaces if (pods := self._pods.get((key.tenant, each)))]
        if any(named.selector not in each.counts for each in watched):
            return None
        if any(each.store.full for each in watched):
            return Clients(problem=_TOO_MANY_PODS)
        absent = [each for each in named.namespaces if (key.tenant, each) not in self._pods]
        return clients_from(sum((each.counts[named.selector] for each in watched), Counter()), named, absent)

    def _watch_pods(self, named: Mapping[Key, NamedClients]) -> bool:
        """Whether a watch has started or stopped."""
        wanted: dict[tuple[str, str], set[str]] = defaultdict(set)
        for service, clients in named.items():
            for namespace in clients.namespaces:
                if namespace in self._view.namespaces.items:
                    wanted[service.tenant, namespace].add(clients.selector)
        before = dict(self._pods)
        for key, pods in before.items():
            if key not in wanted or not wanted[key].issubset(pods.selectors):
                self._pods.pop(key).supervisor.stop()
        for tenant, namespace in wanted.keys() - self._pods.keys():
            pods = _PodsOfNamespace(self._view, namespace, wanted[tenant, namespace], self._wake)
            self._pods[tenant, namespace] = pods
            pods.supervisor.start()
        return self._pods != before

    def _zone_if_ready(self, node: Node) -> str | None:
        return sys.intern(self._zone_of(labels_of(node))) if is_ready(node) else None

    def _node_changed(self, *_: object) -> None:
        for each in list(self._pods.values()):
            each.changed()


def _within_limit(named: Mapping[Key, NamedClients]) -> dict[Key, NamedClients]:
    namespaces: dict[str, set[str]] = defaultdict(set)
    kept = {}
    for key, clients in sorted(named.items()):
        if len(namespaces[key.tenant].union(clients.namespaces)) <= MOST_CLIENT_NAMESPACES:
            namespaces[key.tenant].update(clients.namespaces)
            kept[key] = clients
    return kept
