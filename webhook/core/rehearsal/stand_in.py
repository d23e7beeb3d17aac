"""The pod that is dry-run in place of a real one, and telling the webhook what to leave out of it.

The request's field manager carries the latter. An annotation would change the pod, and a policy might refuse that.
"""

import re
from collections.abc import Callable, Hashable

import orjson

from webhook.core.rules.parts import NOTHING, Part
from webhook.kube.objects import Object, annotations_of, controller_of, dig, labels_of
from webhook.kube.types import OwnerReference, Pod
from webhook.names import REHEARSAL
from webhook.topology.rules.steering import REQUIRED

EVERYTHING = Part.PROBES | Part.TOPOLOGY | Part.STEERING  # TOPOLOGY takes in the facts on a Binding


_TOKEN_VOLUME = re.compile(rb'"kube-api-access-\w{5}"')
_INDEX = re.compile(r"-\d+(?=-?$)")
_FIRST_POD = {
    "apps.kubernetes.io/pod-index": "0",
    "batch.kubernetes.io/job-completion-index": "0",
    "statefulset.kubernetes.io/pod-name": REHEARSAL,
}
_DUPLICATE = re.compile(
    r'(\w+)\[\d+\]\.(\w+): (?:Duplicate value|Invalid value(?=: "[^"]*": must be unique)): "([^"]*)"'
)

# A POST accepts repeats in these lists. A server-side apply, which tells their items apart by these keys, does not.
_APPLY_KEYS: dict[str, Callable[[Object], Hashable]] = {
    "env": lambda entry: entry.get("name"),
    "ports": lambda port: (port.get("containerPort"), port.get("protocol")),
    "imagePullSecrets": lambda secret: secret.get("name"),
    "hostAliases": lambda alias: alias.get("ip"),
}


def new_pod(prefix: str, model: Pod, owner: OwnerReference) -> Pod:
    """A pod like the model, without what the API server fills in."""
    metadata: Object = {
        "generateName": prefix,
        "labels": dict(labels_of(model)),
        "annotations": dict(annotations_of(model)),
    }
    if owner:  # blockOwnerDeletion would need rights on the owner
        reference = {key: value for key, value in owner.items() if key != "blockOwnerDeletion"}
        metadata["ownerReferences"] = [{**reference, "controller": True}]
    spec: Object = {key: value for key, value in model["spec"].items() if key != "ephemeralContainers"}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}  # type: ignore[typeddict-item]


def stand_in_for(pod: Pod) -> bytes:
    """As JSON, and the same for each pod of a built-in controller, so that one rehearsal serves them all."""
    text = orjson.dumps(new_pod(pod["metadata"].get("generateName", ""), pod, controller_of(pod)))
    copy: Object = orjson.loads(_TOKEN_VOLUME.sub(b'"kube-api-access-00000"', text))
    _drop_identity(copy)
    for holder in _holders_of_lists(copy):
        for field, key_of in _APPLY_KEYS.items():
            if holder.get(field):
                holder[field] = list({key_of(item): item for item in holder[field]}.values())
    return orjson.dumps(copy, option=orjson.OPT_SORT_KEYS)


def _drop_identity(pod: Object) -> None:
    """Replaces what a controller varies from pod to pod: the name, the index and the node."""
    metadata, spec = pod["metadata"], pod["spec"]
    metadata["name"] = REHEARSAL
    indexed = False
    for strings in metadata["labels"], metadata["annotations"]:
        for key in strings.keys() & _FIRST_POD.keys():
            strings[key], indexed = _FIRST_POD[key], True
    if indexed:
        metadata["generateName"], spec["hostname"] = _INDEX.sub("-0", metadata["generateName"]), REHEARSAL
        for claim in filter(None, (volume.get("persistentVolumeClaim") for volume in spec.get("volumes") or ())):
            claim["claimName"] = _INDEX.sub("-0", claim["claimName"])
    for term in dig(spec, "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms") or ():
        for node_name_test in term.get("matchFields") or ():
            node_name_test["values"] = [REHEARSAL]


def drop_what_was_added_twice(stand_in: Object, refusal: str) -> bool:
    """An earlier webhook has already changed the pod that we saw, and may add the same sidecar to its dry run again.

    Takes out what the API server calls a duplicate, and says whether there was any.
    """
    dropped = False
    for field, key, value in _DUPLICATE.findall(refusal):
        for holder in _holders_of_lists(stand_in):
            items = holder.get(field) or []
            if len(kept := [item for item in items if item.get(key) != value]) < len(items):
                holder[field], dropped = kept, True
    return dropped


def _holders_of_lists(pod: Object) -> list[Object]:
    spec = pod["spec"]
    return [spec, *(spec.get("initContainers") or ()), *(spec.get("containers") or ())]


def dry_run_query(without: Part) -> dict[str, str]:
    return {"dryRun": "All", "fieldManager": _manager(without)}


def is_rehearsal(request: Object) -> bool:
    return bool(request.get("dryRun")) and dig(request, "options", "fieldManager") in _PARTS_BY_MANAGER


def rehearsed_without(request: Object) -> Part:
    """What an AdmissionRequest asks to have left out. Only a dry run may ask."""
    if not request.get("dryRun"):
        return NOTHING
    return _PARTS_BY_MANAGER.get(dig(request, "options", "fieldManager"), NOTHING)


def _manager(without: Part) -> str:
    return REHEARSAL + "".join(f"-no-{str(part.name).lower()}" for part in without)


_PARTS_BY_MANAGER = {_manager(Part(value)): Part(value) for value in range(EVERYTHING.value + 1)}
