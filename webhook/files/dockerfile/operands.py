"""COPY, cp, chmod and their like, in which the tool may be one operand of several."""

import posixpath
import re

from webhook.files.dockerfile.disk import IN_THE_TOOLS_IMAGE, WILDCARD, Disk, lineage
from webhook.files.dockerfile.instructions import Word
from webhook.files.dockerfile.names import is_remote, is_tool_address, is_tool_file
from webhook.files.dockerfile.steps import BuildState, Role, Step

# The options that change nothing but the operands.
FILE_COMMANDS = {
    "cp": "-[afprRv]+",
    "mv": "-[fv]+",
    "ln": "-[sfv]+",
    "install": r"-[Dv]*(?:[mog]\w*)?|--(?:mode|owner|group)=.*",
    "chmod": "-[Rvf]+",
    "chown": "-[Rvfh]+",
    "chgrp": "-[Rvfh]+",
    "rm": "-[rRfv]+",
    "mkdir": "-[pv]+",
    "strip": "-s",
}
_MOVERS = ("cp", "mv", "ln", "install")


def split(step: Step, state: BuildState, words: list[Word]) -> list[Step]:
    step.role, step.parts = Role.SEQUENCE, [Step(step.instruction, word, Role.INERT) for word in words]
    for at, part in enumerate(step.parts):
        state.read(part, part.word.text)
        if at and step.instruction.exec_form and (comma := step.instruction.text.find(",", words[at - 1].end)) > 0:
            part.joint = step.instruction.word(comma, comma + 1)
    return step.parts


def needs_folder(folder: str) -> str:
    return f"it may need {folder}, a folder that the tool's install may have created"


def dependence(disk: Disk, path: str, *, takes_any_files: bool) -> str:
    """Why a step that stays and names this path may need the install."""
    disk.named.add(path)
    if disk.is_own(path):
        return "it handles the tool in a way whose effects are not known"
    fixed = posixpath.dirname(WILDCARD.split(path)[0]) if WILDCARD.search(path) else path
    if folder := next((each for each in lineage(fixed) if each in disk.owed), None):
        return needs_folder(folder)
    if leftover := disk.leftover_at(path):
        return f"it may need {leftover}, which the tool's install may have created or filled"
    if WILDCARD.search(path):
        if disk.covered(path) and not (takes_any_files and disk.has_other_match(path)):
            return f"{path} matches the tool, and may match nothing without it"
    elif not takes_any_files and path != "/" and any(posixpath.dirname(each) == path for each in disk.covered(path)):
        return f"it may read the tool in {path}"
    return ""


def claim(step: Step, state: BuildState, path: str, *, binary: bool) -> None:
    """A step of the tool's writes this path."""
    disk = state.disk
    if path.startswith("/dev/") or (not disk.is_own(path) and (path in disk.named or path in disk.folders)):
        step.problem = f"it writes {path}, which other work uses too"
    disk.add_own(path, step.start, binary=binary)
    disk.may_lack_it |= state.conditional


