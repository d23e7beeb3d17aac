"""Hinting an EndpointSlice as it is written. Every Service's endpoints wait meanwhile, so nothing is looked up."""

from webhook.admission.review import NO_CHANGE, Answer
from webhook.cluster.view import ClusterView
from webhook.kube.objects import Object, labels_of
from webhook.kube.slices import SERVICE_NAME, is_managed_by_kubernetes
from webhook.policy.routing.patches import hint_operations

SLICE_WRITES = {("endpointslices", "", "CREATE"), ("endpointslices", "", "UPDATE")}


def hint_slice(request: Object, view: ClusterView) -> Answer:
    written, namespace, cache = request["object"], request["namespace"], view.routing
    if not (view.config.zones.routing and cache.is_current(namespace) and is_managed_by_kubernetes(written)):
        return NO_CHANGE
    # The slice's own labels may tell of an opt-out before our watch does.
    service = cache.services.get(namespace, labels_of(written).get(SERVICE_NAME, ""))
    if service is None or not cache.asks(written, namespace) or cache.why_left_alone(namespace, service):
        return NO_CHANGE
    stored = cache.slices.group(namespace, service.group)
    return Answer(hint_operations(written, stored, cache.zone_of, view.config.zones.max_load))
