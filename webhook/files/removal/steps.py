"""The next step for each thing that is in the way. Commands are quoted for a shell."""

import shlex
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from webhook.files.removal.plan import Removal, RemovalPlan, Status
from webhook.files.removal.programs import is_variable
from webhook.files.removal.uses import Kind, Use
from webhook.files.sources.set_aside import COMMENT, EXTERNAL, flag_for

_IN_SHORT = {
    Status.REMOVABLE: "run this with --write",
    Status.REMOVED: "build and ship the image",
    Status.BY_HAND: "make the change above by hand",
    Status.UNKNOWN: "mend what could not be read",
    Status.NOT_CHOSEN: "name it with --dockerfile",
}


class Steps(NamedTuple):
    """The arguments of this run, so that a printed command looks at the same things."""

    reading: list[str]  # the paths, and the options that `migrate` takes too
    own: list[str]
    cluster: Sequence[str] = ()  # the options for `migrate` to use its evidence, if one was asked

    def again(self, *more: str) -> str:
        return f"`{shlex.join(['podwright', 'remove-binary', *self.reading, *self.own, *more])}`"

    def for_use(self, use: Use) -> str:
        if use.script:
            comment = "" if use.object else f"; or, if it never runs the tool, add a `{COMMENT}` comment to this line"
            if is_variable(use.script):
                return f"write the program's name in place of {use.script}{comment}"
            return f"run this command again, and name the source file of {use.script} itself, not its folder{comment}"
        if use.kind is Kind.MENTION:
            return use.next_step
        if use.kind is Kind.COMMAND:
            return "only probes have a native form, so make this command work without the tool, or keep the binary"
        if use.object:
            return "migrate its manifests with --verified, and deploy them; if you have, wait for old pods to end"
        migrate = shlex.join(["podwright", "migrate", "--write", *self.reading, *self.cluster])
        return f"run `{migrate}`, which makes a probe native or prints what to change first"

    def for_removal(self, removal: Removal) -> str:
        if removal.status is Status.BY_HAND:
            return removal.step
        if removal.taker:
            return (
                f"take the tool out of {removal.taker} first; or, if that copies from another image, "
                "name this one's with --dockerfile and --image"
            )
        if removal.deployer:
            return (
                "add its files to the paths, or check yourself that it does not run the tool; then pass "
                f"{flag_for(removal.deployer.path)}, or {EXTERNAL} for all of its kind"
            )
        if removal.lacks_evidence:
            return (
                "add the folder of its manifests to the paths, name its image with --dockerfile and --image, or ask "
                f"the cluster with -A; or, if you know that nothing runs the tool, run {self.again('--assume-unused')}"
            )
        return ""  # a use, or what was not searched, has a step of its own

    def in_short(self, removal: Removal) -> str:
        if removal.blocked_by:
            places = list(dict.fromkeys(use.place for use in removal.blocked_by))
            return f"end the use in {places[0]}" + (f", and {len(places) - 1} more" if places[1:] else "")
        if removal.taker:
            return f"edit {removal.taker} first"
        if removal.deployer:
            return f"check {removal.deployer.what}"
        return "add its manifests, or pass --assume-unused" if removal.lacks_evidence else _IN_SHORT[removal.status]

    def for_monorepo(self, plan: RemovalPlan) -> str:
        """How to let some images go while others keep the tool."""
        if pairs := [(each.dockerfile.file.name, image) for each in plan.removals for image in each.free_as]:
            command = self.again(*pair_flags(pairs))
            return f"Some Dockerfiles seem to build images that no longer need the tool. If so, run {command}."
        held = [each for each in plan.removals if each.held_only_by_known_images]
        if not held or plan.has_pairs:
            return ""
        command = self.again(*pair_flags([(held[0].dockerfile.file.name, "NAME")]))
        return f"If a Dockerfile builds none of the images above, say which image it builds: {command}."


def pair_flags(pairs: Iterable[tuple[str, str]]) -> list[str]:
    return [word for dockerfile, image in pairs for word in ("--dockerfile", dockerfile, "--image", image)]
