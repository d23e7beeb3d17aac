"""The text that replaces one exec handler, in the style of the text around it."""

import json
import re
from typing import NamedTuple

from webhook.documents.elements import Element, resolve
from webhook.kube.objects import Object

_COMMENT = re.compile(r"(?:(?<=[\r\n])|(?<![ \t]))([ \t]*)(#[^\r\n]*)")
_BLOCK_HEADER = re.compile(r"(?:[&!]\S*\s+)*[|>][^\r\n]*")
_PLAIN = re.compile(r"[A-Za-z_][-\w./]*", re.ASCII)
_LINE_END = re.compile(r"\r\n|\n|\r")


class Span(NamedTuple):
    start: int
    end: int


class Splice(NamedTuple):
    start: int
    end: int
    text: str


def apply_splices(text: str, splices: set[Splice], start: int = 0, end: int | None = None) -> str:
    parts = []
    for splice in sorted(splices):
        parts += [text[start : splice.start], splice.text]
        start = splice.end
    return "".join([*parts, text[start:end]])


def scalar_text(value: object) -> str:
    if isinstance(value, str) and _PLAIN.fullmatch(value) and resolve(value) == value:
        return value
    return _quoted(value)


def _quoted(value: object) -> str:
    """Valid as JSON and as YAML, which rules out JSON's surrogate pairs and YAML's raw control characters."""
    text = json.dumps(value, ensure_ascii=False)
    return "".join(char if char.isprintable() or ord(char) > 0xFFFF else f"\\u{ord(char):04x}" for char in text)


def replace_exec(
    text: str, holder: Element, key: Element, value: Element, handler: Object, new_timeout: int | None
) -> Splice:
    """`new_timeout` is for a probe that has no timeoutSeconds yet."""
    end = key.start + len(text[key.start : value.end].rstrip())  # a block scalar takes the blank lines after it
    quote = text[key.start] if text[key.start] in "\"'" else ""
    if holder.flow:  # it gets line ends only if it has some, and the whole file may be one line
        found = _LINE_END.search(text, key.start, end)
    else:
        found = _LINE_END.search(text, key.start) or _LINE_END.search(text)
    newline = found[0] if found else "\n"
    margin = newline + re.sub(
        r"[^\t]", " ", text[key.start - key.column : key.start] if not holder.flow else _indent(text, key)
    )
    first_comment, comments = _comments(text, key, value, end, newline, margin)

    def pair(name: str, content: object) -> str:
        return f"{quote}{name}{quote}: {_quoted(content) if quote == chr(34) else scalar_text(content)}"

    fields = [pair(name, content) for name, content in handler.items()]
    first_key = next((name for name, _ in value.entries), None)
    inner = first_key if first_key and first_key.line > key.line else None
    inner_margin = newline + _indent(text, inner) if inner and inner.column > key.column else f"{margin}  "
    head = f"{quote}grpc{quote}:"
    if not holder.flow and not value.flow:
        written = head + first_comment + comments + "".join(inner_margin + field for field in fields)
    elif inner or first_comment or comments:
        closing = margin if holder.flow else inner_margin
        written = f"{head} {{{first_comment}{comments}{','.join(inner_margin + field for field in fields)}{closing}}}"
    else:
        written = f"{head} {{{', '.join(fields)}}}"
    if new_timeout:
        written += ((f",{margin}" if inner else ", ") if holder.flow else margin) + pair("timeoutSeconds", new_timeout)
    return Splice(key.start, end, written)


def _indent(text: str, element: Element) -> str:
    before = text[max(element.start - element.column, element.start - 200) : element.start]
    return before[: len(before) - len(before.lstrip(" \t"))]


def _after_header(text: str, scalar: Element) -> int:
    """The first line of a block scalar may end in a comment."""
    header = _BLOCK_HEADER.match(text, scalar.start, scalar.end)
    return header.end() if header else scalar.start


def _comments(text: str, key: Element, value: Element, end: int, newline: str, margin: str) -> tuple[str, str]:
    """The comment beside `exec:`, and those further inside the handler, each on a line of its own."""
    beside, inside, position = "", "", key.end
    for start, stop in [*((_after_header(text, leaf), leaf.end) for leaf in value.leaves()), (end, end)]:
        for match in _COMMENT.finditer(text, position, start):
            if not _LINE_END.search(text, key.end, match.start()):
                beside = match[0]
            else:
                inside += newline + match[0] if text[match.start() - 1] in "\r\n" else margin + match[2]
        position = stop
    return beside, inside
