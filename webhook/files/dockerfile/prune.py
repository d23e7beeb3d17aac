"""Marks the steps that go: the tool's own, and then all that served only them."""

import re
from itertools import pairwise

from webhook.files.dockerfile.steps import Build, Role, Stage, Step
from webhook.probes.rules.command import MENTION

_DOWNLOAD_SETTING = re.compile(rf"\w*{MENTION.pattern}_\w*(?:VERSION|TAG|URL|SHA|SUM)", re.IGNORECASE)
_IDLE = (Role.INERT, Role.SEQUENCE, Role.DEFINITION)


def prune(build: Build) -> None:
    """From the end, since whatever depends on a step comes after it."""
    for step in build.walk():
        if step.is_the_tools and step.instruction.keyword != "FROM" and not step.problem:
            step.remove()
    openings = {stage.steps[0]: stage for stage in build.stages[:-1]}
    run_follows = False
    for step in reversed(build.instructions):
        if step.instruction.keyword == "RUN":
            if any(each.removed for each in step.walk()):
                _prune(step, work_follows=False)
            run_follows |= not step.removed
        elif step.parts:
            _prune(step, work_follows=run_follows or step.instruction.keyword == "ENV")
        elif step in openings and _fed_only_the_tool(openings[step]):
            _drop(openings[step])
    users: dict[Stage | None, str | None] = {None: None}
    for stage in build.stages:
        users[stage] = _drop_user_switches(stage, users[stage.parent])
    _drop_empty_last_stage(build)


def _prune(step: Step, *, work_follows: bool) -> None:
    """`work_follows` if a later program could inherit a definition without naming it."""
    if step.role is Role.DEFINITION:
        is_local = step.instruction.keyword == "RUN" and not work_follows
        served = step.readers or is_local or _DOWNLOAD_SETTING.match(step.word.text)
        step.removed = bool(served) and _is_unread(step, set(), work_follows=work_follows)
    if step.removed or not step.parts:
        return
    is_whole = step.role is Role.BLOCK or any(each.joint and each.joint.text == "||" for each in step.parts)
    if is_whole and _is_spent(step, (*_IDLE, Role.BLOCK, Role.CONTROL), work_follows=work_follows):
        step.remove()
    elif step.role is Role.SEQUENCE:
        is_script, follows = step.instruction.keyword == "RUN", work_follows
        for part in reversed(step.parts):
            _prune(part, work_follows=follows)
            follows |= is_script and not part.removed
        idle = _IDLE if is_script else (Role.INERT, Role.SEQUENCE)
        if any(each.removed for each in step.parts) and _is_spent(step, idle, work_follows=work_follows):
            step.remove()


def _is_spent(group: Step, idle: tuple[Role, ...], *, work_follows: bool) -> bool:
    """Whether it served the tool, and what is left of it has no effect."""
    inside = set(group.walk())
    left = [each for each in inside if not each.removed]
    if not all(each.role in idle for each in left):
        return False
    definitions = [each for each in left if each.role is Role.DEFINITION]
    served = len(left) < len(inside) or any(reader.removed for each in definitions for reader in each.readers)
    inherited = work_follows and not (group.role is Role.BLOCK and group.word.text.startswith("("))
    return served and all(_is_unread(each, inside, work_follows=inherited) for each in definitions)


def _is_unread(definition: Step, inside: set[Step], *, work_follows: bool) -> bool:
    is_named = any(not each.removed and each not in inside and each is not definition for each in definition.readers)
    return not is_named and (definition.private or not work_follows)


def _fed_only_the_tool(stage: Stage) -> bool:
    """One that nothing names is an image of its own, which --target may build."""
    is_read = bool(stage.referrers) or stage.steps[0].role is Role.INSTALL
    left = [each for step in stage.steps[1:] for each in step.walk() if not each.removed]
    works = any(each.role is Role.WORK or each.is_the_tools for each in left)
    return is_read and not works and all(step.removed for step in stage.referrers)


def _drop(stage: Stage) -> None:
    for step in stage.steps:
        step.remove()


def _drop_user_switches(stage: Stage, inherited: str | None) -> str | None:
    """`USER root`, the install, and `USER app` again. Returns the stage's last user."""
    steps = stage.steps
    switches = [at for at, step in enumerate(steps) if step.instruction.keyword == "USER"]
    user = inherited
    for first, second in pairwise([*switches, len(steps)]):
        between, name = steps[first + 1 : second], steps[first].instruction.arguments[0].text
        is_spent = between and second < len(steps) and all(step.removed for step in between)
        if is_spent or (name == user and "$" not in name and steps[first - 1].removed):
            steps[first].remove()
        else:
            user = name
    return user


def _drop_empty_last_stage(build: Build) -> None:
    """The stage before it then is the image, so that must be the one that it starts from."""
    *others, last = build.stages
    left = [stage for stage in others if not stage.steps[0].removed]
    opening, *steps = last.steps
    is_plain = not last.name and not opening.instruction.flags and "$" not in opening.word.text
    sets_off_triggers = last.parent and any(step.instruction.keyword == "ONBUILD" for step in last.parent.steps)
    if is_plain and not sets_off_triggers and left[-1:] == [last.parent] and steps and all(s.removed for s in steps):
        _drop(last)
