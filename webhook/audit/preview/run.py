"""Previewing every pod template among the files or the live workloads."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from webhook.audit.preview.simulate import Preview, TargetNode, preview_pod
from webhook.config import check_label_key, check_label_value
from webhook.core.install.views import NamespaceViews
from webhook.errors import UserError
from webhook.files.sources.inputs import Inputs
from webhook.kube.client.paths import path
from webhook.kube.objects import Object, labels_of
from webhook.kube.workloads import WORKLOAD_KINDS, pod_templates

if TYPE_CHECKING:
    from webhook.kube.client.cluster import Cluster


def preview_all(
    inputs: Inputs,
    workloads: list[str],
    views: NamespaceViews,
    cluster: "Cluster | None",
    node_name: str | None,
    imagined_node: TargetNode | None,
    say: Callable[[str], None],
) -> list[Preview]:
    """`workloads` are the words of the command line: KIND/NAME ..., or KIND NAME."""
    found = [
        (each.data, template, views.of(each.namespace)) for each in inputs.resources() for _, template in each.templates
    ]
    if cluster and workloads:
        namespace = views.default_namespace
        references = workloads if "/" in workloads[0] else ["/".join(workloads)]  # kubectl also takes KIND NAME
        for reference in references:
            live = _live_workload(cluster, namespace, reference)
            found += [(live, template, views.of(namespace)) for _, template in pod_templates(live)]

    previews = []
    for workload, template, view in found:
        name, node = template["spec"].get("nodeName") or node_name, imagined_node
        if cluster and name and not imagined_node:
            node = _live_node(cluster, name)
        if node_name and name != node_name:
            say(f"note: a pod has spec.nodeName {name}, so --node does not apply to it")
        previews.append(preview_pod(workload, template, view, node))
    return previews


def _live_workload(cluster: "Cluster", namespace: str, reference: str) -> Object:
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


def _live_node(cluster: "Cluster", name: str) -> TargetNode:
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
