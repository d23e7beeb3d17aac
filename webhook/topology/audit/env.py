"""Rules on the variables through which a container reads its node's facts."""

from collections.abc import Iterator

from webhook import names
from webhook.core.checks.subjects import AuditedPod
from webhook.core.rules.pod import annotation_variables, variables_used
from webhook.core.rules.scope import is_excluded, opt_in_labels, requires_topology, skips_owner, skips_topology
from webhook.kube.objects import annotations_of, containers_of, long_running_containers, seconds
from webhook.probes.rules.stalls import container_statuses, running_since
from webhook.reports.finding import Assessment, Result, Severity, rule
from webhook.topology.rules.record import read_record


@rule("late-topology", Severity.MEDIUM, AuditedPod)
def late_topology(audited: AuditedPod) -> Iterator[Assessment]:
    """A container should have started with its topology in its environment."""
    if audited.facts is None:
        return
    pod = audited.pod
    statuses, record = container_statuses(pod), read_record(pod)
    for _, container in long_running_containers(pod):
        name = container["name"]
        if not (started := running_since(statuses.get(name))):
            continue
        defined = {entry["name"] for entry in container.get("env") or ()}
        if absent := [entry["name"] for entry in audited.view.config.env if entry["name"] not in defined]:
            if audited.view.config.facts.keys() & annotation_variables(container).values():
                message = f"{', '.join(absent)} came into podwright's config after the pod was created"
            else:
                message = f"podwright added no variables when the pod was created, so it has no {', '.join(absent)}"
            used = sorted(set(absent) & set(variables_used(container, audited.view.config)))
            reason, harm = ("used-but-absent", f". Its spec uses {', '.join(used)}") if used else ("env-absent", "")
            if not audited.view.owner_conflicts.about(audited.view.namespace, pod):  # or the next pod would be the same
                fix = "restart the workload, or replace the pod"
                yield late_topology.assess(Result.WARN, reason, message + harm, fix, name)
        late = [
            variable
            for variable, key in annotation_variables(container).items()
            if record.has_changed(key, seconds(started), annotations_of(pod).get(key, ""))
        ]
        if late:
            message = (
                f"the container started before {', '.join(late)} arrived or changed, so it sees an empty or old value"
            )
            yield late_topology.assess(
                Result.WARN, "started-early", message, "restart the container, or replace the pod", name
            )


@rule("unguarded-topology", Severity.MEDIUM, AuditedPod)
def unguarded_topology(audited: AuditedPod) -> Iterator[Assessment]:
    """A spec that uses podwright's variables belongs in a namespace that requires them."""
    namespace, config = audited.view.namespace, audited.view.config
    require = f"{names.TOPOLOGY}=require"
    if is_excluded(namespace, config):
        reason, danger, fix = "excluded", "the namespace is excluded", "take it out of the config's excludeNamespaces"
    elif skips_topology(audited.pod, namespace):
        reason, danger, fix = "skipped", "topology is skipped here", f"remove {names.TOPOLOGY}: skip"
    elif skips_owner(audited.pod, config):
        reason, danger = "skipped", "podwright leaves this controller's pods alone"
        fix = "take the controller's kind out of the config's skipOwners"
    elif audited.before_opt_in:
        reason, danger = "not-required", "the namespace has not opted in, so no pod gets the value"
        fix = f"label the namespace {' '.join(opt_in_labels(namespace, config))} {require}"
    elif requires_topology(namespace):
        return
    else:
        reason, danger = "not-required", "it can be empty, if podwright is down or the node lacks the label"
        fix = f"label the namespace {require}"
    for path, container in containers_of(audited.pod):
        if used := variables_used(container, config):
            message = f"it uses {', '.join(used)}, but {danger}"
            yield unguarded_topology.assess(Result.WARN, reason, message, fix, container.get("name") or "", path=path)
