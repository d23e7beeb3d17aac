"""The bill in words, which the table and the page share."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from webhook.zones.report.advice import some_of
from webhook.zones.report.amounts import duration, gigabytes
from webhook.zones.report.bill import Bill
from webhook.zones.report.measured_advice import DIRECT_CURE, IGNORED_CURE, RECONNECT_CURE, waits_for_clients
from webhook.zones.report.model import ServiceTraffic
from webhook.zones.report.steps import helm_command


class Total(NamedTuple):
    name: str
    size: float  # bytes a day
    basis: str


class Remainder(NamedTuple):
    """Traffic that new hints do not move."""

    name: str
    size: float  # bytes a day
    services: str
    cure: str


def totals(bill: Bill) -> list[Total]:
    total, bound = bill.total, "" if bill.is_complete else ", at least"
    rows = [
        Total(f"now{bound}", total.now, "measured"),
        Total(f"without routing{bound}", total.without_routing, "worked out"),
        Total(f"when guarded{bound}", total.when_guarded, "worked out"),
        Total("still to save" if total.already_saved else "would save", total.would_save, "worked out"),
    ]
    return [*rows, Total("already saved", total.already_saved, "worked out")] if total.already_saved else rows


def measured_time(bill: Bill) -> str:
    return " to ".join(dict.fromkeys(duration(pick(bill.seconds)) for pick in (min, max)))


def remainders(bill: Bill) -> Iterator[Remainder]:
    kinds: list[tuple[str, Callable[[ServiceTraffic], float], str]] = [
        ("Old connections", lambda each: each.per_day.old_connections, RECONNECT_CURE),
        (
            "Connections that seldom close",
            lambda each: each.per_day.would_save if waits_for_clients(each) else 0,
            RECONNECT_CURE,
        ),
        ("Clients that dial pods", lambda each: each.per_day.direct_dials, DIRECT_CURE),
        (
            "A proxy that ignores hints",
            lambda each: each.per_day.ignored_hints if each.measurement and each.measurement.are_hints_ignored else 0,
            IGNORED_CURE,
        ),
    ]
    for name, size_of, cure in kinds:
        if services := sorted(filter(size_of, bill.services), key=size_of, reverse=True):
            names = some_of([bill.reading.name_of(each) for each in services])
            yield Remainder(name, sum(map(size_of, services)), names, cure)


def unknown_zone(bill: Bill) -> str:
    if not (services := [each for each in bill.services if each.per_day.unknown_zone]):
        return ""
    services.sort(key=lambda each: -each.per_day.unknown_zone)
    return (
        f"{gigabytes(bill.total.unknown_zone)} GB a day has an unknown zone at one end, and may cross too: "
        f"{some_of([bill.reading.name_of(each) for each in services])}."
    )


def why_no_price(bill: Bill) -> str:
    """Empty if --price has an effect, or was not given."""
    cluster_zones = bill.reading.cluster_zones
    if bill.price is None or bill.services:
        return ""
    if cluster_zones.survey.metering.is_on:
        return "--price has no effect, because there are no counts to show"
    command = helm_command(cluster_zones.setup, "--set", "meter.enabled=true")
    return f"--price has no effect, because no traffic is measured. To turn the meter on: {command}"
