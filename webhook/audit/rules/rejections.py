"""Rules on who else objects to podwright's changes: an admission policy that refuses a pod, or the pod's owner."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from webhook import names
from webhook.core.checks.events import Denial, StepBack
from webhook.core.checks.subjects import AuditedPod
from webhook.core.rehearsal.causes import cure, own_refusal
from webhook.core.rules.namespace import NamespaceView
from webhook.core.rules.owner_conflicts import StepBackStage
from webhook.core.rules.parts import NOTHING, Part, lacks_env
from webhook.core.rules.scope import is_excluded, is_mirror, requires_topology, skips_owner, skips_topology
from webhook.kube.objects import Object, annotations_of, controller_of, created_at, dig, labels_of
from webhook.kube.types import OwnerReference, Pod
from webhook.kube.workloads import has_finished, is_built_in_workload, replicas_of
from webhook.probes.rules.verdict import judge_probes
from webhook.reports.finding import Assessment, Result, Severity, rule
from webhook.reports.problem import NextStep
from webhook.topology.rules.steering import steer

_ABOUT_PROBES = re.compile(r"probe|grpc", re.IGNORECASE)
_ABOUT_ENV = re.compile(r"\benv(?:s|ironment)?\b|fieldRef|valueFrom|podwright\.dev/", re.IGNORECASE)


@dataclass(slots=True)
class DeniedController:
    """A controller in scope, some of whose pods admission has refused."""

    denial: Denial | None
    step_backs: list[StepBack]
    view: NamespaceView
    template: Pod | None = None  # known for the built-in kinds, as is `wanted`
    wanted: int = 0  # how many live pods it needs at least
    pods: int = 0
    newest_pod: Pod | None = None

    def add_controller(self, obj: Object, template: Pod | None) -> None:
        self.template = template
        if has_finished(obj) or dig(obj, "spec", "suspend"):
            self.wanted = 0
        elif obj["kind"] == "DaemonSet":  # it may not have written its status while its pods are refused
            self.wanted = dig(obj, "status", "desiredNumberScheduled") or 1
        else:
            self.wanted = replicas_of(obj)

    def add_pod(self, pod: Pod) -> None:
        self.pods += 1
        known = [self.newest_pod] if self.newest_pod else []
        self.newest_pod = max([*known, pod], key=lambda each: each["metadata"]["creationTimestamp"])


@rule("refused-pods", Severity.HIGH, DeniedController)
def refused_pods(denied: DeniedController) -> Iterator[Assessment]:
    """Admission should accept a pod with podwright's changes."""
    denial, view, pod = denied.denial, denied.view, denied.newest_pod
    created = created_at(pod) if pod else 0
    if denial and denied.template and denied.pods < denied.wanted and created < denial.last:
        yield from _still_refused(denied.template, denial.quote, view)
    elif pod:
        missing = _missing_parts(pod, view)
        for step_back in denied.step_backs:
            if left_out := step_back.left_out & missing:
                message = step_back.message
                if denial and denial.quote not in message:  # podwright's dry runs may never have met the refusal
                    message += f" The controller was told: {denial.quote}"
                fix = f"{cure(left_out, pod, view)}; then restart the workload"
                yield refused_pods.assess(Result.FAIL, "stepped-back", message, fix)


def _still_refused(template: Pod, quote: str, view: NamespaceView) -> Iterator[Assessment]:
    parts, message = _missing_parts(template, view), f"its pods are refused: {quote}"
    our_names = [*view.config.facts, *(entry["name"] for entry in view.config.env)]
    if own := own_refusal(quote):
        yield refused_pods.assess(Result.FAIL, own.code, f"its pods are not created: {own.cause}", own.next_step)
    elif Part.PROBES in parts and _ABOUT_PROBES.search(quote):
        yield refused_pods.assess(Result.FAIL, "pods-refused", message, cure(Part.PROBES, template, view))
    elif Part.TOPOLOGY in parts and (_ABOUT_ENV.search(quote) or any(name in quote for name in our_names)):
        yield refused_pods.assess(Result.FAIL, "pods-refused", message, cure(Part.TOPOLOGY, template, view))
    elif parts:
        command = f"podwright doctor -n {view.namespace['metadata']['name']}"
        fix = NextStep(f"{command} shows whether podwright is the cause", command)
        yield refused_pods.assess(Result.WARN, "cause-unknown", message, fix)


