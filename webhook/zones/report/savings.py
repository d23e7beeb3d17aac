"""Putting measured shares in the place of estimates, and finding what guarding would save of the measured bytes."""

from collections.abc import Mapping, Sequence

from webhook.zones.report.estimate import Estimate
from webhook.zones.report.measurement import with_shares
from webhook.zones.report.model import ClusterZones, ServiceTraffic
from webhook.zones.report.steps import is_left_out
from webhook.zones.rules.budget import claim_of, share_out
from webhook.zones.rules.layout import Hint
from webhook.zones.rules.lending import LEAST_GAIN
from webhook.zones.rules.service import own_zones
from webhook.zones.rules.settings import GUARDED, LeftAlone


def use_measured_shares(
    traffic: ServiceTraffic, hints: Mapping[str, Hint] | None, cluster_zones: ClusterZones
) -> Estimate:
    """`hints` are those of guarded routing, if it promises anything.

    Returns what today's routing gives once every client has reconnected. Only a gain over that needs new hints.
    """
    measurement, ready = traffic.measurement, traffic.routed.ready
    if not measurement or not measurement.bytes():
        return traffic.today
    traffic.today = with_shares(traffic.today, measurement.sizes())
    if traffic.routing == "Local" or traffic.routed.left_alone is LeftAlone.EXTERNAL_LOCAL:  # it stays on its node
        traffic.unrouted = traffic.preferring_zone = traffic.today
        return traffic.today
    traffic.unrouted = with_shares(traffic.unrouted, measurement.with_hints({}))
    traffic.preferring_zone = with_shares(traffic.preferring_zone, measurement.with_hints(own_zones(ready)))
    if hints is not None and ready:
        traffic.guarded = with_shares(traffic.guarded, measurement.with_hints(hints))
    if traffic.per_zone:
        return traffic.today
    is_followed = cluster_zones.survey.proxies.follows_hints(traffic.service)
    followed = {each.address: each.hint for each in ready if is_followed}
    return with_shares(traffic.today, measurement.with_hints(followed))


def add_savings(services: Sequence[ServiceTraffic], cluster_zones: ClusterZones) -> None:
    promised = _within_max_slices([each for each in services if _may_save(each, cluster_zones)], cluster_zones)
    for traffic in services:
        if measurement := traffic.measurement:
            total = sum(measurement.sizes().values())
            # Counts from before a change of routing say nothing of what it did.
            is_current = measurement.was_guarded == (traffic.routing == GUARDED)
            has_routing = bool(traffic.per_zone) or (is_current and any(each.hint for each in traffic.routed.ready))
            guarded = traffic.guarded if traffic.title in promised and _differ(traffic) else traffic.today
            traffic.per_day = measurement.per_day(
                {ends: share * total for ends, share in traffic.unrouted.flows.items()},
                {ends: share * total for ends, share in guarded.flows.items()},
                is_routed=has_routing,
            )


def _may_save(traffic: ServiceTraffic, cluster_zones: ClusterZones) -> bool:
    """Whether it is guarded, or will be by following the advice."""
    is_wanted = traffic.would_gain or traffic.routing == GUARDED
    is_barred = traffic.opted_out or traffic.per_zone or is_left_out(traffic, cluster_zones)
    return bool(traffic.guarded.flows and is_wanted and not is_barred)


def _differ(traffic: ServiceTraffic) -> bool:
    """By more than chance moves a measured share."""
    return abs((traffic.today.cross_zone or 0) - (traffic.guarded.cross_zone or 0)) >= LEAST_GAIN


def _within_max_slices(services: Sequence[ServiceTraffic], cluster_zones: ClusterZones) -> set[str]:
    """The titles of those that the leader would choose."""
    most = cluster_zones.setup.config.zones.max_slices
    if sum(len(each.routed.slices) for each in services) > most and any(each.measurement for each in services):
        granted = share_out({(each.namespace, each.name): claim_of(each.routed) for each in services}, most)
        services = [each for each in services if (each.namespace, each.name) in granted]
    return {each.title for each in services}
