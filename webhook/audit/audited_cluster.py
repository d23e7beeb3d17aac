"""What an audit knows before it reads any workload, and how it lists the rest with whatever rights the user has."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from webhook import names
from webhook.core.install.find import Install, read_namespace
from webhook.core.rules.namespace import NamespaceView
from webhook.core.rules.scope import is_excluded, is_reserved, routing_in_scope
from webhook.core.trim import namespace_settings
from webhook.errors import UserError
from webhook.kube.client.cluster import Cluster, Query
from webhook.kube.client.errors import Forbidden
from webhook.kube.client.paths import path
from webhook.kube.objects import Strings, labels_of
from webhook.kube.types import Namespace, Node
from webhook.probes.rules.reasons import Reason


@dataclass(frozen=True)
class AuditedCluster:
    client: Cluster
    install: Install
    only: str | None  # the namespace, if not all are audited
    selector: str | None
    namespaces: dict[str, Namespace]
    nodes: dict[str, Strings]  # the facts of each
    may_list_nodes: bool

    def view(self, name: str) -> NamespaceView:
        """Out of scope nothing gathers proof, so to wait for it would hide every probe that could be native."""
        view = self.install.of_namespace(self.namespaces.get(name) or {"metadata": {"name": name}})
        return view if self.install.in_scope(view.namespace) else view.vouching(Reason.UNVERIFIED)

    def opted_in(self, name: str) -> bool | None:
        namespace = self.namespaces.get(name)
        return self.install.known_scope(namespace) if namespace else None

    def may_opt_in(self, name: str) -> bool:
        namespace, install = self.namespaces[name], self.install
        is_barred = is_excluded(namespace, install.config) or is_reserved(namespace, install.config, install.namespace)
        return self.opted_in(name) is False and names.ENABLED not in labels_of(namespace) and not is_barred

    def may_route(self, name: str) -> bool:
        return routing_in_scope(self.view(name).namespace, self.install.config, self.install.namespace)

    def zone_of(self, node: str) -> str:
        return self.nodes.get(node, {}).get(names.ZONE, "")

    @cached_property
    def nodes_lacking_facts(self) -> list[Node]:
        """Whole nodes are large, so they are listed only once a DaemonSet under `require` needs their taints."""
        lacking = {name for name, facts in self.nodes.items() if self.install.config.lacking(facts)}
        nodes = self.client.list(path("nodes")) if lacking else ()
        return [node for node in nodes if node["metadata"]["name"] in lacking]


def read_cluster(client: Cluster, install: Install, only: str | None, selector: str | None) -> AuditedCluster:
    if not only:
        listed = client.list(path("namespaces"), metadata=True)
        namespaces = {each["metadata"]["name"]: namespace_settings(each) for each in listed}
    elif (found := read_namespace(client, only, install)) is not None:
        namespaces = {only: found}
    else:
        raise UserError(f"the namespace {only} does not exist")
    try:
        listed = client.list(path("nodes"), metadata=True)
        nodes: dict[str, Strings] = {
            each["metadata"]["name"]: install.config.facts_of(labels_of(each)) for each in listed
        }
    except Forbidden:
        return AuditedCluster(client, install, only, selector, namespaces, {}, may_list_nodes=False)
    return AuditedCluster(client, install, only, selector, namespaces, nodes, may_list_nodes=True)


class TolerantLister:
    """Lists across the cluster if it may, and else namespace by namespace."""

    def __init__(self, cluster: AuditedCluster) -> None:
        self._cluster = cluster
        self.forbidden: dict[str, list[str]] = defaultdict(list)  # the resources, by namespace

    def __call__(self, resource: str, query: Query | None = None) -> Iterator[Any]:
        scopes, count = [self._cluster.only], 0
        for scope in scopes:
            try:
                for obj in self._cluster.client.list(path(resource, scope), query):
                    count += 1
                    yield obj
            except Forbidden:
                if count and not scope:
                    raise
                if scope:
                    self.forbidden[scope].append(resource)
                else:
                    scopes += self._cluster.namespaces
