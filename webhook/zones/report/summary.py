"""The words and figures that the table and the page share."""

from collections import defaultdict

from webhook.zones.report.advice import some_of
from webhook.zones.report.amounts import percent
from webhook.zones.report.estimate import Estimate
from webhook.zones.report.model import Reading, ServiceTraffic, SetupCommand


def figures(estimate: Estimate) -> tuple[str, str]:
    """The cross-zone share and the busiest server's load. Each is empty if unknown."""
    return (
        "" if estimate.cross_zone is None else f"{estimate.cross_zone:.0%}",
        "" if estimate.load is None else f"{estimate.load:.1f}x",
    )


def crossing_cell(estimate: Estimate, reading: Reading) -> str:
    """Among measured shares, an estimate is marked."""
    if estimate.cross_zone is None:
        return "?"
    if estimate.is_of_bytes:
        return percent(estimate.cross_zone)
    return "~" * reading.is_measured + figures(estimate)[0]


def measured_legend(reading: Reading) -> list[str]:
    lines = ["Today's share is measured. Each load is the worst case for new connections."]
    if any(each.today.flows and not each.today.is_of_bytes for each in reading.parents):
        lines.append("~ marks an estimate, where no traffic was counted. For unknown clients it is the worst case.")
    return lines


def scope(reading: Reading) -> str:
    question = reading.cluster_zones.question
    services = f"The Service {question.service}" if question.service else "All Services"
    return f"{services} in {f'the namespace {question.namespace}' if question.namespace else 'the cluster'}."


def why_no_figures(traffic: ServiceTraffic) -> str:
    """The words that stand in for the guarded figures, if any do."""
    if traffic.unread:
        return "no promise"
    return "left alone" if traffic.left_alone and not traffic.guarded.flows else ""


def grouped_notes(reading: Reading) -> list[str]:
    """One line for each cause, after the Services that have it."""
    groups = defaultdict(list)
    for traffic in reading.parents:
        for note in traffic.notes:
            if note.brief:
                groups[note.brief].append(reading.name_of(traffic))
    return [f"{some_of(names)}: {brief}" for brief, names in groups.items()]


def verdict(reading: Reading) -> str:
    services = reading.parents
    if helped := sum(1 for each in services if each.next_steps):
        return f"{helped} Service{'s' if helped > 1 else ''} would gain{_over_max_slices(reading)}. Next:"
    if any(each.would_gain for each in services):
        return "Only Services that have opted out, have per-zone Services or are over zones.maxSlices would gain."
    if all(each.guarded.cross_zone is None for each in services):
        return "No Service has an estimate for guarded routing."
    if any(each.per_day.would_save > 0 for each in services):
        return "The hints are in place. The rest of the saving comes as clients reconnect."
    if any(each.guarded.cross_zone and not each.routed.clients.are_known for each in services):
        return "There is nothing more to gain while the clients are unknown."
    return "There is nothing more to gain from guarded routing."


def _over_max_slices(reading: Reading) -> str:
    most = reading.cluster_zones.setup.config.zones.max_slices
    needed = sum(len(each.routed.slices) for each in reading.parents if each.next_steps or each.routed.is_routed)
    return f", but zones.maxSlices allows only {most} of the {needed} slices that need hints" if needed > most else ""


def next_steps(reading: Reading) -> list[str]:
    services: dict[SetupCommand, list[str]] = defaultdict(list)
    for traffic in reading.parents:
        for step in traffic.next_steps:
            services[step._replace(services=())] += step.services
    return [str(step._replace(services=tuple(sorted(services[step])))) for step in sorted(services)]
