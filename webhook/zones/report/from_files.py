"""Per-zone Services for the Services in files, with no cluster."""

from collections import defaultdict
from collections.abc import Callable
from typing import cast

from webhook import names
from webhook.config import check_label_value
from webhook.errors import UserError
from webhook.files.sources.inputs import Inputs
from webhook.files.sources.objects import service_error
from webhook.files.sources.resource import Resource
from webhook.kube.objects import Object, labels_of
from webhook.kube.types import Service
from webhook.zones.report.naming import name_warnings, services_of_rollout
from webhook.zones.rules.per_zone_services import shared_spec, why_not_splittable, zone_services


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
    say(*inputs.skipped, *inputs.unsearched)
    emitted = []
    in_rollouts = {
        (each.namespace or namespace or "", name)
        for each in inputs.resources()
        for name in services_of_rollout(each.data)
    }
    for home, services in _services_by_namespace(inputs, namespace, only).items():
        for service in list(services):
            name = service["metadata"]["name"]
            if only not in (None, name) or (not only and names.ZONE_OF in labels_of(service)):
                continue
            if obstacle := why_not_splittable(service):
                say(f"note: {name} cannot be split: {obstacle}")
                continue
            made = zone_services(service, zones, services)
            say(*name_warnings(service, made, in_rollout=(home, name) in in_rollouts))
            services += cast(list[Service], made)
            emitted += made
    if not emitted:
        raise UserError(f"these files hold no Service {only + ' ' if only else ''}that can be split")
    return emitted
