"""The workload and node that the command line names."""

from typing import TYPE_CHECKING

from webhook.audit.preview.simulate import TargetNode
from webhook.config import check_label_key, check_label_value
from webhook.errors import UserError
from webhook.kube.client.paths import path
from webhook.kube.objects import Object, labels_of
from webhook.kube.workloads import WORKLOAD_KINDS

if TYPE_CHECKING:
    from webhook.kube.client.cluster import Cluster


def live_workload(cluster: "Cluster", namespace: str, reference: str) -> Object:
    kind, _, name = reference.partition("/")
    kind = kind.lower().partition(".")[0]
    named = (each for each in WORKLOAD_KINDS if kind in (each.resource, each.kind.lower(), each.short_name))
    resource = next((each.resource for each in named), None)
    if not resource or not name:
        kinds = ", ".join(each.short_name for each in WORKLOAD_KINDS)
        raise UserError(f"{reference!r} is not KIND/NAME with one of {kinds}; for files and other kinds use -f")
    found: Object | None = cluster.find(path(resource, namespace, name))
    if found is None:
        raise UserError(f"{reference} does not exist in the namespace {namespace}")
    return found


def live_node(cluster: "Cluster", name: str) -> TargetNode:
    return TargetNode(name, labels_of(cluster.get(path("nodes", name=name))))


def described_node(text: str) -> TargetNode:
    labels = {}
    for pair in filter(None, map(str.strip, text.split(","))):
        key, equals, value = pair.partition("=")
        try:
            if not equals:
                raise ValueError(f"{pair!r} is not key=value")
            labels[check_label_key(key)] = check_label_value(value)
        except ValueError as error:
            raise UserError(f"--node-labels: {error}") from error
    return TargetNode(None, labels)
