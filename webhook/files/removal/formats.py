"""What `remove-binary` says beside its diff."""

import shlex
from collections.abc import Iterator
from itertools import groupby

from webhook.documents.text import FileError
from webhook.files.removal.plan import Removal, RemovalPlan, Status
from webhook.files.removal.steps import Steps
from webhook.files.removal.uses import Kind, Use
from webhook.files.sources.languages import is_named_like_a_dockerfile
from webhook.files.sources.set_aside import flag_for
from webhook.kube.objects import Object
from webhook.reports.layout import columns

ROLLBACK = "Older manifests still run the tool, so a rollback to them needs the older image too."
ELSEWHERE = "Other repositories were not seen. A chart or manifest there may still run the tool in these images."
_MOST_IMAGES = 3
_FREE = Status.REMOVABLE, Status.REMOVED
_SAYINGS = {
    Status.REMOVABLE: "it can be removed",
    Status.REMOVED: "removed",
    Status.IN_USE: "not edited",
    Status.BY_HAND: "not edited, so remove it by hand",
    Status.UNKNOWN: "not edited",
    Status.NOT_CHOSEN: "not edited, since --dockerfile names another file",
}


def as_lines(plan: RemovalPlan, steps: Steps) -> Iterator[str]:
    for each in plan.removals:
        yield f"{each.dockerfile.file.name}:{each.dockerfile.installs[0]}: installs the tool; {_saying(each)}"
        if step := steps.for_removal(each):
            yield f"  Next: {step}"
    if plan.uses:
        yield "Still used:"
    places = [list(uses) for _, uses in groupby(plan.uses, lambda use: use.place)]
    for step, sharing in groupby(places, lambda uses: steps.for_use(uses[0])):
        yield from map(_place_line, sharing)
        yield f"    Next: {step}"
    if not steps.cluster and any(use.kind is Kind.PROBE and not use.script for use in plan.uses):
        yield "If podwright is installed, add --verified to migrate. It then changes only what the cluster has proved."
    yield from filter(None, [steps.for_monorepo(plan)])
    for binary in plan.binaries:
        yield f"{binary}: this file is the tool itself, so a COPY of its folder would put it into an image"
        yield f"  Next: once no use remains, run `rm -- {shlex.quote(binary)}`"
    if not plan.removals and not plan.binaries:
        yield "No Dockerfile here installs the tool."
    if not plan.uses:
        yield f"No use was found, but {plan.blind_spot}." if plan.blind_spot else "No use was found."
        yield ROLLBACK


def by_image(plan: RemovalPlan, steps: Steps) -> list[str]:
    rows = [
        (image, "free" if each.status in _FREE else "blocked", each.dockerfile.file.name, steps.in_short(each))
        for each in plan.removals
        for image in each.images or ["(not known)"]
    ]
    return ["", *columns(("IMAGE", "BINARY", "DOCKERFILE", "NEXT"), rows).splitlines()] if rows else []


def error_lines(errors: list[FileError]) -> Iterator[str]:
    for error in errors:
        yield f"error: {error}"
        # To set a Dockerfile aside would hide its install too.
        aside = f"; or, if the file cannot run the tool, pass {flag_for(error.file)}"
        yield f"  Next: mend that{'' if is_named_like_a_dockerfile(error.file) else aside}"


def _saying(removal: Removal) -> str:
    if removal.status in (Status.REMOVABLE, Status.REMOVED):
        ground = f"seen: {removal.evidence}" if removal.evidence else "only because of --assume-unused"
        return f"{_SAYINGS[removal.status]} ({ground})"
    return ": ".join(filter(None, (_SAYINGS[removal.status], removal.cause)))


def _place_line(uses: list[Use]) -> str:
    """One line of a template or a base can serve many containers and images."""
    images = sorted({use.image for use in uses} - {""})
    listed = ", ".join(images[:_MOST_IMAGES]) + (", ..." if images[_MOST_IMAGES:] else "")
    whats = list(dict.fromkeys(use.what for use in uses))
    more = f", and {len(whats) - 1} more here" if whats[1:] else ""
    return f"  {uses[0].place}: {whats[0]}{more} ({f'in {listed}' if images else 'in any image'})"


def as_data(plan: RemovalPlan, steps: Steps, errors: list[FileError], set_aside: int) -> Object:
    dockerfiles = [
        {
            "file": each.dockerfile.file.name,
            "lines": each.dockerfile.installs,
            "images": each.images,
            "status": each.status.value,
            "cause": each.cause,
            "blockedBy": [_use_data(use, steps) for use in each.blocked_by],
            "evidence": each.evidence,
            "next": steps.for_removal(each),
        }
        for each in plan.removals
    ]
    uses = [_use_data(use, steps) for use in plan.uses]
    found = {"dockerfiles": dockerfiles, "binaries": plan.binaries, "uses": uses, "setAside": set_aside}
    return {"version": 1, **found, "errors": list(map(str, errors))}


def _use_data(use: Use, steps: Steps) -> Object:
    place = {"object": use.object} if use.object else {"file": use.file, "line": use.line}
    return {"image": use.image, "what": use.what, **place, "next": steps.for_use(use)}
