"""Finds what relies on podwright's env, labels or rewrites, and so would notice an uninstall."""

import re
from collections.abc import Iterator

import orjson

from webhook import names
from webhook.config import Config
from webhook.core.checks.subjects import AuditedObject, AuditedPod
from webhook.core.rules.pod import variables_used
from webhook.kube.objects import AnyObject, containers_of, dig, labels_of
from webhook.kube.types import Container
from webhook.probes.rules.record import rewritten_probes
from webhook.probes.rules.stalls import is_stalled
from webhook.reports.finding import Assessment, Result, Severity, rule
from webhook.zones.audit.services import NamespaceServices
from webhook.zones.rules.managed_services import is_managed, is_pinned

_POD_FIELD = re.compile(r"metadata\.(labels|annotations)\['([^']*)'\]")
_BEFORE_UNINSTALL = "before an uninstall, "


@rule("depends-on-podwright", Severity.LOW, AuditedPod, AuditedObject, NamespaceServices)
def depends_on_podwright(subject: AuditedPod | AuditedObject | NamespaceServices) -> Iterator[Assessment]:
    """What would change or break if podwright were uninstalled."""
    if isinstance(subject, NamespaceServices):
        return _of_per_zone_services(subject)
    return _of_pod(subject) if isinstance(subject, AuditedPod) else _of_service(subject.obj, subject.config)


def _of_pod(audited: AuditedPod) -> Iterator[Assessment]:
    pod, config = audited.pod, audited.view.config
    for found in rewritten_probes(pod):
        if audited.now and is_stalled(pod, found, audited.now):
            continue  # it must not become permanent, and stalled-probe says what to do
        message = "podwright makes this probe native; its manifest still has the exec probe"
        where = found.container["name"], found.kind, found.path
        yield depends_on_podwright.assess(Result.WARN, "admission-rewrite", message, audited.migrate_advice, *where)
    fix = _BEFORE_UNINSTALL + "get the value another way"
    for path, container in containers_of(pod):
        if used := _references(container, config):
            name = container.get("name") or ""
            yield depends_on_podwright.assess(
                Result.WARN, "env-reference", f"it reads {', '.join(used)}", fix, name, path=path
            )
    if used := _facts_read(pod["spec"].get("volumes"), config):
        message = f"a volume reads {', '.join(used)}"
        yield depends_on_podwright.assess(Result.WARN, "volume-reference", message, fix, path=("spec", "volumes"))


def _references(container: Container, config: Config) -> list[str]:
    own = [entry for entry in container.get("env") or () if entry not in config.env]
    return variables_used(container, config) + _facts_read(own, config)


def _facts_read(value: object, config: Config) -> list[str]:
    read = _POD_FIELD.findall(orjson.dumps(value).decode())
    return sorted(config.facts.keys() & {key for part, key in read if part == "annotations" or config.topology.labels})


def _of_service(obj: AnyObject, config: Config) -> Iterator[Assessment]:
    selector = dig(obj, "spec", "selector")
    if (
        obj["kind"] == "Service"
        and dig(obj, "metadata", "labels", names.MANAGED_BY) != names.INSTALL_NAME
        and isinstance(selector, dict)
        and (keys := sorted(config.label_keys & selector.keys()))
    ):
        message = f"it selects pods by {', '.join(keys)}"
        fix = _BEFORE_UNINSTALL + "move its clients to another Service"
        yield depends_on_podwright.assess(Result.WARN, "service-selector", message, fix, path=("spec", "selector"))


def _of_per_zone_services(namespace: NamespaceServices) -> Iterator[Assessment]:
    """One that serves all zones now counts too, as long as podwright may pin it again."""
    for owner, service in namespace.services.items():
        if is_managed(service) and (is_pinned(service) or namespace.in_scope is not False):
            message = f"it is a per-zone Service of {labels_of(service)[names.ZONE_OF]}, and needs the zone label"
            fix = f"label the namespace {names.ENABLED}=false, and change {names.PER_ZONE} to fallback if it is strict"
            yield depends_on_podwright.assess(
                Result.WARN, "service-selector", message, _BEFORE_UNINSTALL + fix, about=owner
            )
