"""Warnings about emitted per-zone Services: a name that clients will not build, or a parent that they cannot follow."""

from collections.abc import Iterator

from webhook.kube.objects import AnyObject, Object, annotations_of, dig, labels_of
from webhook.kube.types import Service
from webhook.names import PER_ZONE, ZONE, ZONE_OF
from webhook.zones.rules.per_zone_services import expected_name

_ROLLOUT_HASH = "rollouts-pod-template-hash"
_ROLLOUT_MARK = "argo-rollouts.argoproj.io/managed-by-rollouts"
_ROLLOUT_FIELDS = (
    ("blueGreen", "activeService"),
    ("blueGreen", "previewService"),
    ("canary", "stableService"),
    ("canary", "canaryService"),
    ("canary", "pingPong", "pingService"),
    ("canary", "pingPong", "pongService"),
)


def services_of_rollout(obj: AnyObject) -> set[str]:
    """The Services whose selectors an Argo Rollout rewrites. In a file, they bear no sign of that themselves."""
    if obj.get("kind") != "Rollout" or not str(obj.get("apiVersion")).startswith("argoproj.io/"):
        return set()
    return {name for field in _ROLLOUT_FIELDS if isinstance(name := dig(obj, "spec", "strategy", *field), str)}


def name_warnings(parent: Service, services: list[Object], *, in_rollout: bool = False) -> Iterator[str]:
    if in_rollout or _ROLLOUT_HASH in parent["spec"]["selector"] or _ROLLOUT_MARK in annotations_of(parent):
        yield (
            f"warning: Argo Rollouts rewrites the selector of {parent['metadata']['name']} at each promotion, "
            f"and these Services would not follow. Annotate it {PER_ZONE}=fallback instead"
        )
    if PER_ZONE in annotations_of(parent):
        yield (
            f"warning: {parent['metadata']['name']} has the annotation {PER_ZONE}, so podwright wants the same names. "
            "Apply these or keep the annotation, not both"
        )
    for service in services:
        labels, name = labels_of(service), service["metadata"]["name"]
        if name != (expected := expected_name(labels[ZONE_OF], labels[ZONE])):
            yield f"warning: {expected} is taken or not a valid name, so clients in {labels[ZONE]} must call {name}"
