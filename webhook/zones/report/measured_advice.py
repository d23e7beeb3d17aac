"""What the counts say about one Service: whether guarding has helped, and what hints do not move."""

from collections.abc import Iterator

from webhook.zones.report.amounts import duration, gigabytes, percent
from webhook.zones.report.measurement import THROUGH_SERVICE
from webhook.zones.report.model import Note, ServiceTraffic
from webhook.zones.rules.lending import LEAST_GAIN
from webhook.zones.rules.settings import GUARDED

RECONNECT_CURE = "They move only as clients reconnect. Restart the clients, or limit the age of connections."
DIRECT_CURE = "Have them dial the Service's address, use per-zone Services, or turn on their own routing by zone."
IGNORED_CURE = "Check the version and settings of each node's proxy against docs/reference/hint-readers.md."


def waits_for_clients(traffic: ServiceTraffic) -> bool:
    """Whether a saving that is still to come needs clients to reconnect, which they seldom do."""
    measurement = traffic.measurement
    return bool(
        measurement and measurement.seldom_reconnects and not measurement.was_guarded and traffic.per_day.would_save > 0
    )


def effect_of_guarding(traffic: ServiceTraffic) -> str:
    """Empty unless it is guarded and has measured traffic."""
    measurement, now, unrouted = traffic.measurement, traffic.today.cross_zone, traffic.unrouted.cross_zone
    if traffic.routing != GUARDED or not measurement or not measurement.bytes() or now is None or unrouted is None:
        return ""
    if not measurement.was_guarded:
        return "Its counts are from before it was guarded, so they do not show the effect yet."
    shares = f"{percent(now)} of its traffic crosses zones, against {percent(unrouted)} without routing."
    if unrouted - now < LEAST_GAIN:
        return f"Guarding has saved nothing so far: {shares}"
    return f"Guarding saves {gigabytes(traffic.per_day.already_saved)} GB a day: {shares}"


def about_counts(traffic: ServiceTraffic) -> Iterator[Note]:
    """The bill adds up what hints do not move, so those notes need no line below the table."""
    if not (measurement := traffic.measurement):
        return
    per_day = traffic.per_day
    if effect := effect_of_guarding(traffic):
        yield Note(effect, effect)
    if per_day.old_connections:
        yield Note(f"{gigabytes(per_day.old_connections)} GB a day crosses on old connections. {RECONNECT_CURE}")
    if waits_for_clients(traffic):
        opened = f"{measurement.connections(THROUGH_SERVICE)} in {duration(measurement.seconds)}"
        yield Note(f"It has much traffic but few new connections: {opened}. {RECONNECT_CURE}")
    if per_day.direct_dials:
        yield Note(f"{gigabytes(per_day.direct_dials)} GB a day crosses from clients that dial pods. {DIRECT_CURE}")
    if per_day.ignored_hints and measurement.are_hints_ignored:
        yield Note(f"{gigabytes(per_day.ignored_hints)} GB a day crosses because a proxy ignores hints. {IGNORED_CURE}")
