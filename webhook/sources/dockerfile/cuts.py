"""The text of a pruned build, in which all that stays is unchanged."""

import re
from collections.abc import Iterator
from itertools import groupby

from webhook.documents.splice import Splice, apply_splices
from webhook.sources.dockerfile.names import TOPIC
from webhook.sources.dockerfile.steps import Build, Step

_DIRECTIVE = re.compile(r"\s*#\s*(?:syntax|escape|check)\s*=", re.IGNORECASE)
_COMMENT_LINE = re.compile(r"\n[ \t]*#")
_TRAILING_COMMENT = re.compile(r"(?:[ \t]+#[^\r\n]*)?")


def line_of(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def lines_of(text: str, step: Step) -> range:
    start, end = step.span
    return range(line_of(text, start), line_of(text, end - 1) + 1)


def cut(text: str, build: Build) -> str:
    splices = {*_whole_lines(text, build), *_renumbered(build)}
    for step in build.walk():
        if not step.removed:
            splices.update(splice for body in step.bodies for splice in _from_sequence(text, body))
    result = apply_splices(text, splices)
    return result if text.endswith("\n") else result.removesuffix("\n").removesuffix("\r")


def _renumbered(build: Build) -> Iterator[Splice]:
    for step, word, index in build.indexes:
        before = [stage for stage in build.stages[:index] if not stage.steps[0].removed]
        if not step.removed and len(before) != index:
            yield Splice(*step.instruction.in_file(word), str(len(before)))


def _from_sequence(text: str, body: list[Step]) -> Iterator[Splice]:
    """Each run of removed steps takes the separators before it, or at the start those after it."""
    runs = [list(run) for _, run in groupby(body, key=lambda step: step.removed)]
    for at, run in enumerate(runs):
        if not run[0].removed:
            continue
        end = _end(text, run[-1])
        if at:
            yield Splice(_end(text, runs[at - 1][-1]), end, "")
            continue
        start, following = _with_comments(text, run[0].span.start), runs[1][0]
        if not _COMMENT_LINE.search(text, end, following.span.start):
            yield Splice(start, following.span.start, "")
            continue
        # The comment is about what follows, and must stay on a line of its own.
        operator = following.instruction.in_file(following.joint) if following.joint else (end, end)
        for first, last in ((start, end), operator):
            yield Splice(first, len(text) - len(text[last:].lstrip(" \t")), "")
        if not following.joint and (line_end := re.compile(r"\r?\n[ \t]*").match(text, end)):
            yield Splice(*line_end.span(), "")


def _end(text: str, step: Step) -> int:
    comment = _TRAILING_COMMENT.match(text, step.span.end)
    return comment.end() if comment and step.instruction.heredocs else step.span.end


def _with_comments(text: str, start: int) -> int:
    *above, indent = text[:start].split("\n")
    while not indent.strip() and above and above[-1].lstrip().startswith("#") and TOPIC.search(above[-1]):
        line = above.pop()
        start -= len(indent) + 1 + len(line.lstrip())
        indent = line[: len(line) - len(line.lstrip())]
    return start


def _whole_lines(text: str, build: Build) -> Iterator[Splice]:
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    gone = {number - 1 for step in build.instructions if step.removed for number in lines_of(text, step)}
    for stage in build.stages:
        if stage.steps[0].removed:
            gone.update(range(lines_of(text, stage.steps[0])[0] - 1, lines_of(text, stage.steps[-1])[-1]))
    for first, end in _runs(gone):
        gone.update(_heading(lines, first, end, gone))
    for first, end in _runs(gone):
        if end < len(lines) and not lines[end].strip() and (first == 0 or not lines[first - 1].strip()):
            gone.add(end)
    if len(lines) - 1 in gone:
        last = len(lines) - 1
        while last >= 0 and (last in gone or not lines[last].strip()):
            gone.add(last)
            last -= 1
    offset = 0
    for number, line in enumerate(lines):
        if number in gone:
            yield Splice(offset, offset + len(line), "")
        offset += len(line)


def _runs(numbers: set[int]) -> list[tuple[int, int]]:
    firsts = sorted(number for number in numbers if number - 1 not in numbers)
    return list(zip(firsts, sorted(number + 1 for number in numbers if number + 1 not in numbers), strict=True))


def _heading(lines: list[str], first: int, end: int, gone: set[int]) -> range:
    """The comment right above removed lines goes if it is about the tool, or would be left heading nothing."""
    top = first
    while top and lines[top - 1].lstrip().startswith("#") and not _DIRECTIVE.match(lines[top - 1]):
        top -= 1
    heads_nothing = end == len(lines) or not lines[end].strip() or lines[end].lstrip().startswith("#")
    opens_the_file = all(line.lstrip().startswith("#") for line in lines[:top])
    if not opens_the_file and (heads_nothing or top - 1 in gone):
        return range(top, first)
    about = next((number for number in range(top, first) if TOPIC.search(lines[number])), first)
    is_shared = not heads_nothing and about < first and re.search(r" and (?!\w+ (?:the )?grpc)|, ", lines[about])
    return range(0) if is_shared else range(about, first)
