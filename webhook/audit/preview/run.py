"""Previewing every pod template among the files or the live workloads."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from webhook.audit.preview import targets
from webhook.audit.preview.simulate import Preview, TargetNode, preview_pod
from webhook.core.install.views import NamespaceViews
from webhook.files.sources.inputs import Inputs
from webhook.kube.workloads import pod_templates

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
            live = targets.live_workload(cluster, namespace, reference)
            found += [(live, template, views.of(namespace)) for _, template in pod_templates(live)]

    previews = []
    for workload, template, view in found:
        name, node = template["spec"].get("nodeName") or node_name, imagined_node
        if cluster and name and not imagined_node:
            node = targets.live_node(cluster, name)
        if node_name and name != node_name:
            say(f"note: a pod has spec.nodeName {name}, so --node does not apply to it")
        previews.append(preview_pod(workload, template, view, node))
    return previews
