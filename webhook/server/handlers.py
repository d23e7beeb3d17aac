"""From a request to an answer. Nothing here sees HTTP, and nothing here writes to the cluster."""

from collections.abc import Callable
from typing import Protocol

from webhook import names
from webhook.config import Config
from webhook.core.rehearsal.field_manager import is_rehearsal, rehearsed_without
from webhook.core.review import NO_CHANGE, Answer
from webhook.core.rules.namespace import NamespaceView
from webhook.core.rules.owner_conflicts import Stage, operator_of
from webhook.core.rules.parts import METADATA, NOTHING, Part, in_words, lacks_env
from webhook.core.rules.pod import admit_pod, apply_plan, needs_facts
from webhook.core.rules.reapply import repair_reapplied
from webhook.core.rules.scope import (
    is_mirror,
    misplaced_settings,
    namespace_skips_topology,
    replaced_annotations,
    requires_topology,
    skips_owner,
    skips_topology,
    why_pod_must_wait,
)
from webhook.kube.objects import Object, Strings, annotations_of, controller_of
from webhook.kube.patch import Patch
from webhook.kube.types import Pod
from webhook.kube.workloads import WORKLOAD_KINDS, pod_templates
from webhook.metrics import FACTS, PROBES, TALLY
from webhook.probes import admission as notes
from webhook.probes.rules.two_handlers import patch_command
from webhook.probes.rules.verdict import judge_probes
from webhook.topology.rules.binding import plan_binding
from webhook.topology.rules.label_uses import withheld_label_warnings
from webhook.topology.rules.ownership import OwnerSpec, manages_labels
from webhook.topology.rules.plan import MetadataChanges
from webhook.topology.rules.selectors import selector_warnings

_STEPPED_BACK = {"stepped-back": "pods were refused with podwright's changes"}


class ClusterReader(Protocol):
    """Each gives None for what cannot be had. A read may start the handler again, so read before you count."""

    def node_facts(self, name: str) -> Strings | None: ...

    def unscheduled_pod(self, namespace: str, name: str, uid: str | None) -> Pod | None: ...

    def owner_of(self, pod: Pod, namespace: str) -> OwnerSpec | None: ...

    def whole_pod(self, namespace: str, name: str) -> Pod | None: ...

    def parts_to_leave_out(self, pod: Pod, namespace: str, parts: Part, *, is_dry_run: bool) -> Part: ...

    def pause_if_repeated(self, pod: Pod, namespace: str) -> None: ...

    def refused_on_binding(self, namespace: str, pod_uid: str, node: str, plan: MetadataChanges) -> Part: ...


Handler = Callable[[Object, NamespaceView, ClusterReader], Answer]


def _binding(request: Object, view: NamespaceView, cluster: ClusterReader) -> Answer:
    binding = request["object"]
    if binding["target"].get("kind") not in ("Node", "", None) or namespace_skips_topology(view.namespace):
        return NO_CHANGE
    if Part.TOPOLOGY in rehearsed_without(request):
        return NO_CHANGE
    # The node first, so that a large pod is never held while another look-up waits.
    facts = cluster.node_facts(binding["target"]["name"])
    pod = cluster.unscheduled_pod(request["namespace"], binding["metadata"]["name"], binding["metadata"].get("uid"))
    if pod and (skips_topology(pod) or skips_owner(pod, view.config)):
        return NO_CHANGE
    owner = cluster.owner_of(pod, request["namespace"]) if pod and manages_labels(pod, view.config) else None
    plan = MetadataChanges() if facts is None else plan_binding(binding, pod, facts, view.config, owner)
    if denial := _denial(view, binding["target"]["name"], facts, plan):
        return Answer(denial=denial)
    without = _left_off_binding(request, pod, view, cluster, plan) if plan else NOTHING
    if Part.ANNOTATIONS in without:
        return Answer(warnings=[_step_back_warning(without, pod, view)], audit=_STEPPED_BACK)
    if Part.LABELS in without:  # the leader tries them on the pod
        plan.labels = {}
    patch = Patch(binding)
    apply_plan(patch, plan)
    return Answer(patch.operations, audit=_account_for_facts(request, view.config, "binding", facts, plan))


def _left_off_binding(
    request: Object, summary: Pod | None, view: NamespaceView, cluster: ClusterReader, plan: MetadataChanges
) -> Part:
    metadata, namespace = request["object"]["metadata"], request["namespace"]
    identity, node = metadata.get("uid") or metadata["name"], request["object"]["target"]["name"]
    is_left_alone = summary and view.owner_conflicts.about(view.namespace, summary) is Stage.PODS_LEFT_ALONE
    refused = METADATA if is_left_alone else cluster.refused_on_binding(namespace, identity, node, plan)
    if Part.ANNOTATIONS not in refused:
        return refused
    pod = cluster.whole_pod(namespace, metadata["name"])
    return NOTHING if pod is None or needs_facts(pod, view) else refused


