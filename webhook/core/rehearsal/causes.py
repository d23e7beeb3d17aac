"""Who refused a pod, and what cures that."""

import re
from typing import NamedTuple

from webhook import names
from webhook.core.rules.namespace import NamespaceView
from webhook.core.rules.parts import Part
from webhook.core.rules.pod import needs_facts
from webhook.kube.types import Pod

_OURS = re.compile(r'(?P<down>failed calling )?webhook "[-a-z]+\.podwright\.dev"(?: denied the request)?: (?P<rest>.*)')
_HELD_FOR_VARIABLE = re.compile(r"ValidatingAdmissionPolicy 'podwright-variables' .*?\$\((\w+)\)")
_GET_IT_READY = "get podwright's replicas ready, and reachable by the API server"


class OwnRefusal(NamedTuple):
    """podwright itself keeps the pod out, so no policy is to blame."""

    reason: str
    message: str
    fix: str


def own_refusal(text: str) -> OwnRefusal | None:
    if held := _HELD_FOR_VARIABLE.search(text):
        return OwnRefusal("variable-missing", f"podwright did not inject {held[1]}, which the pod uses", _GET_IT_READY)
    if not (match := _OURS.search(text)):
        return None
    if match["down"]:
        message = f"podwright does not answer, and this namespace fails closed: {match['rest']}"
        return OwnRefusal("podwright-down", message, _GET_IT_READY)
    fix = "label that node" if "lacks the label" in text else "mend what the message names"
    return OwnRefusal("topology-required", f"podwright refuses, because {match['rest']}", fix)


def cure(refused: Part, pod: Pod, view: NamespaceView) -> str:
    """For a policy that refuses these parts. Where the facts are needed, `skip` would cause the next outage."""
    allow, opt_outs = [], []
    if Part.PROBES in refused:
        allow.append("grpc probes")
        opt_outs.append(f"{names.PROBES}: keep")
    if Part.STEERING in refused:
        allow.append("a node affinity")
    if Part.TOPOLOGY in refused:
        allow.append("podwright's env, labels and annotations")
        opt_outs.append(f"{names.TOPOLOGY}: skip")
    advice = f"let the policy allow {' and '.join(allow)}"
    if refused != Part.PROBES and needs_facts(pod, view):
        return advice
    return f"{advice}, or annotate the pod template with {' and '.join(opt_outs)}"
