"""Which files that were found in a folder are worth parsing, and which of them deserve an error."""

import json
import re
from collections.abc import Iterator
from typing import Any

from webhook.files.sources.files import InputFile

_LARGE = 100_000  # characters
_API_VERSION_ANYWHERE = re.compile(rb"apiversion")
_JSON_START = re.compile(r"\s*(?=[\[{])")
_OTHER_LINE_ENDS = re.compile("\r\n?|[\x85\u2028\u2029]")
_DOCUMENT_MARK = re.compile(r"\n---(?=\s)")
_FIRST_LINE = re.compile(r"\n( *)(- +)?(?=[^\s#])")
_PLAIN_KEY = re.compile(r"""("[^"\\]*" *|'[^']*' *|[\w$/.][^#]*?):(?:\s|$)""")
# The patterns that meet every file each start with a word, which is what makes them quick.
_KIND = re.compile(rb"kind[\"']?\s*:")
_BEARS_ON_PROBES = (
    re.compile(rb"kind[\"']?\s*:\s*[\"']?namespace"),
    re.compile(rb"exec[\"']?\s*:\s*(?:[*&#]|[{\s\"']*command)"),  # a script that may call the tool
    re.compile(rb"podwright\.dev/"),
)
_DEFINITION = re.compile(rb"kind: *customresourcedefinition")
_OUTERMOST_KIND = re.compile(r"\nkind: *(\S*)")
_API_VERSION = re.compile(rb"apiversion[\"']?\s*:")
_NOT_YET_A_MANIFEST = re.compile(rb"\{\{|\{%|<%|#@|enc\[|%\{|\n *\$\{")  # Go, Jinja, ERB, ytt, SOPS, Terraform
_VARIABLE = re.compile(rb"\$\{?[a-z_]")
_AUTOCONF_VARIABLE = re.compile(rb"@\w+@")


def is_large_data(file: InputFile) -> bool:
    """A schema, report or dump, in which no object can stand where kubectl looks for one. In doubt, it is not."""
    if len(file.text) < _LARGE:
        return False
    if not file.holds(_API_VERSION_ANYWHERE):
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


def bears_on_probes(file: InputFile) -> bool:
    return file.holds(*_BEARS_ON_PROBES)


def may_hold_objects(file: InputFile) -> bool:
    return file.holds(_KIND)


def only_defines_resources(file: InputFile) -> bool:
    """CustomResourceDefinitions are the largest manifests by far, and nothing is judged in them."""
    if not file.holds(_DEFINITION):
        return False
    kinds = _OUTERMOST_KIND.findall(f"\n{file.text}")
    return set(kinds) == {"CustomResourceDefinition"} and len(kinds) > file.text.strip("-\r\n").count("\n---")


def holds_template_syntax(file: InputFile) -> bool:
    return file.holds(_NOT_YET_A_MANIFEST, _VARIABLE, _AUTOCONF_VARIABLE)


def is_meant_as_a_manifest(file: InputFile) -> bool:
    """Of a file that does not parse: whether it is broken, rather than a template or something else altogether."""
    if not file.holds(_API_VERSION) or not file.holds(_KIND) or file.holds(_NOT_YET_A_MANIFEST):
        return False
    return file.mentions_tool or not file.holds(_VARIABLE)
