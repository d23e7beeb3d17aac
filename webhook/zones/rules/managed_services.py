"""The per-zone Services that podwright keeps: how to know one, and what it should be."""

import hashlib

import orjson

from webhook import names
from webhook.config import Zones
from webhook.kube.objects import Object, annotations_of, controller_of, dig, labels_of
from webhook.kube.types import Service
from webhook.zones.rules.per_zone_services import DEFAULTS, name_for, pinned, shared_spec

MANAGED = {names.MANAGED_BY: names.INSTALL_NAME}
# Spelt out, since the API server keeps the old ipFamilyPolicy when a write has none.
_PLAIN = {**DEFAULTS, "type": "ClusterIP", "externalIPs": None, "externalName": None}


def is_managed(service: Service) -> bool:
    """A restore from a backup drops the owner, so one that has none is ours too. A copy under another name is not."""
    labels, owner = labels_of(service), controller_of(service)
    parent, zone = labels.get(names.ZONE_OF), labels.get(names.ZONE)
    if not parent or not zone or not labels.items() >= MANAGED.items():
        return False
    owned_by_another = owner and (owner.get("kind"), owner.get("name")) != ("Service", parent)
    return not owned_by_another and service["metadata"]["name"] == name_for(parent, zone)


def is_pinned(service: Service) -> bool:
    return dig(service, "spec", "selector", names.ZONE) is not None


def is_strict(parent: Service) -> bool:
    """A misspelt value counts as `fallback`."""
    return annotations_of(parent).get(names.PER_ZONE) == "strict"


def is_guarded(parent: Service) -> bool:
    return annotations_of(parent).get(names.PER_ZONE) == "guarded"


def fingerprint(service: Service, config: Zones) -> bytes:
    """Of what a per-zone Service takes from its parent. The two have the same one while it is up to date."""
    shared = [shared_spec(service), _copied_metadata(service, config)]
    return hashlib.sha256(orjson.dumps(shared, option=orjson.OPT_SORT_KEYS)).digest()[:16]


def was_redirected(child: Service) -> bool:
    """Edits that the fingerprint leaves out, since a parent may have them."""
    exposed = dig(child, "spec", "type") != "ClusterIP" or dig(child, "spec", "externalIPs")
    return bool(exposed) or dig(child, "spec", "selector", names.ZONE) not in (None, labels_of(child)[names.ZONE])


def wanted_service(parent: Service, zone: str, pin: bool, config: Zones) -> Object:
    name, copied, spec = parent["metadata"]["name"], _copied_metadata(parent, config), shared_spec(parent)
    owner = {"apiVersion": "v1", "kind": "Service", "name": name, "uid": parent["metadata"]["uid"], "controller": True}
    metadata = {
        "name": name_for(name, zone),
        "labels": {**copied["labels"], **MANAGED, names.ZONE_OF: name, names.ZONE: zone},
        "annotations": copied["annotations"],
        "ownerReferences": [owner],
    }
    return {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": pinned(spec, zone) if pin else spec}


def must_be_replaced(stored: Service, wanted: Object) -> bool:
    """No write turns a headless Service into one with an address, or back."""
    is_external = dig(stored, "spec", "type") == "ExternalName"
    return not is_external and shared_spec(stored).get("clusterIP") != wanted["spec"].get("clusterIP")


def merge_patch(stored: Service, wanted: Object, config: Zones) -> Object:
    """Labels, annotations and owners that others added stay."""
    metadata: Object = {"resourceVersion": stored["metadata"]["resourceVersion"]}
    for field, keys in _keys_to_copy(config).items():
        if keys:
            metadata[field] = {key: wanted["metadata"][field].get(key) for key in keys}
    [owner] = wanted["metadata"]["ownerReferences"]
    if controller_of(stored).get("uid") != owner["uid"]:
        owners = stored["metadata"].get("ownerReferences") or ()
        others = [each for each in owners if not each.get("controller") and each["uid"] != owner["uid"]]
        metadata["ownerReferences"] = [*others, owner]
    selector = dict.fromkeys(dig(stored, "spec", "selector") or ()) | wanted["spec"]["selector"]
    dropped = dict.fromkeys(shared_spec(stored).keys() - {"clusterIP"})
    return {"metadata": metadata, "spec": dropped | _PLAIN | wanted["spec"] | {"selector": selector}}


def fallback_patch(stored: Service) -> Object:
    """Makes it serve all zones, and changes nothing else."""
    version = stored["metadata"]["resourceVersion"]
    return {"metadata": {"resourceVersion": version}, "spec": {"selector": {names.ZONE: None}}}


def _keys_to_copy(config: Zones) -> dict[str, list[str]]:
    return {"labels": config.copy_labels, "annotations": config.copy_annotations}


def _copied_metadata(service: Service, config: Zones) -> dict[str, dict[str, str]]:
    present = {"labels": labels_of(service), "annotations": annotations_of(service)}
    return {
        field: {key: present[field][key] for key in keys if key in present[field]}
        for field, keys in _keys_to_copy(config).items()
    }
