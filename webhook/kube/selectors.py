"""Label selectors, as kubectl's -l takes them."""

import re
from collections.abc import Callable

from webhook.errors import UserError
from webhook.kube.objects import Strings

_TERM = re.compile(
    r"\s*(?P<absent>!)?\s*(?P<key>[-\w./]+)\s*"
    r"(?:(?P<operator>==?|!=)\s*(?P<value>[-\w.]*)|\s(?P<set>in|notin)\s*\((?P<values>[-\w.,\s]*)\))?\s*"
)


def parse_selector(text: str | None) -> Callable[[Strings], bool]:
    if not text:
        return lambda _labels: True
    terms = []
    for part in re.split(r",(?![^(]*\))", text):
        term = _TERM.fullmatch(part)
        if not term or (term["absent"] and (term["operator"] or term["set"])):
            raise UserError(f"{part!r} is not a label selector, such as app=orders or tier in (web,api)")
        terms.append(term)
    return lambda labels: all(_holds(term, labels) for term in terms)


def _holds(term: re.Match[str], labels: Strings) -> bool:
    key = term["key"]
    if term["absent"]:
        return key not in labels
    if not term["operator"] and not term["set"]:
        return key in labels
    values = [value.strip() for value in term["values"].split(",")] if term["set"] else [term["value"]]
    if term["operator"] == "!=" or term["set"] == "notin":
        return labels.get(key) not in values
    return labels.get(key) in values
