"""What hints gain for a guarded Service, and what would gain more: servers in a zone, or knowing its clients."""

from collections import Counter
from typing import NamedTuple

from webhook import names
from webhook.reports.finding import Result
from webhook.reports.problem import NextStep
from webhook.zones.rules.ceilings import ROUNDING, Ceilings
from webhook.zones.rules.clients import Clients
from webhook.zones.rules.service import RoutedService
from webhook.zones.rules.shortage import cure_for_shortage, shares_to_plan_for, short_zones, usual_shares
from webhook.zones.survey import Unmeasured

NAME_CLIENTS = f"name its clients with the annotation {names.CLIENTS}"
_DOCTOR = "podwright doctor"
_CAUSES = {
    Unmeasured.NO_RECORD: "podwright has stored no recent measurements",
    Unmeasured.BYPASSED: "some nodes' traffic bypasses the meter",
    Unmeasured.UNSEEN_NODES: "the meter has not seen all traffic of some nodes",
    Unmeasured.TOO_LITTLE_TRAFFIC: "too little traffic to its address has been measured",
}


class GainVerdict(NamedTuple):
    result: Result
    code: str
    message: str
    fix: NextStep | str = ""


def judge_gain(routed: RoutedService, unmeasured: Unmeasured | None, *, may_offer_meter: bool) -> GainVerdict:
    """Only a warning holds figures that keep changing, since published reports change with them."""
    if unmeasured is Unmeasured.HIDDEN:
        message = "you may not list trafficrecords, so its gain was not checked"
        return GainVerdict(Result.SKIP, "clients-hidden", message, "ask for read access")
    if unmeasured is None:
        return _measured_shortage(routed) or _no_gain(routed) or _enough_for_measured_traffic(routed)
    # podwright's record stands in for hidden pods, unless it may hold measured peaks too.
    if routed.clients.pods or (routed.clients.are_known and unmeasured is Unmeasured.METER_OFF):
        enough = GainVerdict(Result.PASS, "guarded", "every zone has enough servers for its named clients")
        return _named_shortage(routed) or _no_gain(routed) or enough
    if routed.clients.are_hidden:
        message = "you may not list the pods that it names as its clients, so its gain was not checked"
        return GainVerdict(Result.SKIP, "clients-hidden", message, "ask for read access")
    advice = _how_to_know_clients(routed, unmeasured, may_offer_meter)
    return _no_gain(routed, advice) or _unknown_clients(routed, unmeasured, advice)


def _servers(routed: RoutedService) -> Counter[str]:
    """Those that are not ready count too, so a restart raises no warning."""
    return Counter(each.zone for each in routed.servers if not each.terminating)


def _short_zone(routed: RoutedService, shares: Ceilings) -> str | None:
    servers = _servers(routed)
    if servers.total() <= 1:  # one replica is a choice, not a shortage
        return None
    return next(iter(short_zones(servers, shares, routed.limit)), None)


def _named_shortage(routed: RoutedService) -> GainVerdict | None:
    shares = _named_shares(routed.clients)
    if (zone := _short_zone(routed, shares)) is None:
        return None
    return _always_borrows(routed, zone, f"{zone} has {shares[zone]:.0%} of the named clients but", shares)


def _named_shares(clients: Clients) -> Ceilings:
    weights: dict[str, float] = {} if clients.pods else dict(clients.ceilings)  # hidden pods have only a record
    for pod, count in clients.pods.items():
        weights[pod.zone] = weights.get(pod.zone, 0) + count
    return {zone: weight / sum(weights.values()) for zone, weight in weights.items()}


def _measured_shortage(routed: RoutedService) -> GainVerdict | None:
    if (zone := _short_zone(routed, usual_shares(routed.clients))) is None:
        return None
    demand = f"{routed.clients.measured_shares[zone]:.0%} of the measured traffic came from {zone}, which has"
    return _always_borrows(routed, zone, demand, shares_to_plan_for(routed.clients, routed.limit))


def _always_borrows(routed: RoutedService, zone: str, demand: str, planned: Ceilings) -> GainVerdict:
    servers = _servers(routed)
    message = f"{demand} {servers[zone]} of {servers.total()} servers"
    if servers[zone] < routed.limit.fewest_servers:
        message += f", and a zone must use {routed.limit.fewest_servers}"
    message += ", so some of its traffic always goes to other zones"
    return GainVerdict(Result.WARN, "always-borrows", message, cure_for_shortage(servers, planned, routed.limit))


def _no_gain(routed: RoutedService, advice: NextStep | None = None) -> GainVerdict | None:
    if not routed.ready:
        return GainVerdict(Result.SKIP, "no-gain", "it has no ready server, so hints would gain nothing")
    if routed.routes(routed.hints).mean_crossing() < routed.routes({}).mean_crossing() - ROUNDING:
        return None
    message = "hints would gain nothing: it has too few servers, or too low a limit"
    fix = "if its traffic crosses zones, run at least two servers in each zone"
    return GainVerdict(Result.SKIP, "no-gain", message, advice.after(f"{fix}, and ") if advice else fix)


def _enough_for_measured_traffic(routed: RoutedService) -> GainVerdict:
    message = "every zone has enough servers for its measured traffic"
    if any(each.zone != zone for each in routed.ready for zone in routed.hints.get(each.address, ())):
        message += " on average, but some borrow in case they send more"
    return GainVerdict(Result.PASS, "guarded", message)


def _unknown_clients(routed: RoutedService, unmeasured: Unmeasured, advice: NextStep | None) -> GainVerdict:
    if unmeasured is Unmeasured.METER_OFF:
        cause = "its traffic may enter in any zone" if routed.settings.is_external else "its clients are unknown"
    else:
        cause = f"{_CAUSES[unmeasured]}. Its clients are {'partly ' if routed.clients.are_known else ''}unknown"
    who = "a zone with such nodes" if routed.clients.are_known else "each zone"
    message = f"{cause}, so {who} uses enough servers to keep the limit of {routed.limit.max_load:g} by itself"
    fix = advice.after("to keep more traffic in its zone, ") if advice else ""
    return GainVerdict(Result.PASS, "guarded", message, fix)


def _how_to_know_clients(routed: RoutedService, unmeasured: Unmeasured, may_offer_meter: bool) -> NextStep | None:
    if unmeasured in (Unmeasured.NO_RECORD, Unmeasured.UNSEEN_NODES):
        return NextStep(f"mend what {_DOCTOR} says of the meter", _DOCTOR)
    ways = []
    if unmeasured is Unmeasured.METER_OFF and may_offer_meter:
        ways.append("measure its traffic with the chart value meter.enabled=true")
    if unmeasured is Unmeasured.TOO_LITTLE_TRAFFIC:
        ways.append("wait for more traffic")
    if not (routed.settings.is_external or routed.clients.problem):
        ways.append(NAME_CLIENTS)
    return NextStep(", or ".join(ways)) if ways else None
