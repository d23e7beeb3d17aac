"""Reading what surrounds the Services: podwright's install, and the clients that the flags name."""

from collections.abc import Callable
from contextlib import suppress

from webhook.core.install.config_file import parse_config
from webhook.core.install.find import install_namespace, stored_config, webhook_configuration
from webhook.errors import UserError
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.errors import Forbidden
from webhook.kube.client.paths import path
from webhook.names import INSTALL_NAME, INSTALL_NAMESPACE
from webhook.zones.report.model import ClusterZones, Question, Setup, TriedClients
from webhook.zones.rules.clients import Clients
from webhook.zones.rules.settings import MOST_CLIENT_NAMESPACES, NamedClients
from webhook.zones.survey import Survey


def read_cluster_zones(cluster: Cluster, question: Question, say: Callable[..., None]) -> ClusterZones:
    survey = Survey(cluster, question.namespace)
    if not survey.nodes:
        say("note: no node could be listed, so a zone that has no server may be missing")
    tried = _tried_clients(cluster, survey, question, question.clients) if question.clients else None
    return ClusterZones(survey, question, _read_setup(cluster, say), tried)


def _tried_clients(cluster: Cluster, survey: Survey, question: Question, selector: str) -> TriedClients:
    namespaces = question.clients_namespaces or ((question.namespace,) if question.namespace else ())
    named = NamedClients(namespaces or _namespaces_with(cluster, selector), selector)
    if len(named.namespaces) > MOST_CLIENT_NAMESPACES:
        problem = f"--clients matches pods in over {MOST_CLIENT_NAMESPACES} namespaces, more than a Service may name"
        return TriedClients(named, Clients(problem=problem))
    if (found := survey.clients(named)) is None:
        raise UserError(f"--clients {named.describe()}: you may not list those pods, or see which zones they are in")
    if found.problem:
        raise UserError(f"--clients {named.describe()} matches no pod on a Ready node (see --clients-namespace)")
    return TriedClients(named, found)


def _namespaces_with(cluster: Cluster, selector: str) -> tuple[str, ...]:
    """An annotation cannot say "all namespaces", so the advice must list them."""
    try:
        pods = cluster.list(path("pods"), {"labelSelector": selector}, metadata=True)
        return tuple(sorted({pod["metadata"]["namespace"] for pod in pods}))
    except Forbidden:
        return ()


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
