"""The bill: what crosses zones in a day over all the Services that are shown, and what is missing from that."""

from dataclasses import dataclass
from functools import cached_property

from webhook.zones.report.measurement import PerDay
from webhook.zones.report.model import Reading, ServiceTraffic
from webhook.zones.report.unseen import Unseen, find_unseen

LEAST_UNKNOWN = 0.01  # of what crosses. The API server's own Service always has some bytes of an unknown zone.


@dataclass
class Bill:
    reading: Reading

    @property
    def price(self) -> float | None:
        return self.reading.cluster_zones.question.price

    @cached_property
    def services(self) -> list[ServiceTraffic]:
        """Those that were measured."""
        return [each for each in self.reading.parents if each.measurement]

    @cached_property
    def total(self) -> PerDay:
        return PerDay(*map(sum, zip(*(each.per_day for each in self.services), strict=True)))

    @cached_property
    def seconds(self) -> list[float]:
        return [each.measurement.seconds for each in self.services if each.measurement]

    @cached_property
    def unseen(self) -> list[Unseen]:
        return list(find_unseen(self.reading)) if self.reading.cluster_zones.survey.metering.is_on else []

    @property
    def is_complete(self) -> bool:
        return not self.unseen and self.total.unknown_zone <= LEAST_UNKNOWN * self.total.now
