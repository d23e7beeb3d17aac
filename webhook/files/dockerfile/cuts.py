"""The text of a pruned build, in which all that stays is unchanged."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, groupby, pairwise

from webhook.files.dockerfile.instructions import LINE, Word, escape_of
from webhook.files.dockerfile.names import TOPIC
from webhook.files.dockerfile.steps import Build, Step

_CUT = "\0"  # stands for a character that goes
_RENOVATE = re.compile(r"\s*#\s*renovate\b", re.IGNORECASE)
_FOR_ONE_LINE = re.compile(rf"{_RENOVATE.pattern}|\s*#\s*(?:hadolint\s+ignore|shellcheck\s)", re.IGNORECASE)
_FOR_THE_FILE = re.compile(r"\s*#(?:!|\s*(?:syntax|escape|check)\s*=|\s*hadolint\s+global)", re.IGNORECASE)


class Lines:
    def __init__(self, text: str) -> None:
        self.texts: list[str] = LINE.findall(text)
        self.starts = [0, *accumulate(map(len, self.texts))]

    def index(self, offset: int) -> int:
        return bisect_right(self.starts, offset) - 1


def cut(text: str, build: Build) -> str:
    lines, characters = Lines(text), list(text)
    for step in build.instructions:
        for word in [step.word] if step.removed else _removed_words(step, lines):
            for offset in step.instruction.offsets[word.start : word.end]:
                characters[offset] = _CUT if text[offset] != "\n" else "\n"
    stays = list(accumulate((not stage.steps[0].removed for stage in build.stages), initial=0))
    for step, word, index in build.indexes:
        if not step.removed and stays[index] != index:
            start, end = step.instruction.in_file(word)
            characters[start:end] = [str(stays[index]), *[""] * (end - start - 1)]
    marked = ["".join(characters[start:end]) for start, end in zip(lines.starts, lines.starts[1:], strict=False)]
    result = list(marked)
    for step in build.instructions:
        first, last = lines.index(step.start), lines.index(step.instruction.offsets[-1])
        if any(_CUT in line for line in marked[first : last + 1]):
            _tidy(result, range(first, last + 1), step, "\\" if step.instruction.heredocs else escape_of(text))
    for before, step in pairwise(build.instructions):
        between = range(lines.index(before.instruction.offsets[-1]) + 1, lines.index(step.start))
        if before.removed and step.removed and all(lines.texts[at].lstrip().startswith("#") for at in between):
            result[between.start : between.stop] = [""] * len(between)  # a comment in the middle of the install
    for stage in build.stages:
        if stage.steps[0].removed:
            for at in range(lines.index(stage.steps[0].start), lines.index(stage.steps[-1].start)):
                result[at] = ""
    edited = "".join(_without_doubled_blanks(result))
    return edited if text.endswith("\n") else edited.removesuffix("\n").removesuffix("\r")


def _removed_words(step: Step, lines: Lines) -> Iterator[Word]:
    """Each run of removed parts takes one operator beside it, from its own line if it can."""

    def line(position: int) -> int:
        return lines.index(step.instruction.offsets[position])

    runs = [list(run) for _, run in groupby(step.parts, key=lambda part: part.removed)]
    for at, run in enumerate(runs):
        if not run[0].removed:
            yield from (word for part in run for word in _removed_words(part, lines))
            continue
        before, after = run[0].joint, runs[at + 1][0].joint if at + 1 < len(runs) else None
        leads = before and (not after or line(before.start) == line(run[0].word.start))
        words = [*(part.word for part in run), *(part.joint for part in run[1:]), before if leads else after]
        yield from filter(None, words)


def _tidy(lines: list[str], span: range, step: Step, escape: str) -> None:
    """Closes the gaps in one instruction. A line that goes becomes empty."""
    continuation = re.compile(rf"(?<![ \t])[ \t]*{re.escape(escape)}[ \t]*(?=\r?\n)")
    kept: list[int] = []
    for at in span:
        line = lines[at]
        if _CUT in line:
            opens = line.lstrip().startswith(_CUT)
            line = re.sub(r"(?<![ \t])[ \t]*\0(?:[ \t]*\0)*", "", re.sub(r"(^[ \t]*|\[)\0[\0 \t]*", r"\1", line))
            if opens and not continuation.sub("", re.sub("#.*", "", line)).strip():
                if kept and not continuation.search(lines[at]):
                    lines[kept[-1]] = continuation.sub("", lines[kept[-1]])
                line = ""
            if not line or re.match(rf"\s*(?:ENV|ARG|RUN)?\s*{_CUT}", lines[at], re.IGNORECASE):
                _drop_comments(lines, at, whole=not line)
            lines[at] = line
        elif step.removed and not line.strip():
            lines[at] = ""
        if lines[at].strip()[:1] not in ("", "#"):
            kept.append(at)
    if step.removed and step.instruction.heredocs:
        lines[span.start : span.stop] = [""] * len(span)
    is_bare = kept[1:] and continuation.sub("", lines[kept[0]]).strip().upper() == step.instruction.keyword
    if is_bare and not "".join(lines[kept[0] + 1 : kept[1]]) and step.parts and next(_leaves(step)).removed:
        lines[kept[0]], lines[kept[1]] = f"{continuation.sub('', lines[kept[0]]).rstrip()} ", lines[kept[1]].lstrip()


def _leaves(step: Step) -> Iterator[Step]:
    return (each for each in step.walk() if not each.parts)


def _drop_comments(lines: list[str], at: int, *, whole: bool) -> None:
    """Of the comments right above a cut, those that drive a bot on that line, or are about the tool alone."""
    top = at
    while top and lines[top - 1].lstrip().startswith("#") and not _FOR_THE_FILE.match(lines[top - 1]):
        top -= 1
    is_about_it = False
    for number in range(top, at):
        comment = lines[number]
        is_shared = re.search(r" and (?!\w+ (?:the )?grpc)", comment)
        runs_on = is_about_it and re.match(r"\s*#\s*[a-z(]", comment)
        is_about_it = bool(runs_on or ((TOPIC.search(comment) or "the probe" in comment) and not is_shared))
        if _RENOVATE.match(comment) or (whole and (is_about_it or _FOR_ONE_LINE.match(comment))):
            lines[number] = ""
    if "" in lines[top:at] and not "".join(lines[top:at]).strip("#-=* \t\r\n"):  # only their frame is left
        lines[top:at] = [""] * (at - top)


def _without_doubled_blanks(lines: list[str]) -> list[str]:
    kept: list[str] = []
    after_cut = False
    for line in lines:
        if line and not (after_cut and not line.strip() and (not kept or not kept[-1].strip())):
            kept.append(line)
        after_cut = not line
    while after_cut and kept and not kept[-1].strip():
        kept.pop()
    return kept
