"""The one check that failing open cannot hide: does a pod really come back changed?"""

from webhook.core.rehearsal.field_manager import dry_run_query
from webhook.core.rules.parts import NOTHING
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.paths import path
from webhook.kube.objects import annotations_of
from webhook.names import TOPOLOGY_RECORD

# The webhook drops this stale record under any config and probe mode. The rest passes Pod Security and quotas.
_RESOURCES = {"cpu": "10m", "memory": "16Mi"}
_CANARY = {
    "metadata": {"generateName": "podwright-doctor-", "annotations": {TOPOLOGY_RECORD: "canary"}},
    "spec": {
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [
            {
                "name": "canary",
                "image": "podwright-canary:never-pulled",
                "resources": {"requests": _RESOURCES, "limits": _RESOURCES},
                "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
            }
        ],
    },
}


def webhook_answers(cluster: Cluster, namespace: str) -> bool:
    created = cluster.send("POST", path("pods", namespace), dry_run_query(NOTHING), _CANARY)  # with no stepping back
    return TOPOLOGY_RECORD not in annotations_of(created)
