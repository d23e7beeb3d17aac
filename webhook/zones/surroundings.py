"""Reading what surrounds the Services: nodes, clients, namespaces and podwright's install."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial

from webhook.cluster.client import Cluster
from webhook.cluster.errors import Forbidden
from webhook.cluster.paths import path
from webhook.errors import UserError
from webhook.installation.config_file import parse_config
from webhook.installation.find import install_namespace, stored_config, webhook_configuration
from webhook.kube.objects import annotations_of, labels_of
from webhook.kube.types import Namespace
from webhook.policy.names import INSTALL_NAME, INSTALL_NAMESPACE, ZONE
from webhook.policy.routing.clients import can_run_clients, node_of_client, spread_like_nodes
from webhook.policy.routing.settings import NamedClients
from webhook.zones.auto_hints import Workers
from webhook.zones.estimate import Clients, Place
from webhook.zones.model import ClusterZones, Question, Setup


def read_cluster_zones(cluster: Cluster, question: Question, say: Callable[..., None]) -> ClusterZones:
    zones, fitness, workers = {}, [], Workers()
    try:
        for node in cluster.list(path("nodes")):
            zones[node["metadata"]["name"]] = labels_of(node).get(ZONE, "")
            fitness.append((node["metadata"]["name"], can_run_clients(node)))
            workers.add(node)
    except Forbidden:
        say("note: you may not list nodes, so only --clients with pods that have their zone can give an estimate")
    if question.clients:
        clients = _clients_of_flags(cluster, zones, question.clients_namespace or question.namespace, question.clients)
    else:
        clients = Clients(Place(zones[node], node) for node in spread_like_nodes(fitness))
    return ClusterZones(
        cluster.minor_version(),
        zones,
        clients,
        question,
        _read_setup(cluster, say),
        _read_namespaces(cluster, question.namespace),
        workers if zones else None,
        cache(partial(_clients_of_annotations, cluster, zones)),
    )


def _client_pods(cluster: Cluster, zones: dict[str, str], namespace: str | None, selector: str) -> Clients:
    return Clients(
        Place(zones.get(node, labels_of(pod).get(ZONE) or annotations_of(pod).get(ZONE, "")), node)
        for pod in cluster.list(path("pods", namespace), {"labelSelector": selector})
        if (node := node_of_client(pod))
    )


def _clients_of_flags(cluster: Cluster, zones: dict[str, str], namespace: str | None, selector: str) -> Clients:
    clients = _client_pods(cluster, zones, namespace, selector)
    if not clients.by_zone:
        where = f"the namespace {namespace} (see --clients-namespace)" if namespace else "any namespace"
        raise UserError(f"--clients {selector} matches no scheduled pod in {where}")
    return clients


def _clients_of_annotations(cluster: Cluster, zones: dict[str, str], named: NamedClients) -> Clients | str:
    try:
        clients = _client_pods(cluster, zones, named.namespace, named.selector)
    except UserError as error:  # one Service's annotation must not end the report
        return f"could not be read ({error})"
    return clients if clients.by_zone else f"match no scheduled pod in the namespace {named.namespace}"


def _read_setup(cluster: Cluster, say: Callable[..., None]) -> Setup:
    namespace = INSTALL_NAMESPACE
    with suppress(Forbidden):
        namespace = install_namespace(webhook_configuration(cluster))
    try:
        if (text := stored_config(cluster, namespace)) is None:
            return Setup()
        return Setup(True, parse_config(f"configmap/{INSTALL_NAME} in {namespace}", text), namespace)
    except UserError as error:
        cause = f"you may not read podwright's config in {namespace}" if isinstance(error, Forbidden) else error
        say(f"note: using the default config: {cause}")
        return Setup(None, namespace=namespace)


def _read_namespaces(cluster: Cluster, name: str | None) -> dict[str, Namespace]:
    try:
        found = [cluster.find(path("namespaces", name=name))] if name else list(cluster.list(path("namespaces")))
    except Forbidden:
        return {}
    return {each["metadata"]["name"]: each for each in found if each}
