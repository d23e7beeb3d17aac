"""Who refused a pod, and what cures that."""

import re

from webhook import names
from webhook.core.review import DenialCode
from webhook.core.rules.namespace import NamespaceView
from webhook.core.rules.parts import Part
from webhook.core.rules.pod import needs_facts
from webhook.kube.types import Pod
from webhook.reports.problem import NextStep, Problem

# The API server's own words around the name of our webhook or policy, and the code that our denials begin with.
_WEBHOOK = re.compile(
    r'(?P<down>failed calling )?webhook "[-a-z]+\.podwright\.dev"(?: denied the request)?: '
    r"(?:\[(?P<code>[-a-z]+)\] )?(?P<rest>.*)"
)
_POLICY = re.compile(r"ValidatingAdmissionPolicy 'podwright-variables' (?:.*?\$\((?P<variable>\w+)\))?")
_GET_IT_READY = NextStep("get podwright's replicas ready, and reachable by the API server")


def own_refusal(text: str) -> Problem | None:
    """The problem, if the API server's message says that podwright itself keeps the pod out."""
    if match := _POLICY.search(text):
        cause = f"podwright did not inject {match['variable'] or 'a variable'}, which the pod uses"
        return Problem(code="variable-missing", cause=cause, next_step=_GET_IT_READY)
    if not (match := _WEBHOOK.search(text)):
        return None
    if match["down"]:
        cause = f"podwright does not answer, and this namespace fails closed: {match['rest']}"
        return Problem(code="podwright-down", cause=cause, next_step=_GET_IT_READY)
    advice = "label that node" if match["code"] == DenialCode.NODE_UNLABELLED else "mend what the message names"
    cause = f"podwright refuses, because {match['rest']}"
    return Problem(code="topology-required", cause=cause, next_step=NextStep(advice))


def cure(refused: Part, pod: Pod, view: NamespaceView, *, in_binding: bool = False) -> str:
    """For a policy that refuses these parts. Where the facts are needed, `skip` would cause the next outage."""
    allow, opt_outs = [], []
    if Part.PROBES in refused:
        allow.append("grpc probes")
        opt_outs.append(f"{names.PROBES}: keep")
    if Part.STEERING in refused:
        allow.append("a node affinity")
    if Part.TOPOLOGY in refused:
        allow.append(f"podwright's {'Binding' if in_binding else 'env,'} labels and annotations")
        opt_outs.append(f"{names.TOPOLOGY}: skip")
    advice = f"let the policy allow {' and '.join(allow)}"
    if refused != Part.PROBES and needs_facts(pod, view):
        return advice
    return f"{advice}, or annotate the pod template with {' and '.join(opt_outs)}"
