"""Whether a service mesh sits, or will sit, between the kubelet and the pod."""

from typing import NamedTuple

from webhook.kube.objects import annotations_of, containers_of, dig, labels_of, long_running_containers
from webhook.kube.types import Container, Namespace, Pod

_SIDECARS = {
    "istio-proxy": "Istio",
    "linkerd-proxy": "Linkerd",
    "consul-dataplane": "Consul",
    "envoy-sidecar": "Consul",
    "consul-connect-inject-init": "Consul",
    "kuma-sidecar": "Kuma",
    "queue-proxy": "Knative",
    "proxyinit": "App Mesh",
    "osm-init": "Open Service Mesh",
}
_NETWORK_CAPABILITIES = ("NET_ADMIN", "CAP_NET_ADMIN", "ALL")
# These point a gRPC probe at their own agent as they inject. That is before podwright is called, and never again.
REDIRECTING_MESHES = ("Istio", "Kuma")
AMBIENT_MODE = "istio.io/dataplane-mode"


class _Request(NamedTuple):
    mesh: str
    key: str


# For one mesh, an earlier key wins over a later one, and the pod wins over its namespace.
_REQUESTS = (
    _Request("Istio", "sidecar.istio.io/inject"),
    _Request("Istio", "istio-injection"),
    _Request("Istio", "istio.io/rev"),
    _Request("Linkerd", "linkerd.io/inject"),
    _Request("Consul", "consul.hashicorp.com/connect-inject"),
    _Request("Kuma", "kuma.io/sidecar-injection"),
    _Request("Knative", "serving.knative.dev/revision"),
    _Request("App Mesh", "appmesh.k8s.aws/sidecarInjectorWebhook"),
    _Request("Open Service Mesh", "openservicemesh.io/sidecar-injection"),
)
INJECTION_KEYS = frozenset(request.key for request in _REQUESTS)


def sidecar_mesh(pod: Pod) -> str | None:
    for _, container in containers_of(pod):
        if mesh := _SIDECARS.get(container.get("name", "")):
            return mesh
    if any(map(_may_change_network, pod["spec"].get("initContainers") or ())) and len(long_running_containers(pod)) > 1:
        return "a sidecar, beside an init container that can change the pod's network,"
    return None


def _may_change_network(container: Container) -> bool:
    added = dig(container, "securityContext", "capabilities", "add") or ()
    privileged = dig(container, "securityContext", "privileged")
    return bool(privileged) or any(str(name).upper() in _NETWORK_CAPABILITIES for name in added)


def injected_redirecting_mesh(pod: Pod) -> str | None:
    """A container with no image, or the image `auto`, only holds settings for a sidecar that is yet to come."""
    for _, container in containers_of(pod):
        mesh = _SIDECARS.get(container.get("name", ""))
        if mesh in REDIRECTING_MESHES and container.get("image", "auto") != "auto":
            return mesh
    return None


def is_ambient(pod: Pod, namespace: Namespace) -> bool:
    """Istio's ambient mode lets the kubelet's probes through, but intercepts any other caller."""
    mode = labels_of(pod).get(AMBIENT_MODE) or labels_of(namespace).get(AMBIENT_MODE)
    return mode == "ambient" or annotations_of(pod).get("ambient.istio.io/redirection") == "enabled"


def mesh_of(pod: Pod, namespace: Namespace) -> str | None:
    if mesh := sidecar_mesh(pod):
        return mesh
    declined = set()
    for settings in labels_of(pod), annotations_of(pod), labels_of(namespace), annotations_of(namespace):
        if INJECTION_KEYS.isdisjoint(settings):
            continue
        for mesh, key in _REQUESTS:
            if key in settings and mesh not in declined:
                if str(settings[key]).lower() not in ("false", "disabled", "no"):
                    return mesh
                declined.add(mesh)
    return None
