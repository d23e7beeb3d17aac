"""What both sources need to know about a workload."""

from collections.abc import Callable

from webhook.kube.objects import AnyObject, Strings, dig
from webhook.kube.workloads import has_finished, pod_templates, replicas_of


def pods_wanted(obj: AnyObject) -> int:
    """How many live pods a controller needs at least."""
    if has_finished(obj) or dig(obj, "spec", "suspend"):
        return 0
    if obj["kind"] == "DaemonSet":  # it may not have written its status while its pods are refused
        return dig(obj, "status", "desiredNumberScheduled") or 1
    return replicas_of(obj)


def is_selected(obj: AnyObject, matches: Callable[[Strings], bool]) -> bool:
    """By its own labels or by its pods', since people write either."""
    holders = [obj, *(template for _, template in pod_templates(obj))]
    return any(
        matches(labels if isinstance(labels := dig(each, "metadata", "labels"), dict) else {}) for each in holders
    )
