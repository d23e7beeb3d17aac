"""Whether a pod asks for a virtual node, whose provider may not run gRPC probes."""

from webhook.kube.objects import dig
from webhook.kube.types import Pod

_NAMES = ("virtual-kubelet", "virtual-node")
_TAINTS = ("virtual-kubelet.io/provider", "azure.com/aci")
_NAMING_KEYS = ("type", "kubernetes.io/hostname", "metadata.name")


def asks_for_virtual_node(pod: Pod) -> bool:
    spec = pod["spec"]
    for toleration in spec.get("tolerations") or ():
        if dig(toleration, "key") in _TAINTS:
            return True
    if spec.keys().isdisjoint(("nodeName", "nodeSelector", "affinity")):
        return False
    selector = spec.get("nodeSelector") or {}
    wanted = [spec.get("nodeName"), *map(selector.get, _NAMING_KEYS), *_wanted_by_affinity(pod)]
    return any(isinstance(name, str) and name.startswith(_NAMES) for name in wanted)


def _wanted_by_affinity(pod: Pod) -> list[object]:
    affinity = dig(pod, "spec", "affinity", "nodeAffinity")
    if not affinity:
        return []
    required = dig(affinity, "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms") or ()
    preferred = dig(affinity, "preferredDuringSchedulingIgnoredDuringExecution") or ()
    return [
        value
        for term in (*required, *(dig(each, "preference") for each in preferred))
        for test in (*(dig(term, "matchExpressions") or ()), *(dig(term, "matchFields") or ()))
        if dig(test, "key") in _NAMING_KEYS and dig(test, "operator") == "In"
        for value in dig(test, "values") or ()
    ]
