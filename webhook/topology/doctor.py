"""What `doctor` checks of topology: that nodes have their facts, and that no node waits for podwright to start."""

from collections.abc import Iterator

from webhook import names
from webhook.core.checks.examination import Check, Examination
from webhook.core.rules.scope import requires_topology
from webhook.kube.client.paths import path
from webhook.kube.objects import dig, labels_of
from webhook.kube.types import Pod
from webhook.reports.diagnosis import Diagnosis, fail, first_few, ok, skip, warn
from webhook.reports.problem import NextStep

_UNINITIALIZED = "node.cloudprovider.kubernetes.io/uninitialized"


def check_nodes(exam: Examination) -> Diagnosis:
    """Does every node have a zone, and every fact that some namespace requires?"""
    config = exam.install.config
    nodes = {
        node["metadata"]["name"]: config.facts_of(labels_of(node))
        for node in exam.cluster.list(path("nodes"), metadata=True)
    }
    if blocked := [
        f"{name} ({', '.join(lacking)})" for name, facts in nodes.items() if (lacking := config.lacking(facts))
    ]:
        in_scope = filter(exam.install.in_scope, exam.active_namespaces)
        if requiring := [each["metadata"]["name"] for each in in_scope if requires_topology(each)]:
            message = f"pods of {first_few(requiring)} cannot start on nodes that lack a label: {first_few(blocked)}"
            return fail(message, NextStep(command="kubectl label node NAME LABEL=VALUE"))
    if names.ZONE not in config.facts:
        return skip("the zone is not among the facts")
    if zoneless := [name for name, facts in nodes.items() if names.ZONE not in facts]:
        return warn(f"no zone on {first_few(zoneless)}", NextStep(command=f"kubectl label node NAME {names.ZONE}=ZONE"))
    return ok("every node has a zone")


def check_startup(exam: Examination) -> Iterator[Diagnosis]:
    """Does failing closed hold up pods that a node needs in order to start? podwright needs such a node itself."""
    everywhere = exam.fails_closed_everywhere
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
        yield warn(message, NextStep(command=f"kubectl label namespace {namespace} {' '.join(labels)}"))
    if not needed:
        yield ok("no DaemonSet that a node needs waits for podwright")


def starts_a_node(template: Pod) -> bool:
    """Such a pod runs before there is a pod network. Monitoring agents use the host's network too, so ask for more."""
    spec = template["spec"]
    host_paths = [dig(volume, "hostPath", "path") or "" for volume in spec.get("volumes") or ()]
    return bool(spec.get("hostNetwork")) and (
        spec.get("priorityClassName") == "system-node-critical"
        or any("cni" in each.split("/") for each in host_paths)
        or any(each.get("key") == _UNINITIALIZED for each in spec.get("tolerations") or ())
    )


CHECKS = (
    Check("nodes", check_nodes, needs_own_version=True),
    Check("startup", check_startup, needs_own_version=True),
)
