"""What a pruned build would break or hide."""

import posixpath
from collections.abc import Iterator

from webhook.policy.probes.command import MENTION
from webhook.sources.dockerfile.instructions import Obstacle
from webhook.sources.dockerfile.names import is_system_folder, is_within
from webhook.sources.dockerfile.prune import folder_of, has_other_files
from webhook.sources.dockerfile.steps import Build, Role, Stage, Step, Sweep


def find_obstacle(build: Build) -> Obstacle | None:
    found = [
        *(each for step in build.walk() if not step.removed for each in _in_step(step)),
        *(each for stage in build.stages for each in _in_stage(stage, build)),
        *(each for sweep in build.sweeps if not sweep.step.removed for each in _in_sweep(sweep)),
    ]
    return min(
        (Obstacle(step.span.start, reason) for step, reason in found), key=lambda each: each.offset, default=None
    )


def _in_step(step: Step) -> Iterator[tuple[Step, str]]:
    if step.problem:
        yield step, step.problem
    elif step.role is Role.INSTALL:
        yield step, "a stage that is built on the tool's own image is still needed"
    for body in step.bodies:
        left = [each for each in body if not each.removed]
        if body and not left:
            yield body[0], "one branch installs the tool, and another does other work"
        for each in body:
            joint = each.joint.text if each.joint else ""
            is_fallback = joint == "||" and (each.removed or left[:1] == [each])
            if is_fallback or (joint == "&" and len(left) < len(body)):
                yield each, f"the install is tied to other work by {joint}"


def _in_stage(stage: Stage, build: Build) -> Iterator[tuple[Step, str]]:
    files = stage.scope.files
    if stage is build.stages[-1] or not stage.referrers:
        for path, step in files.tools.items():
            if not MENTION.search(path.rpartition("/")[2]) and not files.is_scratch(path):
                yield step, f"the tool is renamed to {path}, so its uses cannot be seen"
        if stage.scope.detour:
            yield stage.steps[0], "the image's working directory is the tool's sources"
    for folder, maker in files.folders:
        if not maker.removed or is_system_folder(folder) or maker.instruction.keyword == "RUN":
            continue
        makers = [step for made, step in files.folders if is_within(made, folder) and not step.removed]
        for path, step in files.named:
            needs_it = step.instruction.keyword == "RUN" and not step.removed and is_within(path, folder)
            if needs_it and maker.span < step.span and not any(each.span < step.span for each in makers):
                yield step, f"it needs {folder}, which only the tool's install may have made"


def _in_sweep(sweep: Sweep) -> Iterator[tuple[Step, str]]:
    folder = folder_of(sweep.pattern)
    if is_system_folder(folder) and sweep.pattern in (folder, posixpath.join(folder, "*")):
        return
    makers = [step for made, step in sweep.stage.scope.files.folders if is_within(made, folder)]
    exists = not makers or any(not step.removed for step in makers)
    if not has_other_files(sweep) and not (exists and folder == sweep.pattern):
        yield sweep.step, f"{sweep.pattern} may be empty or absent without the tool"
