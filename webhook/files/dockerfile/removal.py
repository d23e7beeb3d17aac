"""Works out one Dockerfile's removal, and proves it by reading the result again."""

import re

from webhook.files.dockerfile.cuts import Lines, cut
from webhook.files.dockerfile.instructions import Obstacle
from webhook.files.dockerfile.obstacles import indirect_uses, obstacles
from webhook.files.dockerfile.prune import prune
from webhook.files.dockerfile.source import Dockerfile
from webhook.files.dockerfile.steps import Build, Role, Step
from webhook.files.dockerfile.trace import FROM_FLAG, trace
from webhook.files.sources.files import InputFile
from webhook.files.sources.interface import FileEdit
from webhook.files.sources.mentions import LONGEST_QUOTE, Mention, MentionKind
from webhook.files.sources.resource import Location
from webhook.probes.rules.command import MENTION
from webhook.reports.problem import NextStep, Problem

LARGEST_DOCKERFILE = 128 * 1024
_RUNS_IT = re.compile(r"^\s*(?:HEALTHCHECK|CMD|ENTRYPOINT)\b|-addr\b", re.IGNORECASE)
_STAGE_NAME = re.compile(r"(?:^FROM\s+(?:--\S+\s+)*|\sAS\s+|from=)([^\s,]+)", re.IGNORECASE)
_LINES_SHOWN = 12


def read_dockerfile(file: InputFile) -> Dockerfile:
    dockerfile, lines = Dockerfile(file), Lines(file.text)
    mentions = {number: line for number, line in enumerate(lines.texts, 1) if MENTION.search(line)}
    try:
        build = _trace(file.text)
    except Obstacle as obstacle:
        _guess(dockerfile, mentions)
        _leave(dockerfile, lines, obstacle, dockerfile.installs, [])
        return dockerfile
    dockerfile.copies_tool_from = build.tool_origins
    dockerfile.installs = sorted({lines.index(step.start) + 1 for step in build.walk() if step.role is Role.INSTALL})
    if dockerfile.installs:
        try:
            dockerfile.edit = FileEdit(file, _remove(file.text, build))
            dockerfile.dropped_stages = [stage.name for stage in build.stages if stage.steps[0].removed]
        except Obstacle as obstacle:
            shown = {lines.index(step.start) + 1 for step in build.walk() if step.is_the_tools}
            _leave(dockerfile, lines, obstacle, sorted(shown), _dependent_lines(build, lines))
    uses = {lines.index(offset) + 1 for offset in _other_mentions(build)}
    dockerfile.explained = {Location(file.name, line) for line in mentions.keys() - uses}
    _report_indirect_uses(dockerfile, build, lines)
    return dockerfile


def _report_indirect_uses(dockerfile: Dockerfile, build: Build, lines: Lines) -> None:
    """Only a line that names the tool is accounted for, so a line of the install answers for each of them."""
    installs = sorted(each for each in dockerfile.explained if each.line in dockerfile.installs)
    for install, (step, word) in zip(
        installs or sorted(dockerfile.explained), indirect_uses(build).items(), strict=False
    ):
        at, keyword = lines.index(step.start), step.instruction.keyword
        what = f"{'an' if keyword == 'ENTRYPOINT' else 'a'} {keyword} that may run the tool as {word[:LONGEST_QUOTE]}"
        kind = MentionKind.HEALTHCHECK if keyword == "HEALTHCHECK" else MentionKind.OTHER
        dockerfile.explained.remove(install)
        dockerfile.uses[install] = Mention(install.file, at + 1, lines.texts[at].strip()[:LONGEST_QUOTE], what, kind)


def _dependent_lines(build: Build, lines: Lines) -> list[int]:
    """Those with other work that may break once the install is gone."""
    others = {step.start for step in build.walk() if step.instruction.keyword != "FROM"}
    others -= {step.start for step in build.walk() if step.is_the_tools}
    return sorted({lines.index(offset) + 1 for offset, _ in obstacles(build) if offset in others})


