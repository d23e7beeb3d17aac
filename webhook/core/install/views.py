"""The NamespaceView that the objects of each namespace are judged with, from files alone."""

from pathlib import Path

from webhook.core.install.config_file import load_config
from webhook.core.rules.namespace import NamespaceView
from webhook.kube.types import Namespace
from webhook.probes.rules.reasons import Reason


class NamespaceViews:
    def __init__(self, in_files: dict[str, Namespace], default_namespace: str | None, config_file: Path | None) -> None:
        self.default_namespace = default_namespace or "default"
        self._config = load_config(config_file)
        self._in_files = in_files
        self._views: dict[str, NamespaceView] = {}

    def of(self, name: str) -> NamespaceView:
        """An empty name means the default namespace."""
        name = name or self.default_namespace
        if name not in self._views:
            self._views[name] = self._build(name, self._in_files.get(name) or {"metadata": {"name": name}})
        return self._views[name]

    def _build(self, name: str, declared: Namespace) -> NamespaceView:
        """Files hold no proof. To wait for it would hide every probe that could be native."""
        return NamespaceView(self._config, declared).vouching(Reason.UNVERIFIED)
