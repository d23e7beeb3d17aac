"""What Events say about pods and their controllers. Only they record a refusal, and they last about an hour."""

import re
from collections import defaultdict
from dataclasses import dataclass

from webhook.core.rules.parts import NOTHING, Part, load_parts
from webhook.kube.objects import Object, annotations_of, dig, seconds
from webhook.names import LEFT_OUT, STEPPED_BACK

FAILED_CREATE = "FailedCreate"
LABELS_REFUSED = "LabelsRefused"
METADATA_FIGHT = "MetadataFight"
REASONS = (FAILED_CREATE, LABELS_REFUSED, METADATA_FIGHT, STEPPED_BACK)

# From where the API server names who refused, which leaves out the pod's name.
_DENIAL = re.compile(
    r"""(ValidatingAdmissionPolicy '|admission webhook "[^"]*" denied|is invalid: """
    r"""|failed calling webhook "[^"]*\.podwright\.dev").*""",
    re.DOTALL,
)
_LONGEST_QUOTE = 600


@dataclass(slots=True)
class Denial:
    """Admission refused a controller's pods."""

    first: float
    last: float
    quote: str  # of the last time


@dataclass(slots=True)
class StepBack:
    """podwright left parts of its change out of a controller's pods."""

    left_out: Part
    message: str


class Events:
    """By the UID of the object that they are about."""

    def __init__(self) -> None:
        self.denials: dict[str, Denial] = {}
        self.about_pods: dict[str, dict[str, str]] = defaultdict(dict)  # podwright's own messages, by reason
        self.step_backs: dict[str, list[StepBack]] = defaultdict(list)

    def add(self, event: Object) -> None:
        uid, message = dig(event, "involvedObject", "uid"), event.get("message") or ""
        if not uid:
            return
        if event["reason"] == STEPPED_BACK:
            # An older release's Event does not list the parts, so it may be about any.
            left_out = load_parts(annotations_of(event).get(LEFT_OUT, "")) or ~NOTHING
            self.step_backs[uid].append(StepBack(left_out, message))
        elif event["reason"] != FAILED_CREATE:
            if dig(event, "source", "component") == "podwright":
                self.about_pods[uid][event["reason"]] = message[:_LONGEST_QUOTE]
        elif match := _DENIAL.search(message):
            first = seconds(event.get("firstTimestamp") or event["metadata"]["creationTimestamp"])
            last = seconds(event["lastTimestamp"]) if event.get("lastTimestamp") else first
            denial = self.denials.setdefault(uid, Denial(first, last, ""))
            denial.first = min(denial.first, first)
            if last >= denial.last:
                denial.last, denial.quote = last, match[0].removeprefix("is invalid: ")[:_LONGEST_QUOTE]