def _guess(dockerfile: Dockerfile, mentions: dict[int, str]) -> None:
    """In a file that cannot be read, each mention is taken for the install unless it plainly runs the tool."""
    text = dockerfile.file.text
    others = [number for number, line in mentions.items() if not _RUNS_IT.search(line)]
    dockerfile.installs = [number for number in others if not mentions[number].lstrip().startswith("#")]
    dockerfile.explained = {Location(dockerfile.file.name, number) for number in others}
    if any(FROM_FLAG.search(line) for line in mentions.values()):
        images = re.findall(r"(?im)^FROM\s+(?:--\S+\s+)*(\S+)", text) + FROM_FLAG.findall(text)
        dockerfile.copies_tool_from = [] if any(map(MENTION.search, images)) else images


def _leave(dockerfile: Dockerfile, lines: Lines, obstacle: Obstacle, shown: list[int], dependent: list[int]) -> None:
    if shown:
        mend = f"change {_listed(dependent)} to work without the install, " if dependent else ""
        step = f"take the tool out of {_listed(shown)} yourself, {mend}then build the image to check it"
        line = f"line {lines.index(obstacle.offset) + 1}"
        dockerfile.obstacle = Problem(code="by-hand", subject=line, cause=obstacle.reason, next_step=NextStep(step))


def _listed(numbers: list[int]) -> str:
    more = " and more" if numbers[_LINES_SHOWN:] else ""
    return f"line{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:_LINES_SHOWN]))}{more}"


def _trace(text: str) -> Build:
    if len(text) > LARGEST_DOCKERFILE:
        raise Obstacle(0, f"the file is too large to edit: the limit is {LARGEST_DOCKERFILE // 1024} KiB")
    try:
        if "\0" in text:
            raise Obstacle(text.index("\0"), "it holds a NUL character")
        return trace(text)
    except RecursionError:
        raise Obstacle(0, "the file cannot be parsed: its commands are nested too deeply") from None
    except Obstacle as obstacle:
        raise Obstacle(obstacle.offset, f"the file cannot be parsed: {obstacle.reason}") from None


def _remove(text: str, build: Build) -> str:
    prune(build)
    if obstacle := min(obstacles(build), default=None):
        raise Obstacle(*obstacle)
    result = cut(text, build)
    first = next(step for step in build.walk() if step.role is Role.INSTALL)
    unproved = Obstacle(first.start, "the edit would change more or less than the install")
    try:
        after = _trace(result)
    except Obstacle:
        raise unproved from None
    still_installs = any(step.role is Role.INSTALL for step in after.walk())
    # A reference to a stage that has gone would read as an image.
    if still_installs or not set(after.images) <= set(build.images) or _outline(after) != _outline(build):
        raise unproved
    return result


def _outline(build: Build) -> list[list[str]]:
    """The words of all that stays, step by step."""
    return [step.word.text.split() for step in build.walk() if not step.removed and not step.parts]


def _other_mentions(build: Build) -> list[int]:
    """Where the tool is mentioned other than to install it, in a comment, or in the name of a stage."""
    names, offsets = {stage.name for stage in build.stages}, []
    for step in build.instructions:
        if MENTION.search(text := step.word.text):
            code = list(text)
            harmless = [found.span() for found in _STAGE_NAME.finditer(text) if found[1].lower() in names]
            harmless += [found.span() for found in re.finditer(r"\n[ \t]*#.*", text)]
            for start, end in [*harmless, *(each.word[:2] for each in step.walk() if _belongs_to_the_install(each))]:
                code[start:end] = " " * (end - start)
            offsets += [step.instruction.offsets[found.start()] for found in MENTION.finditer("".join(code))]
    return offsets


def _belongs_to_the_install(step: Step) -> bool:
    if step.removed or step.is_the_tools:
        return True
    if step.parts and step.instruction.keyword != "ARG" and step.instruction.keyword != "ENV":
        working = [each for each in step.parts if each.role is not Role.INERT]
        return bool(working) and all(each.is_the_tools for each in working)
    return bool(step.readers) and all(each.removed or each.is_the_tools for each in step.readers)
