"""Whether a zone has a Service, whether that serves only its zone, and when a fallback deserves a warning."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

STEADY_SECONDS = 10  # that a zone must have had a ready endpoint before its fallback ends
ASK_AGAIN_AFTER = 30
WARN_AFTER = 1  # in a scale-down to zero, the other zones' pods go a moment later


class Want(Enum):
    NO_SERVICE = auto()
    PINNED = auto()
    ALL_ZONES = auto()


class ZoneFitness(Enum):
    """What `guarded_fallback.py` says of one zone of a guarded parent."""

    FIT = auto()
    UNFIT = auto()  # it has too few servers
    HELD = auto()  # it has enough again, but its fallback may not end yet
    RECOVERED = auto()
    UNKNOWN = auto()

    @property
    def pins(self) -> bool:
        return self in (ZoneFitness.FIT, ZoneFitness.RECOVERED)


class Zone(NamedTuple):
    """What is true now of one zone of one parent Service."""

    strict: bool = False
    in_use: bool = True  # it has a node
    pinned: bool | None = None  # None if it has no Service
    starved: bool = False  # its Service has slices, and none with a ready endpoint
    ready_here: bool = False  # the parent has a ready endpoint in this zone
    ready_anywhere: bool = False
    verdict: ZoneFitness | None = None  # None unless the parent is guarded


@dataclass(frozen=True, slots=True)
class Timers:
    """A new leader starts them again, which only delays a warning, the end of a fallback, or a removal."""

    ready_since: float | None = None
    unused_since: float | None = None
    warn_at: float | None = None
    warned: bool = False


class ZoneDecision(NamedTuple):
    want: Want
    timers: Timers
    warn: bool = False
    look_again_after: float | None = None


def plan_zone(
    zone: Zone, timers: Timers, now: float, remove_after: int, has_ready_pods: Callable[[], bool]
) -> ZoneDecision:
    """`has_ready_pods` asks the API server for pods with the zone's label, so it is called only before pinning."""
    unused_since = None if zone.in_use else _first(timers.unused_since, now)
    if unused_since is not None and (zone.pinned is None or now >= unused_since + remove_after):
        return ZoneDecision(Want.NO_SERVICE, Timers(unused_since=unused_since))
    ready_since = _first(timers.ready_since, now) if zone.ready_here and not zone.pinned else None
    want, ask_at = _choose(zone, ready_since, now, has_ready_pods)
    warn_at = _when_to_warn(zone, timers.warn_at, now) if want is Want.ALL_ZONES else None
    warning_is_due = warn_at is not None and now >= warn_at
    due = [ask_at, None if unused_since is None else unused_since + remove_after]
    if not warning_is_due and not zone.pinned:  # one that is pinned is looked at again once it is written
        due.append(warn_at)
    pause = min((moment - now for moment in due if moment is not None), default=None)
    timers_now = Timers(ready_since, unused_since, warn_at, warned=warning_is_due)
    return ZoneDecision(want, timers_now, warning_is_due and not timers.warned, pause)


def _choose(
    zone: Zone, ready_since: float | None, now: float, has_ready_pods: Callable[[], bool]
) -> tuple[Want, float | None]:
    """Also gives the time at which the answer may change by itself."""
    if zone.strict:
        return Want.PINNED, None
    if zone.verdict in (ZoneFitness.UNFIT, ZoneFitness.HELD):
        return Want.ALL_ZONES, None
    if zone.pinned:
        return Want.ALL_ZONES if zone.starved else Want.PINNED, None
    if zone.verdict and zone.pinned is None:
        return Want.PINNED if zone.verdict.pins else Want.NO_SERVICE, None
    if zone.verdict:  # FIT would be from before the fallback began
        return Want.PINNED if zone.verdict is ZoneFitness.RECOVERED else Want.ALL_ZONES, None
    if zone.pinned is None:  # a new parent has no slices yet, so only its pods can tell
        return Want.PINNED if has_ready_pods() else Want.ALL_ZONES, None
    if ready_since is None:
        return Want.ALL_ZONES, None
    if now < ready_since + STEADY_SECONDS:
        return Want.ALL_ZONES, ready_since + STEADY_SECONDS
    return (Want.PINNED, None) if has_ready_pods() else (Want.ALL_ZONES, now + ASK_AGAIN_AFTER)


def _when_to_warn(zone: Zone, planned: float | None, now: float) -> float | None:
    """Only while other zones really get this zone's traffic."""
    if not zone.ready_anywhere or zone.pinned is None:
        return None
    if zone.pinned:  # its fallback starts now
        return now + WARN_AFTER
    if not zone.ready_here or zone.verdict is ZoneFitness.UNFIT:  # as in a first rollout, when some pods are slower
        return _first(planned, now + STEADY_SECONDS)
    is_close = planned is not None and planned <= now + WARN_AFTER
    return planned if is_close else None


def _first(known: float | None, otherwise: float) -> float:
    return otherwise if known is None else known
