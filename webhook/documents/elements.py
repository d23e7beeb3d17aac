"""YAML and JSON documents that remember where each value stands in the text."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import yaml

from webhook.documents.text import FileError
from webhook.kube.objects import FieldPath

DEEPEST = 100
MOST_ALIASED_VALUES = 200_000

_TOO_DEEP = f"nested deeper than the limit of {DEEPEST} levels"
_RESOLVED_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null")}
_UNDECODED = re.compile("[\udc80-\udcff]")
_JSON_START = re.compile(r'\s*\{\s*"')
_NOT_YAML_IN_JSON = re.compile(r"\\u[dD][89a-fA-F]..|[\x7f-\x9f\u2028\u2029]")
_WORDS: dict[str, bool | None] = {
    spelling: value
    for value, words in ((True, "y yes true on"), (False, "n no false off"), (None, "~ null"))
    for word in words.split()
    for spelling in (word, word.capitalize(), word.upper())
} | {"": None}
_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(0[0-7]*)|[1-9][0-9]*)")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")


class Entry(NamedTuple):
    holder: "Element"  # the mapping in which it is written
    key: "Element"
    value: "Element"


class Reached(NamedTuple):
    element: "Element"
    line: int  # the one that introduces it


@dataclass(slots=True, eq=False)
class Element:
    value: Any
    start: int
    end: int
    line: int
    column: int
    flow: bool = False
    entries: Sequence[tuple["Element", "Element"]] = ()  # of a mapping, as written
    items: Sequence["Element"] = ()  # of a sequence
    target: "Element | None" = None  # of an alias
    merges: bool = False  # the key `<<`
    size: int = 1  # how many values it expands to
    depth: int = 0

    @property
    def resolved(self) -> "Element":
        return self.target or self

    def leaves(self) -> Iterator["Element"]:
        children = self.items or [element for entry in self.entries for element in entry]
        if not children and (self.target or not isinstance(self.value, dict | list)):
            yield self
        for child in children:
            yield from child.leaves()

    def lookup(self, key: str) -> Entry | None:
        """The entry for the key, which a merge may bring from another mapping. As in kubectl, the last one wins."""
        mapping = self.resolved
        for name, value in reversed(mapping.entries):
            if name.merges:
                for merged in value.resolved.items or [value]:
                    if key in merged.value:
                        return merged.lookup(key)
            elif key_text(name.value) == key:
                return Entry(mapping, name, value)
        return None

    def follow(self, path: FieldPath) -> Reached:
        """The element at the path, or the nearest that exists."""
        element, line = self, self.line
        for step in path:
            if isinstance(step, int) and step < len(element.resolved.items):
                element = element.resolved.items[step]
                line = element.line
            elif found := element.lookup(str(step)):
                element, line = found.value, found.key.line
            else:
                break
        return Reached(element, line)


@dataclass(slots=True)
class Document:
    root: Element
    start: int  # where its text begins and ends, so that it can be parsed again alone
    end: int

    @property
    def data(self) -> Any:
        return self.root.value


def parse(name: str, text: str) -> list[Document]:
    # Stand-ins of the same length keep every position true for the original text.
    readable = text if text.isascii() else _UNDECODED.sub("\ufffd", text).replace("\n\ufeff", "\n\n")
    if not (spans := _json_spans(readable)):
        return list(_Composer(name, readable, 0, len(readable), 1).documents())
    masked = _NOT_YAML_IN_JSON.sub(lambda match: "_" * len(match[0]), readable)
    documents: list[Document] = []
    line, counted = 1, 0
    for start, end in spans:
        line, counted = line + readable.count("\n", counted, start), start
        documents += _Composer(name, masked, start, end, line, readable).documents()
    return documents


def _json_spans(text: str) -> list[tuple[int, int]]:
    """Where each object is, if the text is JSON. kubectl takes several in a row."""
    spans, position = [], 0
    while match := _JSON_START.match(text, position):
        start = text.index("{", match.start())
        try:
            _, position = json.JSONDecoder().raw_decode(text, start)
        except (ValueError, RecursionError):
            return []
        spans.append((start, position))
    return [] if text[position:].strip() else spans


class _Composer:
    def __init__(self, name: str, text: str, start: int, end: int, first_line: int, json_text: str = "") -> None:
        self._name, self._text, self._offset, self._json_text = name, text[start:end], start, json_text
        self._first_line = first_line
        self._events: Iterator[Any] = yaml.parse(self._text, yaml.CSafeLoader)
        self._anchors: dict[str, Element] = {}
        self._aliased = 0

    def documents(self) -> Iterator[Document]:
        try:
            for event in self._events:
                if isinstance(event, yaml.DocumentStartEvent):
                    self._anchors = {}
                    root = self._element(next(self._events), 0)
                    start: Any = event.start_mark
                    end = next(self._events).start_mark.index
                    indent = 0 if self._json_text else start.column
                    yield Document(root, self._offset + start.index - indent, self._offset + end)
        except yaml.MarkedYAMLError as error:
            raise self._syntax_error(error) from error
        except yaml.reader.ReaderError as error:
            bad = yaml.reader.Reader.NON_PRINTABLE.search(self._text)
            line = self._first_line + self._text.count("\n", 0, bad.start() if bad else 0)
            raise FileError(self._name, line, "not YAML or JSON: it holds a control character") from error

    def _syntax_error(self, error: yaml.MarkedYAMLError) -> FileError:
        mark: Any = error.problem_mark
        context = error.context_mark
        cause = f"not valid YAML or JSON: {error.problem}"
        if mark and self._text[mark.index : mark.index + 1] == "\t":
            cause = "not valid YAML: a tab is used as indentation"
        elif mark and "\xa0" in "".join(self._text[: mark.index].split("\n")[-2:]):
            cause += "; there is a non-breaking space on or just above this line"
        elif "nesting depth" in cause:  # the scanner reads ahead, and can meet its own limit first
            cause = _TOO_DEEP
        elif context and mark and context.line != mark.line:
            cause += f" {error.context} that starts on line {self._first_line + context.line}"
        return FileError(self._name, self._first_line + (mark.line if mark else 0), cause)

    def _element(self, event: Any, depth: int) -> Element:
        mark = event.start_mark
        start, end = self._offset + mark.index, self._offset + event.end_mark.index
        element = Element(None, start, end, self._first_line + mark.line, mark.column)
        kind = type(event)
        if kind is yaml.ScalarEvent:
            self._fill_scalar(element, event)
        elif kind is yaml.AliasEvent:
            self._fill_alias(element, event.anchor, depth)
            return element
        else:
            self._check_depth(element, depth + 1)
            self._fill_collection(element, event, depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = element
        return element

    def _fill_scalar(self, element: Element, event: Any) -> None:
        if self._json_text and event.style:
            element.value = json.loads(self._json_text[element.start : element.end]).encode(errors="replace").decode()
        elif (not event.style and not event.tag) or event.tag in _RESOLVED_TAGS:
            element.value, element.merges = resolve(event.value), event.value == "<<"
        else:
            element.value = event.value

    def _fill_alias(self, element: Element, anchor: str, depth: int) -> None:
        target = self._anchors.get(anchor)
        if target is None:
            raise FileError(
                self._name,
                element.line,
                "a value that starts with * is an alias, and this one has no finished anchor before it",
            )
        element.target, element.value, element.size, element.depth = target, target.value, target.size, target.depth
        self._check_depth(element, depth + target.depth)
        self._aliased += target.size
        if self._aliased > MOST_ALIASED_VALUES:
            raise FileError(
                self._name, element.line, f"aliases expand past the limit of {MOST_ALIASED_VALUES:,} values"
            )

    def _check_depth(self, element: Element, depth: int) -> None:
        if depth > DEEPEST:
            raise FileError(self._name, element.line, _TOO_DEEP)

    def _fill_collection(self, element: Element, opening: Any, depth: int) -> None:
        children = []
        event = next(self._events)
        while not isinstance(event, yaml.CollectionEndEvent):
            child = self._element(event, depth)
            children.append(child)
            element.size += child.size
            if child.depth >= element.depth:
                element.depth = child.depth + 1
            event = next(self._events)
        element.flow = bool(opening.flow_style)
        closing: Any = event.end_mark
        # The parser ends a block at the next token, which would take in the comments before that.
        element.end = self._offset + closing.index if element.flow else children[-1].end
        if isinstance(opening, yaml.SequenceStartEvent):
            element.items, element.value = children, [child.value for child in children]
            return
        element.entries, element.value = list(zip(children[::2], children[1::2], strict=True)), {}
        for key, value in element.entries:
            if key.merges:
                mappings = value.value if isinstance(value.value, list) else [value.value]
                for merged in reversed(mappings):
                    if not isinstance(merged, dict):
                        raise FileError(self._name, key.line, "<< needs a mapping or a list of mappings")
                    element.value.update(merged)
            elif isinstance(key.value, dict | list):
                raise FileError(self._name, key.line, "a key is a mapping or a list")
            else:
                element.value[key_text(key.value)] = value.value


def resolve(text: str) -> Any:
    """A plain scalar as kubectl reads it, which is by neither YAML 1.1 nor 1.2."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "0123456789+-." or len(text) > 400:
        return text
    digits = text.replace("_", "")
    if (match := _INTEGER.fullmatch(digits)) and -(2**63) <= (number := int(digits, 8 if match[1] else 0)) < 2**64:
        return number
    if _FLOAT.fullmatch(digits) and math.isfinite(value := float(digits)):
        return int(value) if value.is_integer() and abs(value) < 2**63 else value
    return text


def key_text(key: Any) -> str:
    """JSON has only string keys, so kubectl turns `on:` into "true"."""
    return key if isinstance(key, str) else json.dumps(key)
