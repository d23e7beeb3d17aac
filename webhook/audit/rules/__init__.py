"""The registry. A new rule is a file here, an entry in RULES and a section in docs/reference/audit.md."""

from collections.abc import Iterator
from dataclasses import replace

from webhook.audit.rules import dependents, pod_owners, refused_pods, unreadable
from webhook.core.checks.subjects import AuditedDaemonSet, AuditedNode, AuditedObject, AuditedPod, DeniedController
from webhook.files.audit import binary_use
from webhook.kube.objects import containers_of
from webhook.kube.types import Pod
from webhook.probes.audit import grpc_probe, leftovers, stalled_probe, unreachable_probe
from webhook.reports.finding import Assessment
from webhook.topology.audit import (
    blocked_labels,
    daemon_sets,
    late_topology,
    node_facts,
    pod_topology,
    selectors,
    unguarded_topology,
    withheld_label,
)
from webhook.zones.audit import zone_balance, zone_routing, zone_services
from webhook.zones.audit.guarded import GuardedNamespace
from webhook.zones.audit.routing import Routing

Subject = AuditedPod | AuditedDaemonSet | AuditedObject | AuditedNode | DeniedController | Routing | GuardedNamespace

RULES = (
    grpc_probe.RULE,
    stalled_probe.RULE,
    unreachable_probe.RULE,
    refused_pods.RULE,
    blocked_labels.RULE,
    pod_owners.RULE,
    dependents.RULE,
    pod_topology.RULE,
    late_topology.RULE,
    daemon_sets.RULE,
    binary_use.RULE,
    leftovers.RULE,
    selectors.RULE,
    withheld_label.RULE,
    unguarded_topology.RULE,
    zone_routing.RULE,
    zone_services.RULE,
    zone_balance.RULE,
    node_facts.RULE,
    unreadable.RULE,
)


def check(subject: Subject) -> Iterator[Assessment]:
    for rule in RULES:
        if isinstance(subject, rule.looks_at):
            for assessment in rule.check(subject):
                image = _image_of(subject.pod, assessment.container) if isinstance(subject, AuditedPod) else ""
                yield replace(assessment, image=image) if image else assessment


def _image_of(pod: Pod, container: str) -> str:
    named = (each for _, each in containers_of(pod) if container and each.get("name") == container)
    return next((each.get("image") or "" for each in named), "")
