"""Telling the webhook what to leave out of a dry run.

The request's field manager carries it. An annotation would change the pod, and a policy might refuse that.
"""

from webhook.core.rules.parts import NOTHING, Part
from webhook.kube.objects import Object, dig
from webhook.names import REHEARSAL

EVERYTHING = Part.PROBES | Part.TOPOLOGY | Part.STEERING  # TOPOLOGY takes in the facts on a Binding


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
