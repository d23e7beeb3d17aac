"""The changes that put podwright's hints on an EndpointSlice, and take them off."""

from collections.abc import Sequence

from webhook import names
from webhook.kube.objects import Object, dig
from webhook.kube.patch import Patch
from webhook.kube.types import EndpointSlice
from webhook.zones.rules.ceilings import UNKNOWN, read_record
from webhook.zones.rules.clients import Clients
from webhook.zones.rules.service import RoutedService, is_safe
from webhook.zones.rules.settings import Settings
from webhook.zones.rules.slices import Slice, ZoneOfNode, read_slice


def hint_operations(
    written: EndpointSlice,
    old: EndpointSlice | None,
    others: Sequence[Slice] | None,
    settings: Settings,
    zone_of: ZoneOfNode,
    max_load: float,
    *,
    is_metered: bool = False,
) -> list[Object]:
    """`others` are the Service's other slices as they are stored now, or None if they could not be read.

    The slice gets its hints only if they keep the limit together with those. Otherwise it gets none, which makes
    kube-proxy use all servers until the leader has been through the slices.
    """
    this, before = read_slice(written), read_slice(old) if old else None
    records = [each.record for each in (this, before, *(others or ())) if each and each.is_routed and each.record]
    if not records:
        return []
    patch, wanted = Patch(written), this._replace(servers=tuple(each._replace(hint=()) for each in this.servers))
    if before is None:
        # It starts without hints, since a review of the next slice may not know of this one yet.
        patch.update_metadata("annotations", {names.CLIENTS_RECORD: records[0]})
    elif this.is_routed and others is not None:
        located = [each.located(zone_of) for each in (_with_earlier_hints(this, before), *others)]
        ceilings = read_record(records[0]) if settings.clients or is_metered else UNKNOWN
        service = RoutedService(settings, located, Clients(ceilings), max_load)
        if not service.is_too_large:
            hinted = service.hinted(located[0])
            family = service.with_slice(hinted).families[this.family]
            if all(is_safe(family, each, service.limit) for each in (ceilings, *service.recorded)):
                wanted = hinted
    operations = list(patch.operations)
    for at, (sent, server) in enumerate(zip(this.servers, wanted.servers, strict=True)):
        if server.hint != sent.hint:
            add = {"op": "add", "value": {"forZones": [{"name": zone} for zone in server.hint]}}
            operations.append({"path": f"/endpoints/{at}/hints"} | (add if server.hint else {"op": "remove"}))
    return operations


def _with_earlier_hints(written: Slice, before: Slice) -> Slice:
    """Kubernetes writes a slice without our hints. A server that turns Ready has no claim to the one that it had."""
    earlier = {each.address: each for each in before.servers}
    servers = []
    for server in written.servers:
        was = earlier.get(server.address)
        servers.append(server._replace(hint=was.hint if was and (was.ready or not server.ready) else ()))
    return written._replace(servers=tuple(servers))


def withdrawal(stored: EndpointSlice, record: str | None) -> Object:
    """A merge patch. Kubernetes puts back any hints of its own, but only if an endpoint changes."""
    metadata = {"resourceVersion": stored["metadata"]["resourceVersion"], "annotations": {names.CLIENTS_RECORD: record}}
    if not read_slice(stored, with_servers=False).is_routed:
        return {"metadata": metadata}  # it has no hints of ours, so Kubernetes need not spend a write on it
    endpoints = [{key: each[key] for key in each if key != "hints"} for each in map(dict, stored["endpoints"] or ())]
    if endpoints and not any(dig(each, "hints", "forZones") for each in stored["endpoints"]):
        endpoints[0]["hints"] = {}  # a change that means nothing
    return {"metadata": metadata} | ({"endpoints": endpoints} if endpoints else {})
