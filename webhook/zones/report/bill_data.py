"""The bill as JSON."""

from pydantic.alias_generators import to_camel

from webhook.kube.objects import Object
from webhook.zones.report.amounts import cost
from webhook.zones.report.bill import Bill
from webhook.zones.report.measurement import PerDay, crossing
from webhook.zones.report.model import ServiceTraffic


def bill_data(bill: Bill) -> Object | None:
    if not bill.reading.cluster_zones.survey.metering.is_on:
        return None
    return {
        "price": bill.price,
        "measuredServices": len(bill.services),
        "shortestSeconds": min(bill.seconds, default=None),
        "longestSeconds": max(bill.seconds, default=None),
        **(_per_day_data(bill.total, bill.price) if bill.services else {"bytesPerDay": None, "costPerDay": None}),
        "isComplete": bill.is_complete,
        "notSeen": [each._asdict() for each in bill.unseen],
    }


def measured_data(traffic: ServiceTraffic, price: float | None) -> Object | None:
    if not (measurement := traffic.measurement):
        return None
    return {
        "seconds": measurement.seconds,
        "bytes": measurement.bytes(),
        "crossZoneBytes": round(crossing(measurement.sizes())),
        "unknownZoneBytes": measurement.unknown_zone_bytes,
        "connections": measurement.connections(),
        "flows": [each.model_dump(mode="json") for each in measurement.flows],
        "wasGuarded": measurement.was_guarded,
        **_per_day_data(traffic.per_day, price),
    }


def _per_day_data(per_day: PerDay, price: float | None) -> Object:
    sizes = {to_camel(name): size for name, size in per_day._asdict().items()}
    costs = None if price is None else {name: cost(size, price) for name, size in sizes.items()}
    return {"bytesPerDay": sizes, "costPerDay": costs}
