"""What running pods have shown, kept in one ConfigMap in podwright's own namespace, where tenants cannot write."""

import logging
import time

from webhook.core.rules.owner_conflicts import NO_CONFLICTS, OwnerConflict, OwnerKey, load_conflicts
from webhook.kube.client.cluster import Cluster, metadata_only
from webhook.kube.client.paths import path
from webhook.kube.informer import Informer, Store
from webhook.kube.objects import Object, dig
from webhook.kube.rbac import Permission
from webhook.names import EVIDENCE
from webhook.probes.rules.evidence import NO_EVIDENCE, Evidence, NewerEvidence, Reachability, Subject, load_evidence

log = logging.getLogger(__name__)

KEY, CONFLICTS_KEY = "evidence.json", "owner-conflicts.json"
PERMISSIONS = (Permission("configmaps", "get list watch create patch", EVIDENCE, own_namespace=True),)


def stored_text(config_map: Object | None, key: str = KEY) -> str:
    return dig(config_map, "data", key) or ""


def _data_only(config_map: Object) -> Object:
    return {"data": config_map.get("data")}


def parse(text: str) -> tuple[Evidence, str]:
    """What can be read, and what is wrong with the rest."""
    try:
        return load_evidence(text, time.time()) if text else (NO_EVIDENCE, "")
    except NewerEvidence as error:
        return NO_EVIDENCE, str(error)


class EvidenceStore:
    def __init__(self, cluster: Cluster, namespace: str) -> None:
        self._cluster, self._namespace = cluster, namespace
        self.current, self.owner_conflicts = NO_EVIDENCE, NO_CONFLICTS
        selector = {"fieldSelector": f"metadata.name={EVIDENCE}"}
        self.store = Store(Informer(cluster, "configmaps", selector, namespace=namespace), _data_only)
        self.store.subscribe(self._load)

    def _load(self, _key: str, old: Object | None, new: Object | None) -> None:
        self.owner_conflicts = load_conflicts(stored_text(new, CONFLICTS_KEY))
        if old and new and stored_text(old) == stored_text(new):
            return
        loaded, damage = parse(stored_text(new))
        if damage:
            log.error("probe evidence is damaged", extra={"stage": "evidence", "configMap": EVIDENCE, "error": damage})
            loaded = self._with_remembered(loaded)
        self.current = loaded

    def _with_remembered(self, salvaged: Evidence) -> Evidence:
        """Forgetting an `unreachable` would let admission break that workload."""
        return Evidence([*self.current.observations.values(), *salvaged.observations.values()], time.time())

    def record(self, results: dict[Subject, Reachability]) -> None:
        """Add results and drop what has expired. A concurrent writer makes this raise, so nothing is lost."""
        stored = self._cluster.ensure("ConfigMap", self._namespace, EVIDENCE)
        now, text = time.time(), stored_text(stored)
        known, damage = load_evidence(text, now) if text else (NO_EVIDENCE, "")
        updated = (self._with_remembered(known) if damage else known).adding(results, now)
        if (dumped := updated.dump()) != text:
            patch = {"metadata": {"resourceVersion": stored["metadata"]["resourceVersion"]}, "data": {KEY: dumped}}
            self._cluster.merge(path("configmaps", self._namespace, EVIDENCE), patch, accept=metadata_only())
        self.current = updated

    def record_conflicts(self, changes: dict[OwnerKey, OwnerConflict]) -> None:
        """Add these and drop what has expired."""
        updated = self.owner_conflicts.updated(changes, time.time())
        if updated.by_owner != self.owner_conflicts.by_owner:
            self._cluster.ensure("ConfigMap", self._namespace, EVIDENCE)
            patch = {"data": {CONFLICTS_KEY: updated.dump()}}
            self._cluster.merge(path("configmaps", self._namespace, EVIDENCE), patch, accept=metadata_only())
            self.owner_conflicts = updated
