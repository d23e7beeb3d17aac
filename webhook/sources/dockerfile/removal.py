"""Works out one Dockerfile's removal, and proves it by reading the result again."""

import re

from webhook.policy.probes.command import MENTION
from webhook.sources.dockerfile.contents import Dockerfile
from webhook.sources.dockerfile.cuts import cut, line_of, lines_of
from webhook.sources.dockerfile.instructions import Obstacle
from webhook.sources.dockerfile.names import UPSTREAM
from webhook.sources.dockerfile.obstacles import find_obstacle
from webhook.sources.dockerfile.prune import prune
from webhook.sources.dockerfile.steps import Build, Role, Step
from webhook.sources.dockerfile.trace import trace
from webhook.sources.files import InputFile
from webhook.sources.interface import FileEdit
from webhook.sources.resource import Location

LARGEST_DOCKERFILE = 128 * 1024


def read_dockerfile(file: InputFile) -> Dockerfile:
    dockerfile, text = Dockerfile(file), file.text
    try:
        build = _trace(text)
    except Obstacle as obstacle:
        # Any other mention stays unexplained, and so counts as a use.
        code = [(number, line) for number, line in enumerate(text.split("\n"), 1) if not line.lstrip().startswith("#")]
        dockerfile.installs = [number for number, line in code if UPSTREAM.search(line)]
        if dockerfile.installs:
            dockerfile.obstacle = line_of(text, obstacle.offset), obstacle.reason
        return dockerfile
    dockerfile.base_images = build.images
    dockerfile.installs = sorted({lines_of(text, step)[0] for step in build.walk() if step.role is Role.INSTALL})
    if dockerfile.installs:
        try:
            dockerfile.edit = FileEdit(file, _remove(text, build))
        except Obstacle as obstacle:
            dockerfile.obstacle = line_of(text, obstacle.offset), obstacle.reason
    dockerfile.explained = {Location(file.name, line) for line in _explained(text, build)}
    return dockerfile


def _trace(text: str) -> Build:
    if len(text) > LARGEST_DOCKERFILE:
        raise Obstacle(0, f"it is larger than the limit of {LARGEST_DOCKERFILE // 1024} KiB")
    try:
        build = trace(text)
    except RecursionError:
        raise Obstacle(0, "its commands are chained or nested too deeply") from None
    if not build.stages:
        raise Obstacle(0, "it has no FROM")
    return build


def _remove(text: str, build: Build) -> str:
    prune(build)
    if obstacle := find_obstacle(build):
        raise obstacle
    result = cut(text, build)
    first = next(step for step in build.walk() if step.role is Role.INSTALL)
    unproved = Obstacle(first.span.start, "the edit would change more or less than the install")
    try:
        after = _trace(result)
    except Obstacle:
        raise unproved from None
    still_installs = any(step.role is Role.INSTALL for step in after.walk())
    # A reference to a stage that has gone would read as an image.
    if still_installs or not set(after.images) <= set(build.images) or _outline(after) != _outline(build):
        raise unproved
    return result


def _outline(build: Build) -> list[str]:
    """The words of all that stays, in order. A script that no longer parses is one step, operators and all."""
    left = [step for step in build.walk() if not step.removed and not step.bodies]
    return [word for step in left for word in re.findall(r'[^\s",]+', step.word.text)]


def _explained(text: str, build: Build) -> set[int]:
    """The lines that mention the tool only to install it, in a comment, or in the name of a stage."""
    names = "|".join(re.escape(stage.name) for stage in build.stages)
    stage_name = rf"(?:^FROM\s+(?:--\S+\s+)*|\sAS\s+|from=)(?:{names})(?![^\s,])"
    harmless = re.compile(rf"{stage_name}|\n[ \t]*#.*", re.IGNORECASE)
    unexplained = set()
    for step in build.instructions:
        code = list(harmless.sub(lambda found: " " * len(found[0]), step.word.text))
        for part in filter(_belongs_to_the_install, step.walk()):
            code[part.word.start : part.word.end] = " " * len(part.word.text)
        for found in MENTION.finditer("".join(code)):
            unexplained.add(line_of(text, step.instruction.offsets[found.start()]))
    return {number for number, line in enumerate(text.split("\n"), 1) if MENTION.search(line)} - unexplained


def _belongs_to_the_install(step: Step) -> bool:
    if step.removed or step.role is Role.INSTALL:
        return True
    return bool(step.readers) and all(each.removed or each.role is Role.INSTALL for each in step.readers)
