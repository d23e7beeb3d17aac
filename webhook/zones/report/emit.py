"""`zones --emit-services`: one Service for each zone, made from the Services of a cluster or of files."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, cast

from webhook.config import check_label_value
from webhook.errors import UserError
from webhook.files.sources.inputs import Inputs
from webhook.files.sources.objects import service_error
from webhook.files.sources.resource import Resource
from webhook.kube.client.paths import path
from webhook.kube.objects import AnyObject, Object, annotations_of, dig, labels_of
from webhook.kube.types import Service
from webhook.names import PER_ZONE, ZONE, ZONE_OF
from webhook.reports.problem import NextStep
from webhook.zones.report.advice import NO_ZONE_LABEL
from webhook.zones.report.model import Reading
from webhook.zones.rules.per_zone_services import expected_name, shared_spec, why_not_splittable, zone_services

if TYPE_CHECKING:
    from webhook.kube.client.cluster import Cluster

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


def emit_from_cluster(
    cluster: "Cluster", reading: Reading, services: list[Service], say: Callable[..., None]
) -> list[Object]:
    """`services` are all that were listed, whose names the new ones must not take."""
    emitted: list[Object] = []
    for traffic in reading.services:
        service, obstacle = traffic.service, why_not_splittable(traffic.service)
        pods = [] if obstacle else _pod_zones(cluster, service)
        zones = {*reading.cluster_zones.zones, *(each.zone for each in traffic.routed.servers), *pods} - {""}
        if obstacle or not zones:
            message = f"{traffic.title} cannot be split: {obstacle or 'no node, endpoint or pod has a zone'}"
            if reading.cluster_zones.question.service:
                raise UserError(message)
            say(f"note: {message}")
            continue
        if reading.cluster_zones.withholds_zone():
            if not emitted:
                say(f"warning: {NO_ZONE_LABEL}")
        elif lacking := pods.count(""):
            say(
                f"warning: {traffic.title}: {lacking} of {len(pods)} pods lack the label {ZONE}, "
                f"so no per-zone Service selects them. Has the namespace opted in?"
            )
        if empty := ", ".join(sorted(zones - traffic.routed.ready_by_zone.keys())):
            say(f"warning: {traffic.title}: no ready endpoint in {empty}, and these Services have no fallback")
        neighbours = [each for each in services if each["metadata"]["namespace"] == traffic.namespace]
        made = zone_services(service, zones, neighbours)
        say(*_name_warnings(service, made))
        emitted += made
    return emitted


def _pod_zones(cluster: "Cluster", service: Service) -> list[str]:
    selector = ",".join(map("=".join, service["spec"]["selector"].items()))
    query = {"labelSelector": selector, "fieldSelector": "spec.nodeName!="}
    pods = cluster.list(path("pods", service["metadata"]["namespace"]), query, metadata=True)
    return [labels_of(pod).get(ZONE, "") for pod in pods]


def parse_zones(text: str) -> set[str]:
    try:
        zones = {check_label_value(zone) for zone in map(str.strip, text.split(",")) if zone}
    except ValueError as error:
        raise UserError(f"--zones: {error}") from error
    if not zones:
        raise UserError("--zones needs at least one zone, as in eu-west-1a,eu-west-1b")
    return zones


def _services_by_namespace(inputs: Inputs, namespace: str | None, only: str | None) -> dict[str, list[Service]]:
    found: dict[tuple[str, str], Resource] = {}
    by_namespace: dict[str, list[Service]] = defaultdict(list)
    for resource in inputs.resources():
        if not resource.is_service or (namespace and resource.namespace not in ("", namespace)):
            continue
        if error := service_error(resource):
            raise error
        home, service = resource.namespace or namespace or "", cast(Service, resource.data)
        first = found.setdefault((home, resource.name), resource)
        if first is resource:
            by_namespace[home].append(service)
        elif only in (None, resource.name) and shared_spec(service) != shared_spec(cast(Service, first.data)):
            raise UserError(
                f"the Service {resource.name} differs between {first.origin.place(())} and "
                f"{resource.origin.place(())}; pass one of them, or the rendered manifests"
            )
    return by_namespace


def emit_from_files(
    inputs: Inputs, namespace: str | None, only: str | None, zones: set[str], say: Callable[..., None]
) -> list[Object]:
    say(*(NextStep(str(gap), gap.next_step.command) for gap in (*inputs.skipped, *inputs.unsearched)))
    emitted = []
    in_rollouts = {
        (each.namespace or namespace or "", name)
        for each in inputs.resources()
        for name in _services_of_rollout(each.data)
    }
    for home, services in _services_by_namespace(inputs, namespace, only).items():
        for service in list(services):
            name = service["metadata"]["name"]
            if only not in (None, name) or (not only and ZONE_OF in labels_of(service)):
                continue
            if obstacle := why_not_splittable(service):
                say(f"note: {name} cannot be split: {obstacle}")
                continue
            made = zone_services(service, zones, services)
            say(*_name_warnings(service, made, in_rollout=(home, name) in in_rollouts))
            services += cast(list[Service], made)
            emitted += made
    if not emitted:
        raise UserError(f"these files hold no Service {only + ' ' if only else ''}that can be split")
    return emitted


def _services_of_rollout(obj: AnyObject) -> set[str]:
    """The Services whose selectors an Argo Rollout rewrites. In a file, they bear no sign of that themselves."""
    if obj.get("kind") != "Rollout" or not str(obj.get("apiVersion")).startswith("argoproj.io/"):
        return set()
    return {name for field in _ROLLOUT_FIELDS if isinstance(name := dig(obj, "spec", "strategy", *field), str)}


def _name_warnings(parent: Service, services: list[Object], *, in_rollout: bool = False) -> Iterator[str]:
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
