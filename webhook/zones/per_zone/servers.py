"""Where a parent's servers are. Slices tell of the node's zone, but a pinned Service selects by the pod's label."""

import sys
from collections.abc import Iterator

from webhook import names
from webhook.config import Config
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.paths import path
from webhook.kube.objects import Strings, is_finished, is_ready
from webhook.kube.types import Pod, Service
from webhook.zones.rules.layout import NO_ZONE


def zone_fact(config: Config, node_labels: Strings) -> str:
    """The zone label that the node's pods get."""
    return sys.intern(config.facts_of(node_labels).get(names.ZONE, NO_ZONE))


def ready_pods(cluster: Cluster, parent: Service, labels: Strings) -> Iterator[Pod]:
    """Those with these labels that are, or are about to be, ready endpoints of the parent."""
    selector = {**parent["spec"]["selector"], **labels}
    query = {"labelSelector": ",".join(f"{key}={value}" for key, value in selector.items())}
    all_count = parent["spec"].get("publishNotReadyAddresses")
    for pod in cluster.list(path("pods", parent["metadata"]["namespace"]), query):
        is_serving = is_ready(pod) and "deletionTimestamp" not in pod["metadata"]
        if pod["status"].get("podIP") and not is_finished(pod) and (all_count or is_serving):
            yield pod
