"""Telling a large schema, report or dump from a manifest, without the cost of parsing it with positions."""

import json
import re
from collections.abc import Iterator
from typing import Any

from webhook.files.sources.files import InputFile

_LARGE = 100_000  # characters
_API_VERSION = re.compile(rb"apiversion")
_JSON_START = re.compile(r"\s*(?=[\[{])")
_OTHER_LINE_ENDS = re.compile("\r\n?|[\x85\u2028\u2029]")
_DOCUMENT_MARK = re.compile(r"\n---(?=\s)")
_FIRST_LINE = re.compile(r"\n( *)(- +)?(?=[^\s#])")
_PLAIN_KEY = re.compile(r"""("[^"\\]*" *|'[^']*' *|[\w$/.][^#]*?):(?:\s|$)""")


def is_large_data(file: InputFile) -> bool:
    """True only if no object can stand where kubectl looks for one. In doubt, the file is parsed."""
    if len(file.text) < _LARGE:
        return False
    if not file.holds(_API_VERSION):
        return True
    try:
        return not any(map(_holds_objects, _json_values(file.text)))
    except (ValueError, RecursionError):
        documents = _DOCUMENT_MARK.split(_OTHER_LINE_ENDS.sub("\n", f"\n{file.text}"))
        return all(map(_is_yaml_data, documents))


def _json_values(text: str) -> Iterator[Any]:
    """kubectl takes several in a row."""
    decoder, position = json.JSONDecoder(), 0
    while start := _JSON_START.match(text, position):
        value, position = decoder.raw_decode(text, start.end())
        yield value
    if text[position:].strip():
        raise ValueError("not JSON")


def _holds_objects(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(_holds_objects, value))
    return isinstance(value, dict) and "kind" in value and ("apiVersion" in value or "items" in value)


def _is_yaml_data(document: str) -> bool:
    """An apiVersion alone is enough to parse it, since its kind may only be indented wrongly."""
    keys = _outermost_keys(document)
    return keys is not None and "apiVersion" not in keys and not {"kind", "items"} <= keys


def _outermost_keys(document: str) -> set[str] | None:
    """Of a mapping, or of all the mappings in a list. None unless indentation alone shows them."""
    if document.partition("\n")[0].strip():  # it starts on the line of the ---
        return None
    if not (first := _FIRST_LINE.search(document)):
        return set()
    indent, dash = first[1], first[2] or ""
    column = len(indent + dash)
    margins = {indent + dash, " " * column}
    keys = set()
    for match in re.finditer(rf"\n( {{0,{column}}}[^\s#].*)", document):
        margin, rest = match[1][:column], match[1][column:]
        if margin not in margins:
            return None
        if key := _PLAIN_KEY.match(rest):
            keys.add(key[1].rstrip().strip("\"'"))
        elif match.start() == first.start() or margin.strip() or not rest.startswith("- "):  # else a list below a key
            return None
    return keys
