"""Marks the steps that go: the install, and then all that served only it."""

import posixpath
import re
from fnmatch import fnmatchcase
from itertools import pairwise

from webhook.policy.probes.command import MENTION
from webhook.sources.dockerfile.names import is_system_folder, is_within
from webhook.sources.dockerfile.steps import Build, Role, Stage, Step, Sweep

_ABOUT_THE_DOWNLOAD = re.compile(rf"\w*{MENTION.pattern}_\w*(?:VERSION|TAG|URL|SHA|SUM)", re.IGNORECASE)


def prune(build: Build) -> None:
    steps = list(build.walk())
    for step in steps:
        is_ours = step.role in (Role.INSTALL, Role.HANDLING) and step.instruction.keyword != "FROM"
        if is_ours and not step.problem:
            step.remove()
    removed_more = True
    while removed_more:
        left = [step for step in steps if not step.removed]
        for step in reversed(left):
            if _served_only_the_tool(step):
                step.remove()
        for sweep in build.sweeps:
            if _takes_nothing(sweep):
                sweep.step.remove()
        for stage in build.stages[:-1]:
            if _fed_only_the_tool(stage):
                _drop(stage)
        removed_more = any(step.removed for step in left)
    for stage in build.stages:
        _drop_user_switches(stage)
    _drop_empty_last_stage(build)


def has_other_files(sweep: Sweep) -> bool:
    """Whether a step that stays names, or may build, a file that the sweep takes."""
    files, pattern = sweep.stage.scope.files, sweep.pattern
    named = [path for path, step in files.named if not step.removed and step.span < sweep.step.span]
    if any(fnmatchcase(path, pattern) or is_within(path, pattern) for path in named):
        return True
    builders = [step for stage in sweep.stage.lineage() for step in stage.walk() if step.builds and not step.removed]
    if folder_of(pattern).endswith("/go/bin"):
        return any(re.search(r"\binstall\b", step.word.text) for step in builders)
    return any(step.span < sweep.step.span and not step.word.text.startswith("go ") for step in builders)


def folder_of(pattern: str) -> str:
    return posixpath.dirname(pattern) if re.search(r"[*?\[]", pattern) else pattern


def _served_only_the_tool(step: Step) -> bool:
    if step.role is Role.DEFINITION:
        dependents = step.readers + step.bystanders
        if step.instruction.keyword == "RUN":
            served = bool(dependents)
        else:
            served = bool(step.readers or _ABOUT_THE_DOWNLOAD.match(step.word.text))
        return served and not step.pinned and all(each.removed for each in dependents)
    if step.role is not Role.GROUP:
        return False
    inside = set(step.walk())
    left = [each for each in inside if not each.removed]
    return len(left) < len(inside) and all(_is_idle(each, inside) for each in left)


def _is_idle(step: Step, inside: set[Step]) -> bool:
    if step.role is Role.DEFINITION and step.instruction.keyword == "RUN":
        return all(each.removed or each in inside for each in step.readers + step.bystanders)
    return step.role in (Role.INERT, Role.GROUP)


def _only_prepares(stage: Stage) -> bool:
    working = (Role.WORK, Role.USE, Role.INSTALL, Role.HANDLING)
    return not any(step.role in working and not step.removed for step in stage.walk() if step is not stage.steps[0])


def _takes_nothing(sweep: Sweep) -> bool:
    folder = folder_of(sweep.pattern)
    is_own = not is_system_folder(folder) and any(made == folder for made, _ in sweep.stage.scope.files.folders)
    others = [step for stage in sweep.stage.lineage() for step in stage.walk() if step.role is Role.WORK]
    return is_own and all(step.removed or step.span >= sweep.step.span for step in others)


def _fed_only_the_tool(stage: Stage) -> bool:
    """One that nothing names is an image of its own, which --target may build."""
    is_read = bool(stage.referrers) or stage.steps[0].role is Role.INSTALL
    return is_read and all(step.removed for step in stage.referrers) and _only_prepares(stage)


def _drop(stage: Stage) -> None:
    for step in stage.steps:
        step.remove()


def _drop_user_switches(stage: Stage) -> None:
    """`USER root`, the install, and `USER app` again."""
    steps = [step for each in stage.lineage() for step in each.steps]
    switches = [at for at, step in enumerate(steps) if step.instruction.keyword == "USER" and not step.removed]
    users = [[word.text for word in steps[at].instruction.arguments] for at in switches]
    for number, (first, second) in enumerate(pairwise(switches)):
        between = steps[first + 1 : second]
        if between and all(step.removed for step in between) and steps[first] in stage.steps:
            steps[first].remove()
            if number and users[number - 1] == users[number + 1] and not steps[switches[number - 1]].removed:
                steps[second].remove()


def _drop_empty_last_stage(build: Build) -> None:
    """The stage before it then is the image, so that must be the one that it starts from."""
    *others, last = build.stages
    left = [stage for stage in others if not stage.steps[0].removed]
    opening, *steps = last.steps
    is_plain = not last.name and not opening.instruction.flags
    if is_plain and left and last.parent is left[-1] and steps and all(step.removed for step in steps):
        _drop(last)
