"""Leader election on a Lease. The client's own has no request timeouts and never releases."""

import logging
import os
import socket
import time
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Protocol

from webhook.errors import UserError
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.errors import Conflict
from webhook.kube.client.paths import path
from webhook.kube.objects import Object
from webhook.kube.rbac import Permission
from webhook.names import INSTALL_NAME

PERMISSIONS = (Permission("leases.coordination.k8s.io", "get create patch", INSTALL_NAME, own_namespace=True),)
TIMEOUT = 2


class ClusterLease:
    def __init__(self, cluster: Cluster, namespace: str) -> None:
        self._cluster, self._namespace = cluster, namespace

    def read(self) -> tuple[str, Object]:
        lease = self._cluster.ensure("Lease", self._namespace, INSTALL_NAME, timeout=TIMEOUT)
        return lease["metadata"]["resourceVersion"], lease.get("spec") or {}

    def write(self, version: str, change: Object) -> None:
        patch = {"metadata": {"resourceVersion": version}, "spec": change}
        self._cluster.merge(path("leases", self._namespace, INSTALL_NAME), patch, timeout=TIMEOUT)


log = logging.getLogger(__name__)

DURATION = 15
RENEW_DEADLINE = 10  # leaves the controllers time to stop before another replica may take over
PAUSE = 2


class LeaseStore(Protocol):
    def read(self) -> tuple[str, Object]:
        """The Lease's version and its spec."""

    def write(self, version: str, change: Object) -> None:
        """Merge the change into the spec. Raises Conflict if the version is not the latest."""


def new_identity() -> str:
    # On the host network, the host name is the node's.
    return f"{os.environ.get('POD_NAME') or socket.gethostname()}_{uuid.uuid4().hex[:8]}"


class Election:
    def __init__(self, lease: LeaseStore, identity: str, clock: Callable[[], float] = time.monotonic) -> None:
        self._lease, self._identity, self._clock = lease, identity, clock
        self._seen: Object = {}
        self._seen_at = 0.0
        self._leads_until = float("-inf")

    def seconds_left(self) -> float:
        """How long this replica still leads. It runs out by itself, even if the thread that renews hangs or dies."""
        return max(0, self._leads_until - self._clock())

    def try_to_hold(self) -> None:
        began = self._clock()
        try:
            self._leads_until = began + RENEW_DEADLINE if self._claim() else began
        except Conflict:
            pass
        except Exception as error:
            details = {"stage": "lease", "error": str(error)}
            log.warning("cannot hold the Lease", extra=details, exc_info=not isinstance(error, UserError))

    def resign(self) -> None:
        """Call it once the controllers have stopped."""
        self._leads_until = self._clock()
        try:
            version, spec = self._lease.read()
            if spec.get("holderIdentity") == self._identity:
                self._lease.write(version, {"holderIdentity": None})
        except UserError as error:
            log.info("the Lease is left to expire", extra={"error": str(error)})

    def _claim(self) -> bool:
        version, spec = self._lease.read()
        if spec != self._seen:  # timed on our own clock, since the holder's may differ
            self._seen, self._seen_at = spec, self._clock()
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        change = {"holderIdentity": self._identity, "leaseDurationSeconds": DURATION, "renewTime": now}
        if (holder := spec.get("holderIdentity")) != self._identity:
            if holder and self._clock() - self._seen_at < DURATION:
                return False
            change |= {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        self._lease.write(version, change)
        return True
