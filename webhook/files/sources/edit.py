"""Changing probes in one document, and proving that the new text means exactly what was intended."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from webhook.documents.elements import Document, Element, Entry, parse
from webhook.documents.splice import Splice, apply_splices, replace_exec
from webhook.documents.text import FileError
from webhook.files.sources.problems import obstacle
from webhook.files.sources.resource import Change
from webhook.kube.objects import FieldPath, dig
from webhook.kube.patch import Patch
from webhook.reports.problem import Problem

_CODE = {
    "ytt": re.compile(r"#@|\(@"),
    "kpt": re.compile(r"#\s*(?:kpt-set:|\{\s*\"\$(?:kpt-set|openapi|ref)\")"),
}
_REST_OF_LINE = re.compile(r"[^\r\n]*")
MOST_TRIED_SINGLY = 40  # each try parses the document again
SCRATCH_PREFIXES = ("x-", ".", "_")


@dataclass(slots=True)
class Edit:
    changes: list[Change]
    splices: set[Splice]
    data: Any  # what the document means afterwards


def edit_document(text: str, document: Document, changes: list[Change]) -> Edit:
    """As many of the changes as can be made. Through anchors, one piece of text may stand for several probes."""
    by_text: dict[Element, list[Change]] = defaultdict(list)
    for change in changes:
        by_text[probe_entry(document, change, "exec").key].append(change)
    if edit := _try(text, document, changes):
        return edit
    best = Edit([], set(), document.data)
    if len(by_text) <= MOST_TRIED_SINGLY:
        # Last first: an anchor can go only after the aliases that follow it.
        for key in sorted(by_text, key=lambda key: -key.start):
            best = _try(text, document, best.changes + by_text[key]) or best
    return best


def _probe_path(change: Change) -> FieldPath:
    """Within the document."""
    return change.resource.origin.path + change.path


def probe_entry(document: Document, change: Change, key: str) -> Entry:
    found = document.root.follow(_probe_path(change)).element.lookup(key)
    assert found, "the rules saw this key"
    return found


def _try(text: str, document: Document, changes: list[Change]) -> Edit | None:
    splices: set[Splice] = set()
    intended = Patch({"root": document.data})
    for change in changes:
        path = ("root", *_probe_path(change))
        has_timeout = "timeoutSeconds" in dig(document.data, *_probe_path(change))
        holder = probe_entry(document, change, "exec").holder
        for key, value in holder.entries:
            if key.value == "exec":  # every one, or a duplicate would take over
                splices.add(
                    replace_exec(
                        text, holder, key, value, dict(change.handler), None if has_timeout else change.timeout
                    )
                )
        intended.remove(path, "exec")
        intended.set(path, "grpc", change.handler)
        if change.timeout:
            intended.set(path, "timeoutSeconds", change.timeout)
            if has_timeout:
                old = probe_entry(document, change, "timeoutSeconds").value
                splices.add(Splice(old.start, old.end, str(change.timeout)))
    if len({splice.start for splice in splices}) != len(splices):
        return None  # two uses want different things from the same text
    try:
        parsed = parse("", apply_splices(text, splices, document.start, document.end))
    except FileError:
        return None
    if len(parsed) != 1 or _without_scratch(parsed[0].data) != _without_scratch(intended.result["root"]):
        return None
    return Edit(changes, splices, parsed[0].data)


def _without_scratch(data: Any) -> Any:
    """Top-level keys such as `x-probe` exist only to hold anchors, and change along with their uses."""
    return (
        {key: value for key, value in data.items() if not key.startswith(SCRATCH_PREFIXES)}
        if isinstance(data, dict)
        else data
    )


def sealed(documents: list[Document]) -> Problem | None:
    """A correct edit of the YAML still breaks a file that is signed."""
    if any(dig(document.data, "sops", "mac") for document in documents):
        return obstacle("sops", "an edit would break the file's SOPS MAC", "change it with `sops edit`")
    return None


def holds_code(text: str) -> bool:
    return any(code.search(text) for code in _CODE.values())


def code_in_handler(text: str, change: Change) -> Problem | None:
    """Why the handler must be changed by hand, if it must."""
    _, key, value = probe_entry(change.resource.origin.document, change, "exec")
    aliased = [leaf.target for leaf in value.leaves() if leaf.target]
    written = [_lines(text, key, value), *(_lines(text, target, target) for target in aliased)]
    for tool, code in _CODE.items():
        if any(map(code.search, written)):
            cause = f"its handler holds {tool} code, which would land on the wrong lines"
            return obstacle("code-in-handler", cause, "change it by hand")
    return None


def _lines(text: str, first: Element, last: Element) -> str:
    written = text[first.start : last.end].rstrip()
    rest = _REST_OF_LINE.match(text, first.start + len(written))
    return written + (rest[0] if rest else "")
