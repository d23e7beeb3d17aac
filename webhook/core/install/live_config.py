"""The config of a running replica, and the hash by which `doctor` tells whether it is the stored one."""

import hashlib
from pathlib import Path

from webhook.config import Config
from webhook.core.install.config_file import parse_config, read_config
from webhook.core.install.find import stored_config
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.errors import ClusterError, Forbidden
from webhook.metrics import CONFIG_HASH


def config_hash(text: str) -> int:
    """Of the text, since releases differ in what they parse it into. It is short enough for a metric's value."""
    return int(hashlib.sha256(text.encode()).hexdigest()[:12], 16)


class LiveConfig:
    """Reads the file. Once that is seen to hold the install's ConfigMap, it reads the ConfigMap instead.

    The kubelet takes a minute to update a mounted file. A replica that a rollout is about to replace would answer with
    its old config until it had drained, which is after `helm upgrade --wait` returns.
    """

    def __init__(self, file: Path | None) -> None:
        self._file = file
        self._source: tuple[Cluster, str] | None = None
        self._following = False
        self._last_stored: str | None = None
        self._use(read_config(file))

    def may_follow(self, cluster: Cluster, namespace: str) -> None:
        self._source = cluster, namespace

    def reload(self) -> Config:
        try:
            stored = stored_config(*self._source, timeout=5) if self._source else None
        except Forbidden:
            stored = None
        except ClusterError:
            if self._following:  # the file may be older than what we have
                return self.current
            stored = None
        # A change must stand for one round. The admission policy that came with it takes a second to be in force,
        # and until then would refuse the labels of a new fact.
        settled, self._last_stored = stored == self._last_stored, stored
        if stored is None or not self._following:
            text = read_config(self._file, reloading=True)
            self._following = text == stored
            self._use(text)
        elif settled:
            self._use(stored)
        return self.current

    def _use(self, text: str) -> None:
        self.current = parse_config(str(self._file), text)
        CONFIG_HASH.set(config_hash(text))
