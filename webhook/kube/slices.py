"""EndpointSlices, as Kubernetes' own controller writes them."""

from webhook.kube.objects import AnyObject, labels_of

SERVICE_NAME = "kubernetes.io/service-name"
MANAGED_BY = "endpointslice.kubernetes.io/managed-by"
HEADLESS = "service.kubernetes.io/headless"
KUBERNETES_CONTROLLER = "endpointslice-controller.k8s.io"


def is_managed_by_kubernetes(endpoint_slice: AnyObject) -> bool:
    return labels_of(endpoint_slice).get(MANAGED_BY) == KUBERNETES_CONTROLLER
