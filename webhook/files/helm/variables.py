"""The environment variables in a probe's command. A native probe takes none, so it needs the text that fills them."""

import re

from webhook.files.helm.sites import Site
from webhook.files.helm.template import ACTION, actions, conditions_at
from webhook.kube.types import Container

VARIABLE = re.compile(r"\$[({]?(\w+)[)}]?")
_VALUE = re.compile(r""",?\s+value: *(["']?)([^\n]*?)\1 *(?:[,}]|\s#|\r?\n|\Z)""")
_OPEN_ENTRY = re.compile(r"""^[ \t-]*_+\s*$|\bname: *["']?\w*_{5}""", re.MULTILINE)


def spelt_out(site: Site, container: Container, text: str) -> str | None:
    """Each variable replaced by the template's text for it. None if the values could change one in another way."""
    names = VARIABLE.findall(ACTION.sub("", text))
    filled = {name: _filling(site, name) for name in names if has_value(container, name)}
    if None in filled.values():
        return None
    return re.sub(rf"(?s:\{{\{{.*?\}}\}})|{VARIABLE.pattern}", lambda match: filled.get(match[1]) or match[0], text)


def has_value(container: Container, name: str) -> bool:
    """Unlike the pod's address, which comes from Kubernetes."""
    return any(each.get("name") == name and "value" in each for each in container.get("env") or ())


def _filling(site: Site, name: str) -> str | None:
    start, end = site.container
    entries = list(re.compile(rf"""\bname: *["']?{name}\b["']?""").finditer(site.layout, start, end))
    if len(entries) != 1 or not (value := _VALUE.match(site.layout, entries[0].end())):
        return None
    text = site.text[value.start() + len(site.layout[value.start() : value.start(2)].rstrip(" ")) : value.end(2)]
    lists = list(re.compile(r"\benv:").finditer(site.layout, start, value.start()))
    # A later entry of the same name wins, so none may come from the values.
    if not lists or _OPEN_ENTRY.search(site.layout, value.end(), site.end_of_list(lists[-1].start())):
        return None
    there, here = (set(conditions_at(site.text, at)) for at in (value.start(), site.position))
    moves_dot = any(head.moves_dot for head, _ in here - there)
    if there - here or moves_dot or "$" in value[2] or not all(each.prints for each in actions(text)):
        return None
    return text.strip()