def transfer(state: BuildState, operands: list[Step], origin: Disk | None, manner: str | None) -> None:
    """The last operand is the target. `manner` is how missing folders are made, if they are."""
    *sources, target = operands
    disk, value = state.disk, state.expand(target.word.text)
    goal = state.path(value)
    is_spelt_as_folder = value.endswith(("/", "/.")) or value == "."
    into = is_spelt_as_folder or disk.is_folder(goal)
    for source in sources:
        name = state.expand(source.word.text)
        path = state.path(name) if origin is disk else posixpath.normpath("/" + name.lstrip("/"))
        if origin and IN_THE_TOOLS_IMAGE in origin.own and path in ("/ko-app", "/ko-app/*"):
            name, path, into = IN_THE_TOOLS_IMAGE, IN_THE_TOOLS_IMAGE, into or path == "/ko-app"
        landing = posixpath.join(goal, posixpath.basename(path)) if into or len(sources) > 1 else goal
        is_folder = name.endswith(("/", ".")) or bool(origin and origin.is_folder(path))
        is_named = (is_tool_file(path) or is_tool_address(name) or is_tool_file(landing)) and not is_folder
        if (origin and origin.is_own(path)) or (is_named and " " not in name):
            source.role = Role.INSTALL
            is_tree = is_folder or re.search(r"\.(?:git|tar|tgz|zip)\b|/cmd/[^/]*$", path)
            if is_tree or (len(sources) > 1 and not into):
                source.problem = "it may bring in more than the tool, or make its target a folder"
            if manner is not None:
                disk.owe(posixpath.dirname(landing), source.start, manner)
            claim(source, state, landing, binary=origin.own.get(path, True) if origin else True)
            continue
        source.role = Role.WORK
        if manner is not None and not state.conditional:
            disk.add_folder(goal if is_spelt_as_folder and not is_folder else posixpath.dirname(goal), manner)
        source.problem = dependence(disk, goal, takes_any_files=True)
        if origin and not is_remote(name):
            source.problem = source.problem or dependence(origin, path, takes_any_files=True)
            for each, match in origin.covered(path).items():
                # cp takes a folder itself into another, and COPY only what it holds.
                keeps_name = into and (each == match or (origin is disk and not name.endswith("/.")))
                inner = posixpath.relpath(each, posixpath.dirname(match) if keeps_name else match)
                disk.add_own(posixpath.normpath(posixpath.join(goal, inner)), source.start, binary=origin.own[each])
            inside = [each.removeprefix(path) for each in origin.leftovers if each.startswith(f"{path}/")]
            disk.leftovers.update(start.rstrip("/") + each for each in inside for start in (goal, landing))
        if is_folder and origin is not disk:
            disk.add_folder(goal)
            if origin is None:
                disk.from_context.add(goal)
        elif not state.conditional and not is_folder and (not into or origin is disk or "." in name.lstrip("./")):
            disk.add_file(landing)  # into a folder, COPY would empty a source that is a folder itself


def handle(step: Step, state: BuildState, words: list[Word], program: str) -> None:
    """One of FILE_COMMANDS."""
    disk, operands, options = state.disk, [], ""
    parts = iter(split(step, state, words)[1:])
    for part in parts:
        if not part.word.text.startswith("-"):
            operands.append(part)
            continue
        options += part.word.text
        if program == "install" and re.fullmatch("-[Dv]*[mog]", part.word.text):
            next(parts, None)
    if program in _MOVERS and len(operands) > 1:
        paths = [state.path(state.expand(each.word.text)) for each in operands[:-1]]
        transfer(state, operands, disk, "install" if "D" in options else None)
        for operand, path in zip(operands, paths, strict=False):
            if program == "mv":
                if operand.is_the_tools and not disk.is_own(path) and not disk.is_vendored(path):
                    operand.problem = f"it takes {path} away from where other work put it"
                disk.delete(path)
                disk.forget(path)
        return
    for operand in operands[program.startswith("ch") :]:
        value = state.expand(operand.word.text)
        path = state.path(value)
        if program == "mkdir" and is_tool_file(path):
            disk.owe(posixpath.dirname(path), operand.start, "mkdir")
            claim(operand, state, path, binary=False)
        if (disk.is_own(path) and program not in _MOVERS) or (program.startswith("ch") and disk.is_vendored(path)):
            operand.role = Role.HANDLING
        else:
            operand.role = Role.PREPARATION if program in ("rm", "mkdir") else Role.WORK
            if program != "rm" or "f" not in options or disk.owed:
                paths = [state.path(each) for each in value.split()]
                operand.problem = max((dependence(disk, each, takes_any_files=True) for each in paths), default="")
            if program == "mkdir" and not state.conditional:
                disk.add_folder(path)
            elif program == "rm":
                disk.forget(path)
        if program == "rm" and not state.conditional:
            disk.delete(path)
