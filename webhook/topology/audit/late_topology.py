"""Finds running containers whose topology variables are absent or out of date."""

from collections.abc import Iterator

from webhook.core.checks.subjects import AuditedPod
from webhook.core.rules.pod import annotation_variables, variables_used
from webhook.kube.objects import annotations_of, long_running_containers, seconds
from webhook.probes.rules.stalls import container_statuses, running_since
from webhook.reports.finding import Assessment, Result, Rule, Severity
from webhook.topology.rules.record import read_record


def _check(audited: AuditedPod) -> Iterator[Assessment]:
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
                yield RULE.assess(Result.WARN, reason, message + harm, fix, name)
        late = [
            variable
            for variable, key in annotation_variables(container).items()
            if record.has_changed(key, seconds(started), annotations_of(pod).get(key, ""))
        ]
        if late:
            message = (
                f"the container started before {', '.join(late)} arrived or changed, so it sees an empty or old value"
            )
            yield RULE.assess(Result.WARN, "started-early", message, "restart the container, or replace the pod", name)


RULE = Rule(
    id="late-topology",
    severity=Severity.MEDIUM,
    summary="A container should have started with its topology in its environment.",
    looks_at=(AuditedPod,),
    check=_check,
)
