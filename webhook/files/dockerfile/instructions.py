"""A Dockerfile's instructions as the builder reads them, with the place of every character in the file."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

_KEYWORD = re.compile(
    "ADD|ARG|CMD|COPY|ENTRYPOINT|ENV|EXPOSE|FROM|HEALTHCHECK|LABEL|MAINTAINER|ONBUILD|RUN|SHELL|STOPSIGNAL|USER|VOLUME|WORKDIR"
)
_ESCAPE = re.compile(r"(?:#\s*\w+\s*=.*\n)*?#\s*escape\s*=\s*`", re.IGNORECASE)
_WORD = re.compile(r"""(?:\d*<<-?[ \t]+)?(?:"(?:\\.|[^"\\])*+"|'[^']*+'|\\.|\S)++""")
_JSON_STRING = re.compile(r'"(?:\\.|[^"\\])*+"')
_JSON_LIST = re.compile(rf"\[\s*+(?:{_JSON_STRING.pattern}\s*+,?\s*+)++\]\s*+")
_HEREDOC = re.compile(r"""\d*<<(-?)[ \t]*["']?([^<"']+)["']?""")
LINE = re.compile(r"[^\n]*\n|[^\n]+")


class Obstacle(Exception):
    def __init__(self, offset: int, reason: str) -> None:
        self.offset, self.reason = offset, reason


class Word(NamedTuple):
    """A stretch of an instruction's text."""

    start: int
    end: int
    text: str


@dataclass
class Instruction:
    text: str = ""  # without continuations, the comments between them, and carriage returns
    offsets: list[int] = field(default_factory=list)  # of each character of `text` in the file
    keyword: str = ""
    flags: list[Word] = field(default_factory=list)
    arguments: list[Word] = field(default_factory=list)
    exec_form: bool = False
    heredocs: list[Word] = field(default_factory=list)  # their bodies

    def word(self, start: int, end: int) -> Word:
        return Word(start, end, self.text[start:end])

    def in_file(self, word: Word) -> tuple[int, int]:
        return self.offsets[word.start], self.offsets[word.end - 1] + 1


def escape_of(text: str) -> str:
    return "`" if _ESCAPE.match(text) else "\\"


def read_instructions(text: str) -> Iterator[Instruction]:
    plain = re.sub(r"[^\t\n\r -~]", "_", text)  # so that the shell parser's bytes count as characters do
    lines = ((found.start(), found[0].rstrip("\r\n")) for found in LINE.finditer(plain))
    escape = escape_of(text)
    offsets: list[int] = []
    for offset, line in lines:
        if line.strip()[:1] in ("", "#"):
            continue
        indent = 0 if offsets else len(line) - len(line.lstrip())
        offsets += range(offset + indent, offset + len(line.rstrip().removesuffix(escape)))
        if not line.rstrip().endswith(escape):
            yield _instruction(plain, offsets, lines)
            offsets = []
    if offsets:
        yield _instruction(plain, offsets, lines)


def _instruction(plain: str, offsets: list[int], lines: Iterator[tuple[int, str]]) -> Instruction:
    text = "".join(plain[at] for at in offsets)
    instruction = Instruction(text, offsets)
    keyword, *words = (Word(*found.span(), found[0]) for found in _WORD.finditer(text))
    instruction.keyword = keyword.text.upper()
    while words and words[0].text.startswith("--"):
        instruction.flags.append(words.pop(0))
    if not words or not _KEYWORD.fullmatch(instruction.keyword):
        raise Obstacle(instruction.offsets[0], "this line is not an instruction")
    instruction.exec_form = bool(_JSON_LIST.fullmatch(text, words[0].start))
    if instruction.exec_form:
        words = [Word(*found.span(), found[0]) for found in _JSON_STRING.finditer(text, words[0].start)]
    instruction.arguments = words
    if instruction.keyword in ("RUN", "COPY", "ADD", "ONBUILD"):
        for opening in filter(None, (_HEREDOC.fullmatch(word.text) for word in words)):
            _read_heredoc(instruction, opening, lines)
    return instruction


def _read_heredoc(instruction: Instruction, opening: re.Match[str], lines: Iterator[tuple[int, str]]) -> None:
    """Its lines stay as they are, since the shell reads them."""
    start, texts = len(instruction.text) + 1, [instruction.text]
    for offset, line in lines:
        texts.append(line)
        instruction.offsets += range(offset - 1, offset + len(line))
        if (line.lstrip("\t") if opening[1] else line) == opening[2]:
            instruction.text = "\n".join(texts)
            instruction.heredocs.append(instruction.word(start, len(instruction.text) - len(line)))
            return
    raise Obstacle(instruction.offsets[0], "its heredoc has no end")
