"""Deciding which Dockerfiles can lose the tool."""

import os
from dataclasses import dataclass, field
from enum import StrEnum

from webhook.errors import UserError
from webhook.kube.images import could_be_same, short_name
from webhook.policy.probes.command import MENTION
from webhook.removal.clues import Clues
from webhook.removal.uses import Usage, Use
from webhook.sources.dockerfile import Dockerfile
from webhook.sources.inputs import Inputs


class Status(StrEnum):
    REMOVABLE = "removable"
    REMOVED = "removed"
    IN_USE = "in-use"
    BY_HAND = "by-hand"
    UNKNOWN = "unknown"
    NOT_CHOSEN = "not-chosen"


@dataclass
class Removal:
    dockerfile: Dockerfile
    status: Status
    cause: str = ""
    blocked_by: list[Use] = field(default_factory=list)


@dataclass
class RemovalPlan:
    removals: list[Removal]
    uses: list[Use]  # that concern the chosen image, or all
    blind_spot: str  # why nothing can be called unused, if so
    binaries: list[str]  # copies of the tool among the files


def plan_removal(inputs: Inputs, usage: Usage, clues: Clues, chosen: str | None, *, asked_cluster: bool) -> RemovalPlan:
    """`chosen` is the Dockerfile that builds `clues.image`."""
    dockerfiles = [each for each in inputs.contents if isinstance(each, Dockerfile) and each.installs]
    uses = usage.remaining(clues.file_names, clues.image)
    if not dockerfiles:  # then a script cannot be running it
        uses = [use for use in uses if not use.script]
    # A Dockerfile that brings its own copy answers for its own HEALTHCHECK or command.
    self_sufficient = {each.file.name for each in dockerfiles if not _takes_tool_from_our_image(each)}
    if clues.image and chosen:
        _refuse_unknown_image(clues, usage)
        if not clues.builds_on_image:  # or the uses of those other images could be this one's too
            uses = [use for use in uses if could_be_same(use.image, short_name(clues.image))]
        uses = [use for use in uses if use.file not in self_sufficient or _same_file(use.file, chosen)]
    blind_spot = _blind_spot(inputs, clues, asked_cluster)

    def decide(dockerfile: Dockerfile) -> Removal:
        name = dockerfile.file.name
        if chosen and not _same_file(name, chosen):
            return Removal(dockerfile, Status.NOT_CHOSEN)
        if blockers := [use for use in uses if use.file == name or use.file not in self_sufficient]:
            return Removal(dockerfile, Status.IN_USE, f"uses that could be its image's: {len(blockers)}", blockers)
        if blind_spot:
            return Removal(dockerfile, Status.UNKNOWN, blind_spot)
        if dockerfile.obstacle:
            return Removal(dockerfile, Status.BY_HAND, "line {}: {}".format(*dockerfile.obstacle))
        return Removal(dockerfile, Status.REMOVABLE)

    removals = [decide(each) for each in dockerfiles]
    staying = [each.dockerfile for each in removals if each.status is not Status.REMOVABLE]
    for removal in removals:
        if removal.status is Status.REMOVABLE and (taker := _taker(staying, clues.image)):
            removal.status, removal.cause = Status.IN_USE, f"{taker.file.name} may copy the tool from its image"
    return RemovalPlan(removals, uses, blind_spot, clues.binaries)


def _blind_spot(inputs: Inputs, clues: Clues, asked_cluster: bool) -> str:
    if inputs.errors:
        return "some files could not be read, and may hold a use"
    if inputs.unsearched:
        return "some folders or charts could not be searched, and may hold a use"
    if not clues.saw_manifest and not asked_cluster:
        return "it has seen neither a manifest nor a cluster, so it cannot know; name them too, or pass -n or -A"
    return ""


def _refuse_unknown_image(clues: Clues, usage: Usage) -> None:
    """A misspelt name would match no use, and so look free."""
    names = {short_name(image) for image in usage.images}
    if short_name(clues.image or "") not in names and not clues.image_is_mentioned:
        raise UserError(f"no manifest or pod that was seen has the image {clues.image}; spell it as they do")


def _takes_tool_from_our_image(dockerfile: Dockerfile, image: str | None = None) -> bool:
    """Whether it copies from an image other than the tool's own, rather than downloading or building."""
    lines = dockerfile.file.text.splitlines()
    naming = [lines[line - 1].lower() for line in dockerfile.installs if MENTION.search(lines[line - 1])]
    only_copies = any("--from=" in line for line in naming) and not any("github.com" in line for line in naming)
    if not only_copies or any(map(MENTION.search, dockerfile.base_images)):
        return False
    return any(could_be_same(base, short_name(image or "")) for base in dockerfile.base_images)


def _taker(dockerfiles: list[Dockerfile], image: str | None) -> Dockerfile | None:
    return next((each for each in dockerfiles if _takes_tool_from_our_image(each, image)), None)


def _same_file(one: str, other: str) -> bool:
    return bool(one) and os.path.realpath(one) == os.path.realpath(other)
