"""Manifests that mean more than their YAML says, so that a correct edit of the YAML would still break them."""

import re

from webhook.documents.elements import Document, Element
from webhook.files.sources.edit import probe_entry
from webhook.files.sources.resource import Change
from webhook.kube.objects import dig

_CODE = {
    "ytt": re.compile(r"#@|\(@"),
    "kpt": re.compile(r"#\s*(?:kpt-set:|\{\s*\"\$(?:kpt-set|openapi|ref)\")"),
}
_REST_OF_LINE = re.compile(r"[^\r\n]*")


def sealed(documents: list[Document]) -> str:
    """Why no edit may be made in the file, if none may."""
    if any(dig(document.data, "sops", "mac") for document in documents):
        return "an edit would break the file's SOPS MAC; change it with `sops edit`"
    return ""


def holds_code(text: str) -> bool:
    return any(code.search(text) for code in _CODE.values())


def code_in_handler(text: str, change: Change) -> str:
    """Why the handler must be changed by hand, if it must."""
    _, key, value = probe_entry(change.resource.origin.document, change, "exec")
    aliased = [leaf.target for leaf in value.leaves() if leaf.target]
    written = [_lines(text, key, value), *(_lines(text, target, target) for target in aliased)]
    for tool, code in _CODE.items():
        if any(map(code.search, written)):
            return f"its handler holds {tool} code, which would land on the wrong lines; change it by hand"
    return ""


def _lines(text: str, first: Element, last: Element) -> str:
    written = text[first.start : last.end].rstrip()
    rest = _REST_OF_LINE.match(text, first.start + len(written))
    return written + (rest[0] if rest else "")
