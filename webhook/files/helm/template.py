"""The structure of a Go template: its actions, and the blocks that they form."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

STRING = r'"(?:[^"\\\n]|\\.)*"|`[^`]*`'
ACTION = re.compile(rf"\{{\{{(-\s)?\s*(/\*.*?\*/|(?:{STRING}|[^\"`])*?)\s*(?:(?<=\s)(-))?\}}\}}", re.DOTALL)
VALUE = re.compile(r"\.Values((?:\.\w+)+)")
_OPENERS = ("if", "with", "range", "define", "block")
_SILENT = re.compile(r"/\*|\$\w*\s*:?=")


class Action(NamedTuple):
    start: int
    end: int
    code: str
    trims_left: bool
    trims_right: bool

    @property
    def keyword(self) -> str:
        word = re.split(r"\W", self.code, maxsplit=1)[0]
        return word if word in (*_OPENERS, "else", "end") else ""

    @property
    def argument(self) -> str:
        """What follows the keywords and any variables that they declare."""
        return re.sub(r"^(?:else\b\s*)?(?:(?:if|with|range|define)\b\s*)?(?:\$[\w$, ]*:=\s*)?", "", self.code)

    @property
    def moves_dot(self) -> bool:
        return bool(re.match(r"(?:else\s+)?(?:with|range)\b", self.code))

    @property
    def prints(self) -> bool:
        return not self.keyword and not _SILENT.match(self.code)


@dataclass
class Block:
    heads: list[Action] = field(default_factory=list)  # the opening action, each else, and the end

    @property
    def keyword(self) -> str:
        return self.heads[0].keyword

    @property
    def start(self) -> int:
        return self.heads[0].start

    @property
    def end(self) -> int:
        return self.heads[-1].end


@lru_cache(maxsize=512)
def actions(text: str) -> list[Action]:
    return [Action(*match.span(), match[2], bool(match[1]), bool(match[3])) for match in ACTION.finditer(text)]


@lru_cache(maxsize=512)
def blocks(text: str) -> list[Block]:
    """Those that both open and end in the text, outer ones first."""
    closed, opened = [], []
    for action in actions(text):
        if action.keyword in _OPENERS:
            opened.append(Block([action]))
        elif action.keyword and opened:
            opened[-1].heads.append(action)
            if action.keyword == "end":
                closed.append(opened.pop())
    return sorted(closed, key=lambda block: block.start)


def blocks_around(text: str, position: int) -> list[Block]:
    return [block for block in blocks(text) if block.heads[0].end <= position < block.end]


def conditions_at(text: str, position: int) -> Iterator[tuple[Action, bool]]:
    """Each condition on the way to the position, and whether it has to hold."""
    for block in blocks_around(text, position):
        passed = [head for head in block.heads[:-1] if head.end <= position]
        if block.keyword in ("if", "with", "range"):
            yield from ((head, head is passed[-1]) for head in passed if head.argument)


@lru_cache(maxsize=512)
def blanked(text: str) -> str:
    """The same length, with actions that print as `_` and the others as spaces, so that the YAML's layout shows."""
    parts, position = [], 0
    for action in actions(text):
        parts += [text[position : action.start], ("_" if action.prints else " ") * (action.end - action.start)]
        position = action.end
    return "".join(parts) + text[position:]


def without(text: str, first: Action, last: Action) -> str:
    """The text with everything from one action to another cut out, and white space trimmed as they ask."""
    before, after = text[: first.start], text[last.end :]
    if not first.trims_left and not last.trims_right:
        before = re.sub(r"\n[ \t]*\Z", "", before) if after.startswith("\n") else before
    return (before.rstrip() if first.trims_left else before) + (after.lstrip() if last.trims_right else after)


def operand(code: str) -> str:
    return f"({code})" if re.search(r"\s", code) else code


def operands(code: str) -> list[str]:
    """The words of a call, where a string or a parenthesis is one word."""
    words, depth = [""], 0
    for token in re.findall(rf"{STRING}|\s+|.", code):
        depth += {"(": 1, ")": -1}.get(token, 0)
        if token.isspace() and not depth:
            words.append("")
        else:
            words[-1] += token
    return [word for word in words if word]
