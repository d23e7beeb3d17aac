"""When a per-zone Service serves only its zone, and when it falls back to all of them."""

from collections.abc import Callable
from typing import NamedTuple

STEADY_SECONDS = 10  # that a zone must have had a ready endpoint before its fallback ends
ASK_AGAIN_AFTER = 60


class ZoneState(NamedTuple):
    pinned: bool | None  # None until its Service exists
    ready_for: float | None  # how long the parent has had a ready endpoint there
    starved: bool = False  # its own Service has slices, and none with a ready endpoint


class Decision(NamedTuple):
    pin: bool
    look_again_after: float | None = None


def decide(zone: ZoneState, has_labelled_pods: Callable[[], bool]) -> Decision:
    """Slices give the node's zone, but the Service selects by the pod's label. Asking for that costs a request."""
    if zone.pinned:
        return Decision(not zone.starved)
    if zone.ready_for is None:
        return Decision(False)
    if zone.pinned is None:
        return Decision(has_labelled_pods())
    if zone.ready_for < STEADY_SECONDS:
        return Decision(False, STEADY_SECONDS - zone.ready_for)
    return Decision(True) if has_labelled_pods() else Decision(False, ASK_AGAIN_AFTER)
