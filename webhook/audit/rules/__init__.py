"""All of the audit's rules: each feature's own, and those in this folder, which span the features."""

from collections.abc import Iterator
from dataclasses import replace

from webhook.audit.rules.dependents import depends_on_podwright
from webhook.audit.rules.rejections import pod_owner, refused_pods
from webhook.core.checks.subjects import AuditedPod
from webhook.files import audit as files
from webhook.kube.objects import containers_of
from webhook.kube.types import Pod
from webhook.probes import audit as probes
from webhook.reports.finding import Assessment, Rule, Severity
from webhook.topology import audit as topology
from webhook.zones import audit as zones

# It has no check: the code that reads files and clusters reports under it.
unreadable = Rule("unreadable", Severity.HIGH, "What could not be read was not audited.")

_SPANNING_FEATURES = (refused_pods, pod_owner, depends_on_podwright, unreadable)
RULES = (*_SPANNING_FEATURES, *probes.RULES, *topology.RULES, *files.RULES, *zones.RULES)


def check(subject: object) -> Iterator[Assessment]:
    """Runs every rule that looks at this type of object."""
    for rule in RULES:
        if isinstance(subject, rule.looks_at):
            for assessment in rule.check(subject):
                image = _image_of(subject.pod, assessment.container) if isinstance(subject, AuditedPod) else ""
                yield replace(assessment, image=image) if image else assessment


def _image_of(pod: Pod, container: str) -> str:
    named = (each for _, each in containers_of(pod) if container and each.get("name") == container)
    return next((each.get("image") or "" for each in named), "")
