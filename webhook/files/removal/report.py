"""What `remove-binary` says beside its diff, with a next step for each thing that is in the way."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from webhook.documents.text import FileError
from webhook.files.removal.plan import Removal, RemovalPlan, Status
from webhook.files.removal.scripts import is_variable
from webhook.files.removal.uses import Use, UseKind
from webhook.files.sources.languages import is_named_like_a_dockerfile
from webhook.files.sources.set_aside import COMMENT, EXTERNAL, flag_for
from webhook.kube.objects import Object
from webhook.reports.layout import Line, columns
from webhook.reports.problem import NextStep

_IN_SHORT = {
    Status.REMOVABLE: "run this with --write",
    Status.REMOVED: "build and ship the image",
    Status.BY_HAND: "make the change above by hand",
    Status.UNKNOWN: "mend what could not be read",
    Status.NOT_CHOSEN: "name it with --dockerfile",
}
ROLLBACK = "Older manifests still run the tool, so a rollback to them needs the older image too."
ELSEWHERE = "Other repositories were not seen. A chart or manifest there may still run the tool in these images."
_ONLY_PROBES = NextStep(
    "only probes have a native form, so make this command work without the tool, or keep the binary"
)
_DEPLOY = NextStep("migrate its manifests with --verified, and deploy them; if you have, wait for old pods to end")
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


class NextSteps(NamedTuple):
    """The arguments of this run, so that a printed command looks at the same things."""

    reading: list[str]  # the paths, and the options that `migrate` takes too
    own: list[str]
    cluster: Sequence[str] = ()  # the options for `migrate` to use its evidence, if one was asked

    def again(self, *more: str) -> str:
        return shlex.join(["podwright", "remove-binary", *self.reading, *self.own, *more])

    def for_use(self, use: Use) -> NextStep:
        if use.next_step:
            return use.next_step
        if use.script:
            comment = "" if use.object else f"; or, if it never runs the tool, add a `{COMMENT}` comment to this line"
            if is_variable(use.script):
                return NextStep(f"write the program's name in place of {use.script}{comment}")
            advice = f"run this command again, and name the source file of {use.script} itself, not its folder"
            return NextStep(advice + comment)
        if use.kind is UseKind.COMMAND:
            return _ONLY_PROBES
        if use.object:
            return _DEPLOY
        migrate = shlex.join(["podwright", "migrate", "--write", *self.reading, *self.cluster])
        return NextStep(f"run `{migrate}`, which makes a probe native or prints what to change first", migrate)

    def for_removal(self, removal: Removal) -> NextStep:
        if removal.copied_by:
            return NextStep(
                f"take the tool out of {removal.copied_by} first; or, if that copies from another image, "
                "name this one's with --dockerfile and --image"
            )
        if removal.deployer:
            flag = flag_for(removal.deployer.path)
            advice = "add its files to the paths, or check yourself that it does not run the tool"
            return NextStep(f"{advice}; then pass {flag}, or {EXTERNAL} for all of its kind", flag)
        if removal.lacks_evidence:
            command = self.again("--assume-unused")
            return NextStep(
                "add the folder of its manifests to the paths, name its image with --dockerfile and --image, or ask "
                f"the cluster with -A; or, if you know that nothing runs the tool, run `{command}`",
                command,
            )
        return removal.step  # empty for a use or a gap, which has a step of its own

    def in_short(self, removal: Removal) -> str:
        if removal.blocked_by:
            places = list(dict.fromkeys(use.place for use in removal.blocked_by))
            return f"end the use in {places[0]}" + (f", and {len(places) - 1} more" if places[1:] else "")
        if removal.copied_by:
            return f"edit {removal.copied_by} first"
        if removal.deployer:
            return f"check {removal.deployer.what}"
        return "add its manifests, or pass --assume-unused" if removal.lacks_evidence else _IN_SHORT[removal.status]

    def for_monorepo(self, plan: RemovalPlan) -> Line:
        """How to let some images go while others keep the tool."""
        if pairs := [(each.dockerfile.file.name, image) for each in plan.removals for image in each.free_as]:
            command = self.again(*pair_flags(pairs))
            advice = f"Some Dockerfiles seem to build images that no longer need the tool. If so, run `{command}`."
            return NextStep(advice, command)
        held = [each for each in plan.removals if each.held_only_by_known_images]
        if not held or plan.has_pairs:
            return ""
        command = self.again(*pair_flags([(held[0].dockerfile.file.name, "NAME")]))
        advice = f"If a Dockerfile builds none of the images above, say which image it builds: `{command}`."
        return NextStep(advice, command)


def pair_flags(pairs: Iterable[tuple[str, str]]) -> list[str]:
    return [word for dockerfile, image in pairs for word in ("--dockerfile", dockerfile, "--image", image)]


def as_lines(plan: RemovalPlan, steps: NextSteps) -> Iterator[Line]:
    for each in plan.removals:
        yield f"{each.dockerfile.file.name}:{each.dockerfile.installs[0]}: installs the tool; {_saying(each)}"
        if str(step := steps.for_removal(each)):
            yield step.after("  Next: ")
    if plan.uses:
        yield "Still used:"
    places = [list(uses) for _, uses in groupby(plan.uses, lambda use: use.place)]
    for step, sharing in groupby(places, lambda uses: steps.for_use(uses[0])):
        yield from map(_place_line, sharing)
        yield step.after("    Next: ")
    if not steps.cluster and any(use.kind is UseKind.PROBE and not use.script for use in plan.uses):
        yield "If podwright is installed, add --verified to migrate. It then changes only what the cluster has proved."
    yield from filter(None, [steps.for_monorepo(plan)])
    for binary in plan.binaries:
        yield f"{binary}: this file is the tool itself, so a COPY of its folder would put it into an image"
        remove = f"rm -- {shlex.quote(binary)}"
        yield NextStep(f"  Next: once no use remains, run `{remove}`", remove)
    if not plan.removals and not plan.binaries:
        yield "No Dockerfile here installs the tool."
    if not plan.uses:
        yield f"No use was found, but {plan.blind_spot}." if plan.blind_spot else "No use was found."
        yield ROLLBACK


def by_image(plan: RemovalPlan, steps: NextSteps) -> list[str]:
    rows = [
        (image, "free" if each.status in _FREE else "blocked", each.dockerfile.file.name, steps.in_short(each))
        for each in plan.removals
        for image in each.images or ["(not known)"]
    ]
    return ["", *columns(("IMAGE", "BINARY", "DOCKERFILE", "NEXT"), rows).splitlines()] if rows else []


def error_lines(errors: list[FileError]) -> Iterator[Line]:
    for error in errors:
        yield f"error: {error}"
        # To set a Dockerfile aside would hide its install too.
        flag = "" if is_named_like_a_dockerfile(error.file) else flag_for(error.file)
        yield NextStep("  Next: mend that" + (flag and f"; or, if the file cannot run the tool, pass {flag}"), flag)


def _saying(removal: Removal) -> str:
    if removal.status in _FREE:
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


def as_data(plan: RemovalPlan, steps: NextSteps, errors: list[FileError], set_aside: int) -> Object:
    dockerfiles = [
        {
            "file": each.dockerfile.file.name,
            "lines": each.dockerfile.installs,
            "images": each.images,
            "status": each.status.value,
            "cause": each.cause,
            "blockedBy": [_use_data(use, steps) for use in each.blocked_by],
            "evidence": each.evidence,
            "next": str(steps.for_removal(each)),
        }
        for each in plan.removals
    ]
    uses = [_use_data(use, steps) for use in plan.uses]
    found = {"dockerfiles": dockerfiles, "binaries": plan.binaries, "uses": uses, "setAside": set_aside}
    return {"version": 1, **found, "errors": list(map(str, errors))}


def _use_data(use: Use, steps: NextSteps) -> Object:
    place = {"object": use.object} if use.object else {"file": use.file, "line": use.line}
    return {"image": use.image, "what": use.what, **place, "next": str(steps.for_use(use))}
