"""Hinting an EndpointSlice as it is written."""

from collections.abc import Callable

from webhook.core.review import NO_CHANGE, Answer
from webhook.core.view import ClusterView
from webhook.kube.objects import SERVICE_NAME, Object, is_managed_by_kubernetes, labels_of
from webhook.zones.routing.stores import RoutingStores
from webhook.zones.rules.patches import hint_operations
from webhook.zones.rules.slices import Slice, read_slice

SLICE_WRITES = {("endpointslices", "", "CREATE"), ("endpointslices", "", "UPDATE")}

StoredSlices = Callable[[str, str], list[Slice] | None]  # of a namespace's Service. None if they cannot be read.


def hint_slice(request: Object, view: ClusterView, stored_slices: StoredSlices) -> Answer:
    written, namespace, stores = request["object"], request["namespace"], view.shared(RoutingStores)
    if not (view.config.zones.routing and stores.is_current(namespace) and is_managed_by_kubernetes(written)):
        return NO_CHANGE
    # The slice's own labels may tell of an opt-out before our watch does.
    name = labels_of(written).get(SERVICE_NAME, "")
    service = stores.services.get(namespace, name)
    if not (service and stores.asks(written, namespace)) or service.settings.left_alone or stores.is_full(namespace):
        return NO_CHANGE
    this, old = read_slice(written, with_servers=False), request.get("oldObject")
    known = [each for each in stores.slices.indexed(namespace, name) if each.name != this.name]
    if any(each.foreign for each in known):
        return NO_CHANGE
    others: list[Slice] | None = known
    if old and any(each.family == this.family and (each.is_routed or this.is_routed) for each in known):
        # Kubernetes writes a Service's slices faster than our watch brings them.
        stored = stored_slices(namespace, name)
        others = stored and [each for each in stored if each.name != this.name]
    max_load, is_metered = view.config.zones.max_load, view.config.meter.enabled
    return Answer(
        hint_operations(written, old, others, service.settings, stores.zone_of, max_load, is_metered=is_metered)
    )
