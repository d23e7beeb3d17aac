"""API paths."""

from urllib.parse import quote

from webhook.kube.objects import AnyObject
from webhook.kube.workloads import WORKLOAD_KINDS

_GROUPS = {
    "coordination.k8s.io/v1": ("leases",),
    "discovery.k8s.io/v1": ("endpointslices",),
    "admissionregistration.k8s.io/v1": ("mutatingwebhookconfigurations",),
    "networking.k8s.io/v1": ("networkpolicies",),
    "policy/v1": ("poddisruptionbudgets",),
    "authentication.k8s.io/v1": ("tokenreviews",),
    "authorization.k8s.io/v1": ("subjectaccessreviews",),
}
_API_VERSIONS = {resource: version for version, resources in _GROUPS.items() for resource in resources}
_API_VERSIONS |= {each.resource: each.api_version for each in WORKLOAD_KINDS}


def api_version(resource: str) -> str:
    return _API_VERSIONS.get(resource, "v1")


def path(resource: str, namespace: str | None = None, name: str | None = None, *, version: str = "") -> str:
    version = version or api_version(resource)
    parts = ["/api/v1" if version == "v1" else f"/apis/{version}"]
    if namespace:
        parts += ["namespaces", quote(namespace, safe="")]
    parts.append(resource)
    if name is not None:
        parts.append(quote(name, safe=":"))
    return "/".join(parts)


def pod_path(pod: AnyObject) -> str:
    return path("pods", pod["metadata"]["namespace"], pod["metadata"]["name"])
