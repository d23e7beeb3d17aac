"""Topology's part of admission: writing a node's facts on a Binding, and holding back a pod that needs them."""

from webhook.config import Config
from webhook.core.rehearsal.stand_in import rehearsed_without
from webhook.core.review import NO_CHANGE, STEPPED_BACK_AUDIT, Answer, ClusterReader, DenialCode, step_back_warning
from webhook.core.rules.namespace import NamespaceView
from webhook.core.rules.owner_conflicts import StepBackStage
from webhook.core.rules.parts import METADATA, NOTHING, Part
from webhook.core.rules.pod import apply_plan, needs_facts
from webhook.core.rules.scope import namespace_skips_topology, requires_topology, skips_owner, skips_topology
from webhook.kube.objects import Object, Strings
from webhook.kube.patch import Patch
from webhook.kube.types import Pod
from webhook.metrics import FACTS, TALLY
from webhook.reports.problem import Problem
from webhook.topology.rules.binding import plan_binding
from webhook.topology.rules.ownership import manages_labels
from webhook.topology.rules.plan import MetadataChanges


def review_binding(request: Object, view: NamespaceView, cluster: ClusterReader) -> Answer:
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
    if denial := why_pod_must_wait(view, binding["target"]["name"], facts, plan):
        return Answer(denial=denial)
    without = _left_off_binding(request, pod, view, cluster, plan) if plan else NOTHING
    if Part.ANNOTATIONS in without:
        return Answer(warnings=[step_back_warning(without, pod, view)], audit=STEPPED_BACK_AUDIT)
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
    is_left_alone = summary and view.owner_conflicts.about(view.namespace, summary) is StepBackStage.PODS_LEFT_ALONE
    refused = METADATA if is_left_alone else cluster.refused_on_binding(namespace, identity, node, plan)
    if Part.ANNOTATIONS not in refused:
        return refused
    pod = cluster.whole_pod(namespace, metadata["name"])
    return NOTHING if pod is None or needs_facts(pod, view) else refused


def why_pod_must_wait(view: NamespaceView, node: str, facts: Strings | None, plan: MetadataChanges) -> Problem | None:
    """None if the pod may go to the node."""
    if not requires_topology(view.namespace):
        return None
    if facts is None:
        return Problem(code=DenialCode.NODE_UNREADABLE, cause=f"the node {node[:253]} could not be read")
    if lacking := view.config.lacking(facts):
        cause = f"the node {node[:253]} lacks the label {', '.join(lacking)}"
        return Problem(code=DenialCode.NODE_UNLABELLED, cause=cause)
    if plan.too_large and not any(plan.annotations.values()):
        return Problem(code=DenialCode.ANNOTATIONS_FULL, cause="the pod's annotations leave no room for its facts")
    return None


def account_for_pod(request: Object, config: Config, facts: Strings | None, plan: MetadataChanges) -> dict[str, str]:
    """The audit annotations of a new pod that gets the env. One that names its node gets the facts too."""
    audit = {"env": ",".join([entry["name"] for entry in config.env])}
    if request["object"]["spec"].get("nodeName"):
        audit |= _account_for_facts(request, config, "create", facts, plan)
    return audit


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
