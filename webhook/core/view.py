"""What every replica of `serve` knows: the config, and its watched copies of the cluster."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from webhook.config import Config
from webhook.core import trim
from webhook.core.evidence import EvidenceStore
from webhook.core.owners import Owners
from webhook.core.rules.namespace import NamespaceView
from webhook.core.rules.scope import namespace_in_scope, routing_in_scope
from webhook.kube.address_family import AddressFamily
from webhook.kube.client.cluster import Cluster
from webhook.kube.informer import Informer, Store
from webhook.kube.objects import SERVICE_NAME, Strings
from webhook.kube.rbac import Permission
from webhook.kube.supervisor import FunctionTask, Task
from webhook.kube.types import Namespace, Pod
from webhook.names import DEPRECATED, INSTALL_NAME

PERMISSIONS = (
    *(Permission(resource, "get list watch") for resource in ("nodes", "namespaces", "pods")),
    Permission("configmaps", "get", INSTALL_NAME, own_namespace=True),
)
MOST_UNSCHEDULED = 10_000  # binding any other costs a look-up

T = TypeVar("T")


class ClusterView:
    def __init__(self, cluster: Cluster, config: Config, own_namespace: str) -> None:
        self.cluster, self.config, self.own_namespace = cluster, config, own_namespace
        self.on_change: list[Callable[[], None]] = []  # called when the config or `waiting_for` may have changed
        self.nodes = Store(Informer(cluster, "nodes"), trim.node_labels, metadata=True)
        self._nodes_with_only: dict[str, set[str]] = {label: set() for label in DEPRECATED}
        self.nodes.subscribe(self._note_deprecated_labels)
        self.namespaces = Store(Informer(cluster, "namespaces"), trim.namespace_settings, metadata=True)
        unbound = Informer(cluster, "pods", {"fieldSelector": "spec.nodeName="})
        self.unscheduled = Store(unbound, self._summary_if_in_scope, metadata=True, most=MOST_UNSCHEDULED)
        self.evidence = EvidenceStore(cluster, own_namespace)
        self.address_family = AddressFamily(cluster, self._announce)
        self.owners = Owners(cluster)
        self.stores: list[Store[Any]] = [self.nodes, self.namespaces, self.unscheduled, self.evidence.store]
        for store in self.stores:
            store.subscribe(on_status=lambda _namespace: self._announce())
        # These two watch nothing until a feature runs a store on them.
        self.services = Informer(cluster, "services")
        self.slices = Informer(cluster, "endpointslices", {"labelSelector": SERVICE_NAME})
        self._shared: dict[object, object] = {}

    def tasks(self) -> list[Task]:
        return [*self.stores, FunctionTask("family", self.address_family.learn)]

    def shared(self, kind: Callable[["ClusterView"], T]) -> T:
        """This replica's one instance of a feature's class, for what its admission and its controller both read."""
        if kind not in self._shared:
            self._shared.setdefault(kind, kind(self))
        return cast(T, self._shared[kind])

    def reconfigure(self, config: Config) -> None:
        self.config = config
        self._announce()

    def waiting_for(self) -> list[str]:
        """Why the first sync is not done. After it we stay ready: old facts serve pods better than none."""
        unsynced = [
            f"{store.informer.resource}: {store.problem or 'first sync is not done'}"
            for store in self.stores
            if not store.is_synced()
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

    def _announce(self) -> None:
        for callback in self.on_change:
            callback()

    def _note_deprecated_labels(self, node: str, _old: Strings | None, labels: Strings | None) -> None:
        for label, replacement in DEPRECATED.items():
            if labels and label in labels and replacement not in labels:
                self._nodes_with_only[label].add(node)
            else:
                self._nodes_with_only[label].discard(node)

    def _summary_if_in_scope(self, pod: Pod) -> bytes | None:
        namespace = self.namespaces.items.get(pod["metadata"]["namespace"])  # None if our cache has yet to see it
        return trim.pod_summary(pod, self.config.facts) if namespace is None or self.in_scope(namespace) else None
