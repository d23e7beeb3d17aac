"""Whether pods get an IPv6 address first, which is the one that the kubelet probes."""

import logging
import threading
from collections.abc import Callable

from webhook.kube.client.cluster import Cluster
from webhook.kube.client.errors import ClusterError, Forbidden, NotFound
from webhook.kube.client.paths import path
from webhook.kube.objects import dig
from webhook.kube.rbac import Permission

log = logging.getLogger(__name__)

PERMISSIONS = (Permission("services", "get", "kubernetes"),)


def is_ipv6_primary(cluster: Cluster) -> bool:
    """The API server's own Service always has the cluster's primary family."""
    service = cluster.get(path("services", "default", "kubernetes"), timeout=5)
    return bool(dig(service, "spec", "ipFamilies", 0) == "IPv6")


class AddressFamily:
    """Learnt once, since a cluster cannot change it. IPv4 is assumed for as long as we may not ask."""

    def __init__(self, cluster: Cluster, on_answer: Callable[[], None]) -> None:
        self._cluster, self._on_answer = cluster, on_answer
        self.ipv6_primary = False
        self.answered = False

    def learn(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                self.ipv6_primary, self.answered = is_ipv6_primary(self._cluster), True
                self._on_answer()
                stop.wait()
            except ClusterError as error:
                log.warning("cannot learn the cluster's address family", extra={"error": str(error)})
                self.answered = self.answered or isinstance(error, Forbidden | NotFound)
                self._on_answer()
                stop.wait(60 if self.answered else 2)
