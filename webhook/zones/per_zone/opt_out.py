"""In a namespace that has left the scope, new pods get no zone label, so a pinned Service would lose its servers."""

from itertools import islice

from webhook import names
from webhook.kube.client.cluster import Cluster, metadata_only
from webhook.kube.client.errors import ApiError, NotFound
from webhook.kube.client.paths import path
from webhook.kube.objects import labels_of
from webhook.kube.types import Service
from webhook.zones.per_zone.caches import CHILDREN, MOST_CHILDREN
from webhook.zones.rules.managed_services import fallback_patch, is_managed, is_pinned, is_strict


def serve_all_zones(cluster: Cluster, namespace: str) -> None:
    """Those of a `strict` parent stay pinned."""
    failure = None
    for child in islice(cluster.list(path("services", namespace), CHILDREN), MOST_CHILDREN):
        try:
            if is_managed(child) and is_pinned(child):
                _unpin_unless_strict(cluster, namespace, child)
        except NotFound:
            pass
        except ApiError as error:  # the others must still get their turn
            failure = error
    if failure:
        raise failure


def _unpin_unless_strict(cluster: Cluster, namespace: str, child: Service) -> None:
    parent = cluster.find(path("services", namespace, labels_of(child)[names.ZONE_OF]), accept=metadata_only())
    if not (parent and is_strict(parent)):
        url = path("services", namespace, child["metadata"]["name"])
        cluster.merge(url, fallback_patch(child), accept=metadata_only())
