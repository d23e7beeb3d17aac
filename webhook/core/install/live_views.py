"""NamespaceViews with a cluster's own config, namespaces and evidence. Apart, since the client is slow to import."""

from collections.abc import Callable
from pathlib import Path

from webhook.core.install.find import find_install, read_namespace
from webhook.core.install.views import NamespaceViews
from webhook.core.rules.namespace import NamespaceView
from webhook.core.rules.scope import is_excluded, requiring_proof
from webhook.errors import UserError
from webhook.kube.client.cluster import Cluster
from webhook.kube.types import Namespace
from webhook.names import EVIDENCE


class LiveNamespaceViews(NamespaceViews):
    def __init__(
        self,
        in_files: dict[str, Namespace],
        default_namespace: str | None,
        config_file: Path | None,
        cluster: Cluster,
        say: Callable[[str], None],
        *,
        proof_needed: bool = False,
    ) -> None:
        super().__init__(in_files, default_namespace, config_file)
        self.cluster = cluster
        self.default_namespace = default_namespace or self.cluster.namespace
        self._say, self._proof_needed = say, proof_needed
        self._may_ask_for_namespace = proof_needed and not default_namespace
        self._install = find_install(self.cluster, self._config if config_file else None)
        if proof_needed and not self._install.evidence_readable:
            raise UserError(f"--verified needs to read the ConfigMap {EVIDENCE} in {self._install.namespace}")
        if problem := self._install.evidence_problem:
            say(f"warning: the probe evidence is damaged: {problem}")

    def of(self, name: str) -> NamespaceView:
        view = super().of(name)
        if not name and self._may_ask_for_namespace and self.default_namespace not in view.evidence.namespaces:
            self._may_ask_for_namespace = False
            self._say(
                f"note: some objects name no namespace, and there is no proof in {self.default_namespace}. "
                "If they run in another namespace, name it with -n"
            )
        return view

    def _build(self, name: str, declared: Namespace) -> NamespaceView:
        notes = self._install.notes
        known = len(notes)
        namespace = read_namespace(self.cluster, name, self._install)
        readable = len(notes) == known
        if namespace is None:
            notes.append(f"the namespace {name} does not exist in the cluster")
        elif is_excluded(namespace, self._install.config):
            notes.append(f"the namespace {name} is in excludeNamespaces, so podwright leaves its pods alone")
        elif readable and not self._install.in_scope(namespace):
            notes.append(f"the namespace {name} has not opted in, so podwright leaves its pods alone for now")
        for note in notes:
            self._say(f"note: {note}")
        notes.clear()
        namespace = namespace or declared
        if self._proof_needed:
            namespace = requiring_proof(namespace)
        return self._install.of_namespace(namespace)
