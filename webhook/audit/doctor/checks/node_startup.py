"""Does failing closed hold up pods that a node needs in order to start? podwright needs such a node itself."""

from collections.abc import Iterator

from webhook import names
from webhook.audit.doctor.checks.webhooks import only_where_required
from webhook.core.checks.examination import Examination
from webhook.core.rules.scope import requires_topology
from webhook.kube.client.paths import path
from webhook.kube.objects import Object, dig
from webhook.kube.types import Pod
from webhook.reports.diagnosis import Diagnosis, Grade, first_few

_UNINITIALIZED = "node.cloudprovider.kubernetes.io/uninitialized"


def check(exam: Examination) -> Iterator[Diagnosis]:
    everywhere = any(map(_fails_closed_without_require, exam.webhooks))
    covered = {name: each for name, each in exam.examined_namespaces.items() if everywhere or requires_topology(each)}
    needed: dict[str, list[str]] = {}
    if covered:
        for daemon_set in exam.cluster.list(path("daemonsets", exam.asked_namespace)):
            metadata = daemon_set["metadata"]
            if metadata["namespace"] in covered and starts_a_node(daemon_set["spec"]["template"]):
                needed.setdefault(metadata["namespace"], []).append(f"DaemonSet/{metadata['name']}")
    for namespace, daemon_sets in needed.items():
        causes, labels = [], []
        if requires_topology(covered[namespace]):
            causes.append(f"{names.TOPOLOGY}=require")
            labels.append(f"{names.TOPOLOGY}-")
        if everywhere:
            causes.append("failurePolicy Fail")
            labels.append(f"{names.ENABLED}=false --overwrite")
        message = f"nodes need {first_few(daemon_sets)} in {namespace} to start, and podwright needs a node"
        message += f"; with {' and '.join(causes)}, each can wait for the other after an outage"
        yield Diagnosis(Grade.WARN, message, f"kubectl label namespace {namespace} {' '.join(labels)}")
    if not needed:
        yield Diagnosis(Grade.OK, "no DaemonSet that a node needs waits for podwright")


def _fails_closed_without_require(webhook: Object) -> bool:
    creates = any("CREATE" in rule["operations"] for rule in webhook.get("rules") or ())
    return creates and webhook["failurePolicy"] == "Fail" and not only_where_required(webhook)


def starts_a_node(template: Pod) -> bool:
    """Such a pod runs before there is a pod network. Monitoring agents use the host's network too, so ask for more."""
    spec = template["spec"]
    host_paths = [dig(volume, "hostPath", "path") or "" for volume in spec.get("volumes") or ()]
    return bool(spec.get("hostNetwork")) and (
        spec.get("priorityClassName") == "system-node-critical"
        or any("cni" in each.split("/") for each in host_paths)
        or any(each.get("key") == _UNINITIALIZED for each in spec.get("tolerations") or ())
    )
