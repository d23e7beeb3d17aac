"""The registry. A new rule is a file here, an entry in RULES and a section in docs/audit.md."""

from collections.abc import Iterator

from webhook.audit.finding import Assessment, AuditedPod, DeniedController, Owner
from webhook.audit.routing import Routing
from webhook.audit.rules import (
    binary_use,
    blocked_labels,
    dependents,
    grpc_probe,
    late_topology,
    leftovers,
    node_facts,
    pod_owners,
    pod_topology,
    refused_pods,
    selectors,
    stalled_probe,
    unguarded_topology,
    unreadable,
    withheld_label,
    zone_balance,
    zone_services,
)
from webhook.kube.objects import AnyObject, Strings, containers_of
from webhook.kube.types import Pod
from webhook.policy.config import Config

RULES = (
    grpc_probe.RULE,
    stalled_probe.RULE,
    refused_pods.RULE,
    blocked_labels.RULE,
    pod_owners.RULE,
    dependents.RULE,
    pod_topology.RULE,
    late_topology.RULE,
    binary_use.RULE,
    leftovers.RULE,
    selectors.RULE,
    withheld_label.RULE,
    unguarded_topology.RULE,
    zone_services.RULE,
    zone_balance.RULE,
    node_facts.RULE,
    unreadable.RULE,
)


def check_pod(audited: AuditedPod) -> Iterator[Assessment]:
    for rule in RULES:
        if rule.check_pod:
            for assessment in rule.check_pod(audited):
                yield assessment._replace(image=_image_of(audited.pod, assessment.container))


def _image_of(pod: Pod, container: str) -> str:
    named = (each for _, each in containers_of(pod) if container and each.get("name") == container)
    return next((each.get("image") or "" for each in named), "")


def check_object(obj: AnyObject, config: Config) -> Iterator[Assessment]:
    for rule in RULES:
        if rule.check_object:
            yield from rule.check_object(obj, config)


def check_denied(denied: DeniedController) -> Iterator[Assessment]:
    for rule in RULES:
        if rule.check_denied:
            yield from rule.check_denied(denied)


def check_node(facts: Strings, config: Config) -> Iterator[Assessment]:
    for rule in RULES:
        if rule.check_node:
            yield from rule.check_node(facts, config)


def check_routing(routing: Routing, config: Config) -> Iterator[tuple[Owner, Assessment]]:
    for rule in RULES:
        if rule.check_routing:
            yield from rule.check_routing(routing, config)
