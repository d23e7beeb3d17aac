"""The reasons to leave a Dockerfile whole: without the tool, it might build a different image."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from webhook.files.dockerfile.disk import GO_FOLDERS, USUAL_FOLDERS, lineage
from webhook.files.dockerfile.script import path_of, words_of
from webhook.files.dockerfile.steps import Build, BuildState, Role, Stage, Step
from webhook.probes.rules.command import MENTION

_STOPS_ON_ERROR = re.compile(r"\b(?:set|\w*sh)(?:\s+(?:-\w+|pipefail|nounset|<<\S+))*?\s+(?:-[a-z]*e|errexit)")
_STATUS = "without the install after it, a failure of this command that is ignored today would stop the build"
_SKIPPED = "the install before it may fail unnoticed, so this command may not run today"


def obstacles(build: Build) -> Iterator[tuple[int, str]]:
    """Each with its place in the file."""
    for step in build.walk():
        if not step.removed:
            yield from ((each.start, reason) for each, reason in _in_step(step))
    for step, shell in build.shells.items():
        if not step.removed and any(each.removed for each in step.walk()):
            yield from ((each.start, reason) for each, reason in _in_exit_status(step, shell))
    for step, word in indirect_uses(build).items():
        yield step.start, f"it may run the tool as {word}"
    yield from _no_longer_built(build)
    for stage in build.stages:
        if stage is build.stages[-1] or not (stage.steps[0].removed or stage.referrers):
            yield from _in_image(stage)


def _no_longer_built(build: Build) -> Iterator[tuple[int, str]]:
    """The builder skips a stage that nothing uses, and with it any tests that the stage runs."""
    stage_of = {step: stage for stage in build.stages for step in stage.steps}
    needs: dict[Stage | None, list[tuple[Step, Stage]]] = defaultdict(list)  # each with the step that names it
    for stage in build.stages:
        for step in stage.referrers:
            needs[stage_of.get(step)].append((step, stage))

    def built_for(goal: Stage, *, after_the_edit: bool) -> set[Stage]:
        built, waiting = {goal}, [goal]
        while waiting:
            for step, stage in needs[waiting.pop()]:
                if stage not in built and not (after_the_edit and step.removed):
                    built.add(stage)
                    waiting.append(stage)
        return built

    if not any(step.removed for stage in build.stages for step in stage.referrers):
        return
    kept = [stage for stage in build.stages if not stage.steps[0].removed]
    for goal in (stage for stage in build.stages if stage is build.stages[-1] or not stage.referrers):
        after = built_for(kept[-1] if goal is build.stages[-1] else goal, after_the_edit=True)
        for stage in built_for(goal, after_the_edit=False) - after:
            runs = (each for step in stage.steps if step.instruction.keyword == "RUN" for each in step.walk())
            if work := next((each for each in runs if each.role is Role.WORK and not each.removed), None):
                yield work.start, "its stage is built only for the tool, so this command would no longer run"


def _in_step(step: Step) -> Iterator[tuple[Step, str]]:
    if step.problem:
        yield step, step.problem
    elif step.role is Role.INSTALL:
        yield step, "a stage that is built on the tool's own image is still needed"
    if step.role is Role.BLOCK and any(each.removed for each in step.walk()):
        yield step, "the install shares a branch, loop or group with other work"
    for before, after in pairwise(step.parts):
        if after.joint and after.joint.text in ("||", "&") and (before.removed or after.removed):
            yield after, f"the install is tied to other work by {after.joint.text}"


def _in_exit_status(run: Step, shell: str) -> Iterator[tuple[Step, str]]:
    """The last command decides whether a RUN fails. Under `set -e`, so does the last link of every chain."""
    text, last = run.word.text, run.parts[-1]
    opening = next(each for each in run.parts[0].walk() if not each.parts)
    may_stop = _STOPS_ON_ERROR.search(f"{shell} {text}") or re.search(r"(?:^|[;&]|RUN)\s*(?:\.|source) ", text, re.M)
    stops = _STOPS_ON_ERROR.search(f"{shell} {text[: opening.word.end]}") and not re.search(r"set \+", text)
    left = [each for each in run.parts if not each.removed]
    for statement in left:
        is_chain = any(each.joint and each.joint.text in ("&&", "||") for each in statement.parts)
        end = [each for each in statement.parts if not each.removed][-1] if is_chain else statement
        is_plain = not is_chain and statement.role is not Role.BLOCK and not statement.word.text.startswith("!")
        if statement is left[-1] and statement is not last and not (stops and is_plain):
            if is_chain or not _cannot_fail(statement):
                yield statement, _STATUS
        elif is_chain and statement is not last and may_stop and statement.parts[-1].removed and not _cannot_fail(end):
            yield end, _STATUS
        if is_chain:
            yield from _guarded_by_the_install(statement, run)
        if re.search(r"\$\{?(?:[?!]|_\b|PIPESTATUS|OLDPWD)", statement.word.text):
            yield statement, "it reads what the command before it left, which may be the install"


def _guarded_by_the_install(chain: Step, run: Step) -> Iterator[tuple[Step, str]]:
    """The links that stay, and that a failed install skips or sets off in a build that still succeeds."""
    in_background = re.match(r"\s*&", run.instruction.text[chain.word.end :])
    decides_the_build = chain is run.parts[-1] and not in_background
    follows_the_install = False
    for at, link in enumerate(chain.parts):
        if follows_the_install and not link.removed and link.role is not Role.INERT:
            # A failure jumps to the next ||. Even `set -e` overlooks it in any link but the last.
            rescue = next((each for each in chain.parts[at:] if each.joint and each.joint.text == "||"), None)
            exits = rescue and not in_background and re.fullmatch(r"exit [1-9]\d?", rescue.word.text)
            if not exits and (rescue or not decides_the_build):
                yield link, "the install is tied to other work by ||" if link is rescue else _SKIPPED
        follows_the_install |= any(each.removed and not _cannot_fail(each) for each in link.walk())


def _cannot_fail(step: Step) -> bool:
    return step.role is Role.INERT or (step.role is Role.DEFINITION and not re.search(r"^cd|[(`]", step.word.text))


def _in_image(stage: Stage) -> Iterator[tuple[int, str]]:
    disk = stage.state.disk
    for path, is_binary in disk.own.items():
        in_sources = any(disk.own.get(each) is False for each in lineage(path))
        if is_binary and not in_sources and not MENTION.search(path.rpartition("/")[2]):
            yield disk.origins[path], f"the tool is renamed to {path}, so its uses cannot be seen"
    for folder in disk.owed.keys() - USUAL_FOLDERS - GO_FOLDERS:
        yield disk.origins[folder], f"removing the install may also remove the folder {folder}, so create it first"
    if stage.state.detour:
        yield stage.steps[0].start, "the image's working directory is the tool's sources"


def indirect_uses(build: Build) -> dict[Step, str]:
    """The image's commands that run the tool without spelling its name, each with the word that stands for it."""
    return {
        step: word
        for stage in build.stages
        for step in stage.commands.values()
        if not MENTION.search(step.word.text)
        for word in words_of(stage.state, " ".join(each.text for each in step.instruction.arguments))
        if _is_the_binary(stage.state, word)
    }


def _is_the_binary(state: BuildState, word: str) -> bool:
    path = path_of(state, word)
    names_a_file = posixpath.basename(path).strip("*")  # unlike a class path, which takes a whole folder
    matches = state.disk.covered(path).items() if names_a_file else ()
    return any(each == match and state.disk.own[each] for each, match in matches)
