"""One Service per zone, from one Service."""

import hashlib
import re
from collections.abc import Container, Iterable

from webhook.kube.objects import Object, dig, labels_of
from webhook.kube.types import Service
from webhook.names import ZONE, ZONE_OF

_CARRIED_OVER = ("publishNotReadyAddresses", "sessionAffinityConfig", "ipFamilies")
DEFAULTS = {"sessionAffinity": "None", "ipFamilyPolicy": "SingleStack", "internalTrafficPolicy": "Cluster"}


def why_not_splittable(service: Service) -> str:
    if dig(service, "spec", "type") == "ExternalName":
        return "it is an ExternalName, which has no endpoints"
    if not (selector := dig(service, "spec", "selector")):
        return "it has no selector to add the zone to"
    if ZONE in selector:
        return "its selector names a zone already"
    return "it is a per-zone Service itself" if ZONE_OF in labels_of(service) else ""


def shared_spec(service: Service) -> Object:
    """What a per-zone Service has in common with its parent. A list of what to keep, so no address slips through."""
    spec: Object = dict(service.get("spec") or {})  # its fields are copied, not read
    kept = {"selector": {key: value for key, value in (spec.get("selector") or {}).items() if key != ZONE}}
    kept |= {field: spec[field] for field in _CARRIED_OVER if field in spec}
    kept |= {field: spec[field] for field, default in DEFAULTS.items() if spec.get(field, default) != default}
    ports = [{key: value for key, value in port.items() if key != "nodePort"} for port in spec.get("ports") or ()]
    headless = {"clusterIP": "None"} if spec.get("clusterIP") == "None" else {}
    return {**kept, **headless, **({"ports": ports} if ports else {})}


def pinned(spec: Object, zone: str) -> Object:
    return {**spec, "selector": {**spec["selector"], ZONE: zone}}


def zone_services(service: Service, zones: Iterable[str], existing: Iterable[Service]) -> list[Object]:
    name, namespace = service["metadata"]["name"], service["metadata"].get("namespace")
    taken = {each["metadata"]["name"]: (labels_of(each).get(ZONE_OF), labels_of(each).get(ZONE)) for each in existing}
    earlier = {purpose: each for each, purpose in taken.items()}
    services = []
    for zone in sorted(zones):
        chosen = earlier.get((name, zone)) or name_for(name, zone, taken)
        taken[chosen] = name, zone
        metadata = {
            "name": chosen,
            **({"namespace": namespace} if namespace else {}),
            "labels": {ZONE_OF: name, ZONE: zone},
        }
        spec = pinned(shared_spec(service), zone)
        services.append({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec})
    return services


def expected_name(service: str, zone: str) -> str:
    """What a client builds from its own zone. DNS ignores case."""
    return f"{service}-{zone.lower()}"


def name_for(service: str, zone: str, taken: Container[str] = ()) -> str:
    if re.fullmatch(r"[-a-z0-9]{1,63}", plain := expected_name(service, zone)) and plain not in taken:
        return plain
    digest = hashlib.sha256(f"{service}/{zone}".encode()).hexdigest()[:8]
    slug = re.sub(r"[^a-z0-9]+", "-", zone.lower())[-24:].strip("-")
    return f"{service[: 53 - len(slug)].rstrip('-')}-{slug}-{digest}"
