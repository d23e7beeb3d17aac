"""The words and figures that the table and the page share."""

from webhook.zones.estimate import Estimate
from webhook.zones.model import Reading, ServiceTraffic


def figures(estimate: Estimate) -> tuple[str, str]:
    """The cross-zone share and the busiest server's load. Each is empty if unknown."""
    return (
        "" if estimate.cross_zone is None else f"{estimate.cross_zone:.0%}",
        "" if estimate.load is None else f"{estimate.load:.1f}x",
    )


def guarded_figures(traffic: ServiceTraffic) -> tuple[str, str]:
    return ("left alone", "") if traffic.left_alone and not traffic.guarded.flows else figures(traffic.guarded)


def verdict(reading: Reading) -> str:
    if helped := sum(1 for each in reading.parents if each.next_steps):
        return f"{helped} Service{'s' if helped > 1 else ''} would gain. Next:"
    if any(each.would_gain for each in reading.parents):
        return "Only Services that have opted out or have per-zone Services would gain."
    if all(each.guarded.cross_zone is None for each in reading.parents):
        return "No Service has an estimate for guarded routing."
    return "There is nothing more to gain from guarded routing."


def next_steps(reading: Reading) -> list[str]:
    return [step.command for step in sorted({step for each in reading.parents for step in each.next_steps})]
