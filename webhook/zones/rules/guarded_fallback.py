"""Which per-zone Services of a guarded parent must serve all zones, why, and when they may be pinned again."""

from collections.abc import Mapping, Set
from typing import NamedTuple

from webhook import names
from webhook.zones.rules.ceilings import ceiling_of
from webhook.zones.rules.clients import Clients
from webhook.zones.rules.fallback import STEADY_SECONDS, ZoneFitness
from webhook.zones.rules.layout import NO_ZONE, Counts, Layout, Limit, Routes, without_hints


class Situation(NamedTuple):
    """What is true now of one parent Service."""

    zones: Set[str]  # that have a Service, or should have
    in_fallback: Set[str]
    servers: Counts  # the ready ones, by their zone label
    clients: Clients | None  # None while they are being counted
    limit: Limit
    is_external: bool = False


class GuardPlan(NamedTuple):
    verdicts: Mapping[str, ZoneFitness] = {}
    causes: Mapping[str, str] = {}  # a zone that is held keeps the cause of its fallback
    fit_since: Mapping[str, float] = {}  # of the zones in fallback that have enough servers again
    look_again_after: float | None = None


def plan_guard(situation: Situation, before: GuardPlan, now: float) -> GuardPlan:
    """Zones that fit only if all of them are pinned wait for each other, and are then pinned together."""
    unfit = unfit_zones(situation)
    recovering = situation.in_fallback - unfit.keys()
    fit_since = {} if situation.clients is None else {zone: before.fit_since.get(zone, now) for zone in recovering}
    waits = {zone: since + STEADY_SECONDS - now for zone, since in fit_since.items() if now < since + STEADY_SECONDS}
    held = recovering if situation.clients is None else waits.keys()
    # Until it is pinned, a zone that is held still sends its clients to the others.
    falling_back = unfit_zones(situation, held) | unfit
    verdicts, causes = {}, {}
    for zone in situation.zones:
        if zone in held or (zone in recovering and zone in falling_back):
            verdicts[zone], causes[zone] = ZoneFitness.HELD, before.causes.get(zone, "")
        elif zone in falling_back:
            verdicts[zone], causes[zone] = ZoneFitness.UNFIT, falling_back[zone]
        else:
            verdicts[zone] = ZoneFitness.RECOVERED if zone in recovering else ZoneFitness.FIT
    return GuardPlan(verdicts, causes, fit_since, min(waits.values(), default=None))


def unfit_zones(situation: Situation, held: Set[str] = frozenset()) -> dict[str, str]:
    """The fewest zones that must fall back besides `held`, each with its cause.

    A fallback only ever adds to the load in the zones that stay pinned, so no zone is taken out needlessly.
    """
    causes = {zone: cause for zone in situation.zones - held if (cause := _lacks_servers(situation, zone))}
    while overloaded := _overloaded(situation, situation.zones - held - causes.keys()):
        causes |= overloaded
    return causes


def layout_of(servers: Counts, pinned: Set[str]) -> Layout:
    """A pinned Service does what a hint for the server's own zone does."""
    return {**without_hints(servers), **{zone: ((zone,),) * servers[zone] for zone in pinned}}


def _lacks_servers(situation: Situation, zone: str) -> str:
    count, label = situation.servers.get(zone, 0), _with_label(situation)
    if not count:
        return f"{zone} has no ready endpoint{label}"
    if count < situation.limit.fewest_servers:
        return f"{zone} has only one ready endpoint{label}, and its clients need a second to turn to"
    return ""


def _overloaded(situation: Situation, pinned: Set[str]) -> dict[str, str]:
    if situation.clients is None:
        return {}
    loads = Routes(layout_of(situation.servers, pinned), situation.clients.ceilings).loads()
    return {
        zone: _describe_overload(situation, situation.clients, zone, loads[zone, (zone,)], pinned)
        for zone in pinned
        if not _limit(situation, zone).allows(loads[zone, (zone,)])
    }


def _limit(situation: Situation, zone: str) -> Limit:
    """A fallback ends only well below the load at which it starts, so a share near the threshold does not flap."""
    return situation.limit.with_room() if zone in situation.in_fallback else situation.limit


def _describe_overload(situation: Situation, clients: Clients, zone: str, load: float, pinned: Set[str]) -> str:
    servers, limit = situation.servers, situation.limit
    endpoints = f"{servers[zone]} of {sum(servers.values())} ready endpoints{_with_label(situation)}"
    if clients.are_known:
        cause = f"{zone} has {ceiling_of(clients.ceilings, zone):.0%} of the clients and {endpoints}"
        if others := sorted(each or "no zone" for each in clients.ceilings if each not in pinned):
            cause += f", which also serve clients from {', '.join(others)}"
    else:
        why = "it takes traffic from outside the cluster" if situation.is_external else clients.problem
        why = why or f"name them with {names.CLIENTS}"
        cause = f"The clients are unknown ({why}), so all may be in {zone}, which has {endpoints}"
    side = "too close to" if limit.allows(load) else "over"
    return f"{cause}. Each would get {load:.2f} times an even share, {side} the limit of {limit.max_load:g}"


def _with_label(situation: Situation) -> str:
    unlabelled = situation.servers.get(NO_ZONE)
    return f" (ready pods without the zone label: {unlabelled})" if unlabelled else ""
