"""Self-managed TLS. Every replica does the same, and the Secret's resourceVersion lets one of them win each update."""

import logging
from base64 import b64decode, b64encode
from contextlib import suppress
from datetime import UTC, datetime

from webhook.kube.client.cluster import Cluster
from webhook.kube.client.errors import ClusterError, Conflict
from webhook.kube.client.paths import path
from webhook.kube.objects import Object, annotations_of
from webhook.kube.rbac import Permission
from webhook.names import INSTALL_NAME, SECRET, service_host
from webhook.server.tls import rotation

log = logging.getLogger(__name__)

MOST_CONFLICTS = 10
ROTATE = "podwright.dev/rotate"
_SELF_MANAGED = "tls.mode=self-managed"
PERMISSIONS = (
    Permission("secrets", "get create patch", SECRET, own_namespace=True, when=_SELF_MANAGED),
    Permission(
        "mutatingwebhookconfigurations.admissionregistration.k8s.io", "get patch", INSTALL_NAME, when=_SELF_MANAGED
    ),
)


class ManagedSecret:
    def __init__(self, cluster: Cluster, namespace: str) -> None:
        self._cluster, self._namespace = cluster, namespace
        self._served: rotation.Data = {}

    def read(self) -> tuple[bytes, bytes]:
        data = self._settle()
        if not {"tls.crt", "tls.key"} <= data.keys():
            raise ClusterError(f"the Secret {SECRET} has a version that this release cannot read")
        self._served = data
        return data["tls.crt"], data["tls.key"]

    def _settle(self) -> rotation.Data:
        """A conflict means that another replica wrote first, and each of them can do so once as they start."""
        for _ in range(MOST_CONFLICTS):
            with suppress(Conflict):
                return self._advance()
        return self._advance()

    def _advance(self) -> rotation.Data:
        secret = self._cluster.ensure("Secret", self._namespace, SECRET)
        data = {key: b64decode(value) for key, value in (secret.get("data") or {}).items()}
        if (version := data.get("version", b"")).isdigit() and int(version) > int(rotation.VERSION):
            return data  # a later release is in charge of it
        host, now = service_host(self._namespace), datetime.now(UTC)
        published = bool(rotation.issuer_of(data, "tls", host, now)) and self._publish(data["ca.crt"])
        forced = ROTATE in annotations_of(secret)
        update = rotation.next_update(data, self._served, host, now, published=published, forced=forced)
        if update is None:
            return data
        patch = {
            "metadata": {"resourceVersion": secret["metadata"]["resourceVersion"], "annotations": {ROTATE: None}},
            "data": {
                key: b64encode(update.data[key]).decode() if key in update.data else None for key in rotation.KEYS
            },
        }
        self._cluster.merge(path("secrets", self._namespace, SECRET), patch)
        log.info("certificate Secret updated", extra={"reason": update.reason})
        self._publish(update.data["ca.crt"])
        return update.data

    def _publish(self, bundle: bytes) -> bool:
        """Whether the webhook configuration holds the bundle. A failure must not keep us from serving."""
        url, encoded = path("mutatingwebhookconfigurations", name=INSTALL_NAME), b64encode(bundle).decode()
        try:
            configuration = self._cluster.get(url, timeout=10)
            webhooks: list[Object] = configuration.get("webhooks") or []
            if all(webhook["clientConfig"].get("caBundle") == encoded for webhook in webhooks):
                return True
            # Another replica may have moved on since we read the Secret. Never publish over its newer bundle.
            if self._cluster.get(path("secrets", self._namespace, SECRET))["data"]["ca.crt"] != encoded:
                return False
            for webhook in webhooks:
                webhook["clientConfig"]["caBundle"] = encoded
            version = configuration["metadata"]["resourceVersion"]
            self._cluster.merge(url, {"metadata": {"resourceVersion": version}, "webhooks": webhooks})
        except ClusterError as error:
            if not isinstance(error, Conflict):
                log.warning("cannot publish caBundle", extra={"stage": "tls", "error": str(error)})
            return False
        log.info("caBundle published")
        return True
