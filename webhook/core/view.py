"""What every replica knows: the config, nodes, namespaces, unscheduled pods, probe evidence and guarded Services."""

from typing import Any

from webhook.config import Config
from webhook.core import trim
from webhook.core.evidence import EvidenceStore
from webhook.core.owners import Owners
from webhook.core.rules.namespace import NamespaceView
from webhook.core.rules.scope import namespace_in_scope, routing_in_scope
from webhook.kube.address_family import AddressFamily
from webhook.kube.cache import Cache
from webhook.kube.client.cluster import Cluster
from webhook.kube.objects import Strings
from webhook.kube.rbac import Permission
from webhook.kube.types import Namespace, Pod
from webhook.names import DEPRECATED, INSTALL_NAME
from webhook.zones.routing.cache import RoutingCache

PERMISSIONS = (
    *(Permission(resource, "get list watch") for resource in ("nodes", "namespaces", "pods")),
    Permission("configmaps", "get", INSTALL_NAME, own_namespace=True),
)
MOST_UNSCHEDULED = 10_000  # binding any other costs a look-up


class ClusterView:
    def __init__(self, cluster: Cluster, config: Config, own_namespace: str) -> None:
        self.cluster, self.config, self.own_namespace = cluster, config, own_namespace
        self.nodes = Cache(cluster, "nodes", trim.node_labels)
        self._nodes_with_only: dict[str, set[str]] = {label: set() for label in DEPRECATED}
        self.nodes.subscribe(self._note_deprecated_labels)
        self.namespaces = Cache(cluster, "namespaces", trim.namespace_settings)
        unbound = {"fieldSelector": "spec.nodeName="}
        self.unscheduled = Cache(cluster, "pods", self._summary_if_in_scope, unbound, most=MOST_UNSCHEDULED)
        self.evidence = EvidenceStore(cluster, own_namespace)
        self.address_family = AddressFamily(cluster)
        self.owners = Owners(cluster)
        self.routing = RoutingCache(cluster, self.nodes, self.namespaces, self.routing_in_scope)
        self.caches: list[Cache[Any]] = [self.nodes, self.namespaces, self.unscheduled, self.evidence.cache]

    def waiting_for(self) -> list[str]:
        """Why the first sync is not done. After it we stay ready: old facts serve pods better than none."""
        unsynced = [
            f"{cache.resource}: {cache.watch.problem or 'first sync is not done'}"
            for cache in self.caches
            if not cache.watch.synced.is_set()
        ]
        return unsynced if self.address_family.answered else [*unsynced, "services: the address family is not known"]

    def in_scope(self, namespace: Namespace | None) -> bool:
        return namespace is not None and namespace_in_scope(namespace, self.config, self.own_namespace)

    def routing_in_scope(self, namespace: Namespace | None) -> bool:
        return namespace is not None and routing_in_scope(namespace, self.config, self.own_namespace)

    def of_namespace(self, namespace: Namespace) -> NamespaceView:
        return NamespaceView(
            self.config,
            namespace,
            self.evidence.current,
            ipv6_primary=self.address_family.ipv6_primary,
            deprecated_labels=[label for label, nodes in self._nodes_with_only.items() if nodes],
            owner_conflicts=self.evidence.owner_conflicts,
        )

    def _note_deprecated_labels(self, node: str, _old: Strings | None, labels: Strings | None) -> None:
        for label, replacement in DEPRECATED.items():
            if labels and label in labels and replacement not in labels:
                self._nodes_with_only[label].add(node)
            else:
                self._nodes_with_only[label].discard(node)

    def _summary_if_in_scope(self, pod: Pod) -> bytes | None:
        namespace = self.namespaces.items.get(pod["metadata"]["namespace"])  # None if our cache has yet to see it
        return trim.pod_summary(pod, self.config.facts) if namespace is None or self.in_scope(namespace) else None
