"""Finds controllers whose pods admission refuses, and says whether podwright's changes are the cause."""

import re
from collections.abc import Iterator

from webhook.core.checks.subjects import DeniedController
from webhook.core.rehearsal.causes import cure, own_refusal
from webhook.core.rules.namespace import NamespaceView
from webhook.core.rules.parts import NOTHING, Part, lacks_env
from webhook.core.rules.scope import requires_topology, skips_topology
from webhook.kube.objects import seconds
from webhook.kube.types import Pod
from webhook.probes.rules.verdict import judge_probes
from webhook.reports.finding import Assessment, Result, Rule, Severity
from webhook.topology.rules.steering import steer

_ABOUT_PROBES = re.compile(r"probe|grpc", re.IGNORECASE)
_ABOUT_ENV = re.compile(r"\benv(?:s|ironment)?\b|fieldRef|valueFrom|podwright\.dev/", re.IGNORECASE)


def _check(denied: DeniedController) -> Iterator[Assessment]:
    denial, view, pod = denied.denial, denied.view, denied.newest_pod
    created = seconds(pod["metadata"]["creationTimestamp"]) if pod else 0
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
                yield RULE.assess(Result.FAIL, "stepped-back", message, fix)


def _still_refused(template: Pod, quote: str, view: NamespaceView) -> Iterator[Assessment]:
    parts, message = _missing_parts(template, view), f"its pods are refused: {quote}"
    our_names = [*view.config.facts, *(entry["name"] for entry in view.config.env)]
    if own := own_refusal(quote):
        yield RULE.assess(Result.FAIL, own.code, f"its pods are not created: {own.cause}", own.next_step)
    elif Part.PROBES in parts and _ABOUT_PROBES.search(quote):
        yield RULE.assess(Result.FAIL, "pods-refused", message, cure(Part.PROBES, template, view))
    elif Part.TOPOLOGY in parts and (_ABOUT_ENV.search(quote) or any(name in quote for name in our_names)):
        yield RULE.assess(Result.FAIL, "pods-refused", message, cure(Part.TOPOLOGY, template, view))
    elif parts:
        fix = f"podwright doctor -n {view.namespace['metadata']['name']} shows whether podwright is the cause"
        yield RULE.assess(Result.WARN, "cause-unknown", message, fix)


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


RULE = Rule(
    id="refused-pods",
    severity=Severity.HIGH,
    summary="Admission should accept a pod with podwright's changes.",
    looks_at=(DeniedController,),
    check=_check,
)
