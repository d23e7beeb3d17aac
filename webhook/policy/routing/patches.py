"""The changes that put podwright's hints on an EndpointSlice, and take them off."""

from collections.abc import Iterable

from webhook.kube.objects import Object
from webhook.kube.patch import Patch
from webhook.kube.types import EndpointSlice
from webhook.policy import names
from webhook.policy.routing.clients import read_record
from webhook.policy.routing.hints import Slice, ZoneOfNode, by_family, choose_hints, is_ready_endpoint, read_slice


def hint_operations(
    written: EndpointSlice, stored: Iterable[Slice], zone_of: ZoneOfNode, max_load: float
) -> list[Object]:
    """`stored` are all the slices of its Service. Nothing changes until the leader has recorded the clients."""
    this = read_slice(written)
    others = sorted((each for each in stored if each.name != this.name), key=lambda each: each.name)
    record = this.record or next((each.record for each in others if each.record), "")
    if (clients := read_record(record)) is None:
        return []
    patch = Patch(written)
    if not this.record:
        patch.update_metadata("annotations", {names.CLIENTS_RECORD: record})
    operations = list(patch.operations)
    hints = choose_hints(by_family([this, *others])[this.family], zone_of, clients, max_load)
    ready = (at for at, each in enumerate(written.get("endpoints") or ()) if is_ready_endpoint(each))
    for at, server in zip(ready, this.servers, strict=True):
        hint, path = hints.get(server.key, ()), f"/endpoints/{at}/hints"
        if hint and hint != server.hint:
            operations.append({"op": "add", "path": path, "value": {"forZones": [{"name": zone} for zone in hint]}})
        elif hint != server.hint:  # Kubernetes' own, for PreferClose, which would pass the limit or gain nothing
            operations.append({"op": "remove", "path": path})
    return operations


def withdrawal(stored: EndpointSlice) -> Object:
    """A merge patch. Kubernetes notices it, and puts back any hints of its own."""
    endpoints = [{key: each[key] for key in each if key != "hints"} for each in map(dict, stored["endpoints"] or ())]
    metadata = {"resourceVersion": stored["metadata"]["resourceVersion"], "annotations": {names.CLIENTS_RECORD: None}}
    return {"metadata": metadata} | ({"endpoints": endpoints} if endpoints else {})
