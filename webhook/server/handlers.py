"""Which handler answers a request, and the handlers that combine several features. None writes to the cluster."""

from collections.abc import Callable

from webhook import names
from webhook.core.rehearsal.stand_in import is_rehearsal, rehearsed_without
from webhook.core.review import NO_CHANGE, STEPPED_BACK_AUDIT, Answer, ClusterReader, step_back_warning
from webhook.core.rules.namespace import NamespaceView
from webhook.core.rules.owner_conflicts import operator_of
from webhook.core.rules.parts import NOTHING, Part, lacks_env
from webhook.core.rules.pod import admit_pod, needs_facts
from webhook.core.rules.reapply import repair_reapplied
from webhook.core.rules.scope import (
    is_mirror,
    misplaced_settings,
    replaced_annotations,
    requires_topology,
    skips_owner,
    skips_topology,
)
from webhook.kube.objects import Object, annotations_of
from webhook.kube.types import Pod
from webhook.kube.workloads import WORKLOAD_KINDS, is_built_in_workload, pod_templates
from webhook.probes import admission as probes
from webhook.probes.rules.two_handlers import patch_command
from webhook.probes.rules.verdict import judge_probes
from webhook.server.cost import check_cost
from webhook.topology import admission as topology
from webhook.topology.rules.label_uses import selector_warnings, withheld_label_warnings

TOO_LARGE = "the pod's annotations are too close to 256 KiB, so podwright left out some of its changes"

Handler = Callable[[Object, NamespaceView, ClusterReader], Answer]


def _new_pod(request: Object, view: NamespaceView, cluster: ClusterReader) -> Answer:
    pod: Pod = request["object"]
    if is_mirror(pod) or skips_owner(pod, view.config):
        return NO_CHANGE
    check_cost(pod)
    node, namespace = pod["spec"].get("nodeName"), request["namespace"]
    facts, owner = cluster.node_facts(node) if node else None, cluster.owner_of(pod, namespace)
    without = rehearsed_without(request)
    admission = admit_pod(pod, view, facts, owner, without)
    skipped = skips_topology(pod, view.namespace) or Part.TOPOLOGY in without
    if node and not skipped and (denial := topology.why_pod_must_wait(view, node, facts, admission.topology)):
        return Answer(denial=denial)
    if admission.patch.operations and not is_rehearsal(request):
        without = _left_off_pod(request, _dispensable_parts(pod, admission.patch.result, view), view, cluster)
        if without:
            admission = admit_pod(pod, view, facts, owner, without)
    audit = probes.account_for_pod(request, admission.probes)
    if without & ~Part.PROBES:
        audit |= STEPPED_BACK_AUDIT
    if not skipped and Part.TOPOLOGY not in without:
        audit |= topology.account_for_pod(request, view.config, facts, admission.topology)
    warnings = [TOO_LARGE] if admission.probes.too_large or admission.topology.too_large else []
    if without and not is_rehearsal(request):
        warnings.append(step_back_warning(without, pod, view))
    warnings += replaced_annotations(pod, view.namespace, view.config)
    warnings += probes.pod_warnings(request, view, admission.probes)
    return Answer(admission.patch.operations, warnings, audit)


def _left_off_pod(request: Object, parts: Part, view: NamespaceView, cluster: ClusterReader) -> Part:
    pod, namespace, is_dry_run = request["object"], request["namespace"], bool(request.get("dryRun"))
    if operator_of(pod) and not is_dry_run and lacks_env(pod, view.config):  # so it is our first turn with this pod
        cluster.pause_if_repeated(pod, namespace)
    if view.owner_conflicts.about(view.namespace, pod):
        return parts
    return cluster.parts_to_leave_out(pod, namespace, parts, is_dry_run=is_dry_run)


def _dispensable_parts(pod: Pod, changed: Pod, view: NamespaceView) -> Part:
    parts = Part.PROBES if names.PROBE_RECORD in annotations_of(changed) else NOTHING
    if skips_topology(pod, view.namespace):
        return parts
    if requires_topology(view.namespace):
        return parts | Part.STEERING
    return parts if needs_facts(pod, view) else parts | Part.TOPOLOGY


def _reapplied_pod(request: Object, _view: NamespaceView, _cluster: ClusterReader) -> Answer:
    check_cost({"metadata": request["oldObject"]["metadata"], "spec": request["object"]["spec"]})
    operations = repair_reapplied(request["object"], request["oldObject"]).operations
    return Answer(operations, audit={"reapplied": "rewrite restored"} if operations else None)


def _workload(request: Object, view: NamespaceView, _cluster: ClusterReader) -> Answer:
    if not is_built_in_workload(request["object"]):  # only those are sent to us, and each has one template
        return NO_CHANGE
    for _, template in pod_templates(request["object"]):
        check_cost(template)
    warnings = selector_warnings(request["object"], view.config) + misplaced_settings(request["object"])
    warnings += withheld_label_warnings(request["object"], view.config)
    command = ""
    for path, template in pod_templates(request["object"]):
        verdicts = judge_probes(template, view)
        warnings += replaced_annotations(template, view.namespace, view.config)
        warnings += probes.warnings_for(template, view, verdicts, is_dry_run=bool(request.get("dryRun")))
        if request.get("oldObject"):
            command = patch_command(request["object"], request["namespace"], path, verdicts)
    return Answer(warnings=warnings, command=command)


# By resource, subresource and operation: the review's kind in the metrics, and its handler.
ROUTES: dict[tuple[str, str, str], tuple[str, Handler]] = {
    **{
        (kind.resource, "", operation): ("workload", _workload)
        for kind in WORKLOAD_KINDS
        if kind.reviewed
        for operation in ("CREATE", "UPDATE")
    },
    ("pods", "binding", "CREATE"): ("binding", topology.review_binding),
    ("bindings", "", "CREATE"): ("binding", topology.review_binding),
    ("pods", "", "CREATE"): ("pod", _new_pod),
    ("pods", "", "UPDATE"): ("pod-update", _reapplied_pod),
}
