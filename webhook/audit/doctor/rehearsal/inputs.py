"""What the dry runs are made from."""

from webhook import names
from webhook.config import Config
from webhook.kube.client.cluster import Cluster
from webhook.kube.client.errors import Forbidden
from webhook.kube.client.paths import path
from webhook.kube.objects import Strings, dig
from webhook.kube.patch import Patch
from webhook.kube.types import Pod

NO_TOPOLOGY = {names.TOPOLOGY: "skip"}


def facts_of_node(cluster: Cluster, node: str, config: Config) -> Strings:
    try:
        found = cluster.find(path("nodes", name=node))
    except Forbidden:
        return dict.fromkeys(config.facts, "unknown")
    return config.facts_of(dig(found, "metadata", "labels") or {})


def annotated(pod: Pod, changes: dict[str, str | None]) -> Pod:
    patch = Patch(pod)
    patch.update_metadata("annotations", changes)
    return patch.result