def _missing_parts(pod: Pod, view: NamespaceView) -> Part:
    """What podwright would still add to the pod."""
    parts = Part.PROBES if any(not verdict.objections for verdict in judge_probes(pod, view)) else NOTHING
    if skips_topology(pod, view.namespace):
        return parts
    if lacks_env(pod, view.config):
        parts |= Part.TOPOLOGY
    unbound: Pod = {**pod, "spec": {**pod["spec"], "nodeName": ""}}
    if requires_topology(view.namespace) and steer(unbound, view.config, view.deprecated_labels):
        parts |= Part.STEERING
    return parts


_OPT_OUT = f"annotate the pod with {names.TOPOLOGY}: skip and {names.PROBES}: keep"


class _Tool(NamedTuple):
    name: str
    reason: str
    managers: tuple[str, ...]  # in lower case: field managers, or values of the managed-by label
    keys: tuple[str, ...]  # its labels and annotations
    cure: str


_TOOLS = (
    _Tool("Terraform", "terraform", ("terraform", "hashicorp"), (), "list env and probes under ignore_changes"),
    _Tool(
        "Argo CD",
        "argo-cd",
        ("argocd", "argocd-controller", "argocd-application-controller"),
        ("argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance"),
        "list env and probes under ignoreDifferences",
    ),
    _Tool(
        "Flux",
        "flux",
        ("kustomize-controller", "helm-controller"),
        ("kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name"),
        "run it from a Deployment",
    ),
)


@rule("pod-owner", Severity.MEDIUM, AuditedPod)
def pod_owner(audited: AuditedPod) -> Iterator[Assessment]:
    """A pod's owner should accept podwright's changes to it."""
    pod = audited.pod
    if not audited.now:  # a template, which would look like a bare pod
        return
    if stage := audited.view.owner_conflicts.about(audited.view.namespace, pod):
        what = "specs" if stage is StepBackStage.SPECS_LEFT_ALONE else "specs, labels and annotations"
        message = f"its operator kept replacing its pods, so podwright leaves their {what} alone"
        fix = (
            f"have the operator ignore podwright's changes, or add {_kind_of(controller_of(pod))} to config.skipOwners"
        )
        yield pod_owner.assess(Result.WARN, "left-alone", message, fix)
    if not audited.before_opt_in or is_mirror(pod) or skips_owner(pod, audited.view.config):
        return
    if is_excluded(audited.view.namespace, audited.view.config):
        return
    if skips_topology(pod, audited.view.namespace) and all(
        verdict.objections for verdict in judge_probes(pod, audited.view)
    ):
        return
    if not (owner := controller_of(pod)):
        for tool in _tools_of(pod):
            message = f"{tool.name} manages this bare pod, and may replace it once podwright changes its env or probes"
            yield pod_owner.assess(Result.WARN, tool.reason, message, f"{_OPT_OUT}, or {tool.cure}")
    elif not is_built_in_workload(dict(owner)):
        message = f"the operator of {_kind_of(owner)} may replace this pod a few times, until podwright leaves it alone"
        fix = f"if the operator replaces pods that differ from what it sent, add {_kind_of(owner)} to config.skipOwners"
        yield pod_owner.assess(Result.WARN, "operator", message, fix)


def _kind_of(owner: OwnerReference) -> str:
    group, _, _ = owner["apiVersion"].rpartition("/")
    return f"{owner['kind']}.{group}".rstrip(".")


def _tools_of(pod: Pod) -> list[_Tool]:
    managers = {entry.get("manager", "").lower() for entry in pod["metadata"].get("managedFields") or ()}
    managers.add(labels_of(pod).get("app.kubernetes.io/managed-by", "").lower())
    keys = {*labels_of(pod), *annotations_of(pod)}
    return [tool for tool in _TOOLS if managers.intersection(tool.managers) or keys.intersection(tool.keys)]
