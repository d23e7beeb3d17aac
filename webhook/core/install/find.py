"""Finding podwright's install from outside, with whatever rights the user has."""

from contextlib import suppress
from dataclasses import dataclass, field

from webhook.config import Config
from webhook.core import evidence
from webhook.core.install.config_file import parse_config
from webhook.core.rules.namespace import NamespaceView
from webhook.core.rules.owner_conflicts import NO_CONFLICTS, OwnerConflicts, load_conflicts
from webhook.core.rules.scope import namespace_in_scope
from webhook.kube.address_family import is_ipv6_primary
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.errors import Forbidden, NotFound
from webhook.kube.client.paths import path
from webhook.kube.objects import Object, dig, labels_of
from webhook.kube.types import Namespace
from webhook.names import DEPRECATED, ENABLED, EVIDENCE, INSTALL_NAME, INSTALL_NAMESPACE
from webhook.probes.rules.evidence import NO_EVIDENCE, Evidence

CONFIG_KEY = "config.yaml"


@dataclass
class Install:
    config: Config = field(default_factory=Config)
    namespace: str = INSTALL_NAMESPACE
    evidence: Evidence = NO_EVIDENCE
    evidence_problem: str = ""
    evidence_readable: bool = True
    config_readable: bool = True  # if not, `config` is only the default
    notes: list[str] = field(default_factory=list)  # what could not be found or read
    ipv6_primary: bool = False
    deprecated_labels: list[str] = field(default_factory=list)  # that some node has in place of the current one
    owner_conflicts: OwnerConflicts = NO_CONFLICTS
    is_absent: bool = False  # known not to be installed

    def in_scope(self, namespace: Namespace) -> bool:
        return namespace_in_scope(namespace, self.config, self.namespace)

    def known_scope(self, namespace: Namespace) -> bool | None:
        """None if it depends on what the user may not read: the namespace, or whether the config takes in all."""
        is_known = "uid" in namespace["metadata"] and (self.config_readable or ENABLED in labels_of(namespace))
        return self.in_scope(namespace) if is_known else None

    @property
    def may_route(self) -> bool:
        return self.config.zones.routing or not self.config_readable

    @property
    def meter_enabled(self) -> bool | None:
        """None if the user may not read the config."""
        return self.config.meter.enabled if self.config_readable else None

    def of_namespace(self, namespace: Namespace) -> NamespaceView:
        return NamespaceView(
            self.config,
            namespace,
            self.evidence,
            ipv6_primary=self.ipv6_primary,
            deprecated_labels=self.deprecated_labels,
            owner_conflicts=self.owner_conflicts,
        )


def webhook_configuration(cluster: Cluster) -> Object | None:
    return cluster.find(path("mutatingwebhookconfigurations", name=INSTALL_NAME))


def install_namespace(configuration: Object | None) -> str:
    return dig(configuration, "webhooks", 0, "clientConfig", "service", "namespace") or INSTALL_NAMESPACE


def stored_config(cluster: Cluster, namespace: str, timeout: float = 30) -> str | None:
    stored = cluster.find(path("configmaps", namespace, INSTALL_NAME), timeout=timeout)
    return None if stored is None else dig(stored, "data", CONFIG_KEY) or ""


def find_install(cluster: Cluster, config: Config | None = None) -> Install:
    """`config` replaces the installed one."""
    install = Install(config or Config())
    with suppress(Forbidden):
        install.namespace = install_namespace(webhook_configuration(cluster))
    with suppress(Forbidden, NotFound):
        install.ipv6_primary = is_ipv6_primary(cluster)
    with suppress(Forbidden):
        install.deprecated_labels = [label for label in DEPRECATED if _is_relied_on(cluster, label)]
    try:
        text = stored_config(cluster, install.namespace)
        if text is None:
            install.is_absent = True
            install.notes.append("podwright is not installed" + ("" if config else "; using the default config"))
        elif config is None:
            name = f"configmap/{INSTALL_NAME} in {install.namespace}"
            install.config = parse_config(name, text)
    except Forbidden:
        if config is None:
            install.config_readable = False
            install.notes.append(
                f"you may not read the config in {install.namespace}; using the default (see --config)"
            )
    try:
        stored = cluster.find(path("configmaps", install.namespace, EVIDENCE))
        install.evidence, install.evidence_problem = evidence.parse(evidence.stored_text(stored))
        install.owner_conflicts = load_conflicts(evidence.stored_text(stored, evidence.CONFLICTS_KEY))
    except Forbidden:
        install.evidence_readable = False
        install.notes.append(f"you may not read the probe evidence in {install.namespace}; judging without it")
    return install


def _is_relied_on(cluster: Cluster, deprecated: str) -> bool:
    return any(cluster.list(path("nodes"), {"labelSelector": f"{deprecated},!{DEPRECATED[deprecated]}"}, metadata=True))


def read_namespace(cluster: Cluster, name: str, install: Install) -> Namespace | None:
    """None if it does not exist. One that the user may not read counts as having no labels."""
    try:
        return cluster.find(path("namespaces", name=name))
    except Forbidden:
        install.notes.append(f"you may not read the namespace {name}, so its labels are not taken into account")
        return {"metadata": {"name": name}}