def _new_pod(request: Object, view: NamespaceView, cluster: ClusterReader) -> Answer:
    pod: Pod = request["object"]
    if is_mirror(pod) or skips_owner(pod, view.config):
        return NO_CHANGE
    node, namespace = pod["spec"].get("nodeName"), request["namespace"]
    facts, owner = cluster.node_facts(node) if node else None, cluster.owner_of(pod, namespace)
    without = rehearsed_without(request)
    admission = admit_pod(pod, view, facts, owner, without)
    skipped = skips_topology(pod, view.namespace) or Part.TOPOLOGY in without
    if node and not skipped and (denial := _denial(view, node, facts, admission.topology)):
        return Answer(denial=denial)
    controlled = bool(controller_of(pod))
    if admission.patch.operations and not is_rehearsal(request):
        without = _left_off_pod(request, _dispensable_parts(admission.patch.result, view), view, cluster)
        if without:
            admission = admit_pod(pod, view, facts, owner, without)
    probes = admission.probes
    verdicts = [verdict for verdict in probes.verdicts if verdict.objections or not probes.too_large]
    audit = notes.probe_audit(verdicts)
    if without & ~Part.PROBES:
        audit |= _STEPPED_BACK
    if not skipped and Part.TOPOLOGY not in without:
        audit["env"] = ",".join([entry["name"] for entry in view.config.env])
        if node:
            audit |= _account_for_facts(request, view.config, "create", facts, admission.topology)
    if not request.get("dryRun"):
        for verdict in verdicts:
            TALLY[PROBES, verdict.reason] += 1
    warnings = replaced_annotations(pod, view.namespace, view.config)
    warnings += notes.warnings_for(pod, view, verdicts, is_dry_run=bool(request.get("dryRun")))
    if not controlled:  # nothing will ask again, so whoever is at kubectl must know, in case it is refused
        warnings += notes.rewrite_notices(verdicts)
    if without and not is_rehearsal(request):
        warnings.insert(0, _step_back_warning(without, pod, view))
    if probes.too_large or admission.topology.too_large:
        warnings.insert(0, notes.TOO_LARGE)
    return Answer(admission.patch.operations, warnings, audit)


def _left_off_pod(request: Object, parts: Part, view: NamespaceView, cluster: ClusterReader) -> Part:
    pod, namespace, is_dry_run = request["object"], request["namespace"], bool(request.get("dryRun"))
    if operator_of(pod) and not is_dry_run and lacks_env(pod, view.config):  # so it is our first turn with this pod
        cluster.pause_if_repeated(pod, namespace)
    if view.owner_conflicts.about(view.namespace, pod):
        return parts
    return cluster.parts_to_leave_out(pod, namespace, parts, is_dry_run=is_dry_run)


def _dispensable_parts(changed: Pod, view: NamespaceView) -> Part:
    parts = Part.PROBES if names.PROBE_RECORD in annotations_of(changed) else NOTHING
    if skips_topology(changed, view.namespace):
        return parts
    if requires_topology(view.namespace):
        return parts | Part.STEERING
    return parts if needs_facts(changed, view) else parts | Part.TOPOLOGY


def _step_back_warning(without: Part, pod: Pod | None, view: NamespaceView) -> str:
    is_replaced = pod and view.owner_conflicts.about(view.namespace, pod)
    cause = "the owner keeps replacing this pod" if is_replaced else "a policy refuses the changed pod"
    return f"{cause}, so podwright left out {in_words(without)}"


def _reapplied_pod(request: Object, _view: NamespaceView, _cluster: ClusterReader) -> Answer:
    operations = repair_reapplied(request["object"], request["oldObject"]).operations
    return Answer(operations, audit={"reapplied": "rewrite restored"} if operations else None)


def _workload(request: Object, view: NamespaceView, _cluster: ClusterReader) -> Answer:
    warnings = selector_warnings(request["object"], view.config) + misplaced_settings(request["object"])
    warnings += withheld_label_warnings(request["object"], view.config)
    command = ""
    for path, template in pod_templates(request["object"]):
        verdicts = judge_probes(template, view)
        warnings += replaced_annotations(template, view.namespace, view.config)
        warnings += notes.warnings_for(template, view, verdicts, is_dry_run=bool(request.get("dryRun")))
        if request.get("oldObject"):
            command = patch_command(request["object"], request["namespace"], path, verdicts)
    return Answer(warnings=warnings, command=command)


def _denial(view: NamespaceView, node: str, facts: Strings | None, plan: MetadataChanges) -> str:
    if not requires_topology(view.namespace):
        return ""
    no_room = plan.too_large and not any(plan.annotations.values())
    return why_pod_must_wait(node, facts, view.config, too_large=no_room)


def _account_for_facts(
    request: Object, config: Config, source: str, facts: Strings | None, plan: MetadataChanges
) -> dict[str, str]:
    """Count each fact, and return the audit annotations."""
    written, missing, counted = [], [], not request.get("dryRun")
    for key in config.facts:
        if key in plan.yielded:
            result = "yielded"
        elif facts and key in facts and (not plan.too_large or plan.annotations.get(key) is not None):
            written.append(f"{key}={facts[key]}")
            result = "written"
        else:
            missing.append(key)
            result = "missing"
        if counted:
            TALLY[FACTS, key, result, source] += 1
    audit = {"facts": ",".join(written)} if written else {}
    if plan.yielded:
        audit["facts-yielded"] = ",".join(sorted(plan.yielded))
    return audit | {"facts-missing": ",".join(missing)} if missing else audit


# By resource, subresource and operation: the review's kind in the metrics, and its handler.
ROUTES: dict[tuple[str, str, str], tuple[str, Handler]] = {
    **{
        (kind.resource, "", operation): ("workload", _workload)
        for kind in WORKLOAD_KINDS
        if kind.reviewed
        for operation in ("CREATE", "UPDATE")
    },
    ("pods", "binding", "CREATE"): ("binding", _binding),
    ("bindings", "", "CREATE"): ("binding", _binding),
    ("pods", "", "CREATE"): ("pod", _new_pod),
    ("pods", "", "UPDATE"): ("pod-update", _reapplied_pod),
}
