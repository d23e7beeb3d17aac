"""Finds the pods whose owner replaces, or may replace, a pod that differs from what it sent."""

from collections.abc import Iterator
from typing import NamedTuple

from webhook import names
from webhook.core.checks.subjects import AuditedPod
from webhook.core.rules.owner_conflicts import Stage
from webhook.core.rules.scope import is_excluded, is_mirror, skips_owner, skips_topology
from webhook.kube.objects import annotations_of, controller_of, labels_of
from webhook.kube.types import OwnerReference, Pod
from webhook.kube.workloads import is_built_in_workload
from webhook.probes.rules.verdict import judge_probes
from webhook.reports.finding import Assessment, Result, Rule, Severity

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


def _check(audited: AuditedPod) -> Iterator[Assessment]:
    pod = audited.pod
    if not audited.now:  # a template, which would look like a bare pod
        return
    if stage := audited.view.owner_conflicts.about(audited.view.namespace, pod):
        what = "specs" if stage is Stage.SPECS_LEFT_ALONE else "specs, labels and annotations"
        message = f"its operator kept replacing its pods, so podwright leaves their {what} alone"
        fix = (
            f"have the operator ignore podwright's changes, or add {_kind_of(controller_of(pod))} to config.skipOwners"
        )
        yield RULE.assess(Result.WARN, "left-alone", message, fix)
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
            yield RULE.assess(Result.WARN, tool.reason, message, f"{_OPT_OUT}, or {tool.cure}")
    elif not is_built_in_workload(dict(owner)):
        message = f"the operator of {_kind_of(owner)} may replace this pod a few times, until podwright leaves it alone"
        fix = f"if the operator replaces pods that differ from what it sent, add {_kind_of(owner)} to config.skipOwners"
        yield RULE.assess(Result.WARN, "operator", message, fix)


def _kind_of(owner: OwnerReference) -> str:
    group, _, _ = owner["apiVersion"].rpartition("/")
    return f"{owner['kind']}.{group}".rstrip(".")


def _tools_of(pod: Pod) -> list[_Tool]:
    managers = {entry.get("manager", "").lower() for entry in pod["metadata"].get("managedFields") or ()}
    managers.add(labels_of(pod).get("app.kubernetes.io/managed-by", "").lower())
    keys = {*labels_of(pod), *annotations_of(pod)}
    return [tool for tool in _TOOLS if managers.intersection(tool.managers) or keys.intersection(tool.keys)]


RULE = Rule(
    id="pod-owner",
    severity=Severity.MEDIUM,
    summary="A pod's owner should accept podwright's changes to it.",
    looks_at=(AuditedPod,),
    check=_check,
)
