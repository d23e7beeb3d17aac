"""Label selectors: those that kubectl's -l takes, and those that our labels would break."""

import re
from collections.abc import Callable

from webhook.errors import UserError
from webhook.policy import names
from webhook.policy.config import Config
from webhook.policy.objects import Object, Strings, dig

_TERM = re.compile(
    r"\s*(?P<absent>!)?\s*(?P<key>[-\w./]+)\s*"
    r"(?:(?P<operator>==?|!=)\s*(?P<value>[-\w.]*)|\s(?P<set>in|notin)\s*\((?P<values>[-\w.,\s]*)\))?\s*"
)


def parse_selector(text: str | None) -> Callable[[Strings], bool]:
    terms = []
    for part in re.split(r",(?![^(]*\))", text) if text else ():
        term = _TERM.fullmatch(part)
        if not term or (term["absent"] and (term["operator"] or term["set"])):
            raise UserError(f"{part!r} is not a label selector, such as app=orders or tier in (web,api)")
        terms.append(term)
    return lambda labels: all(_holds(term, labels) for term in terms)


def _holds(term: re.Match[str], labels: Strings) -> bool:
    if not term["operator"] and not term["set"]:
        return (term["key"] in labels) != bool(term["absent"])
    values = [value.strip() for value in term["values"].split(",")] if term["set"] else [term["value"]]
    return (labels.get(term["key"]) in values) != (term["operator"] == "!=" or term["set"] == "notin")


def excluding_tests(workload: Object, config: Config) -> list[str]:
    """The tests in a workload's selector that its pods would fail once podwright has labelled them."""
    expressions, template = dig(workload, "spec", "selector", "matchExpressions"), dig(workload, "spec", "template")
    if not isinstance(expressions, list) or template is None:
        return []
    return [
        f"{key} {each['operator']}"
        for each in expressions
        if (key := str(dig(each, "key"))) in config.label_keys
        and each.get("operator") in ("DoesNotExist", "NotIn")
        and dig(template, "metadata", "labels", key) is None  # the author's label is never overwritten
        and (key == names.REWRITTEN or dig(template, "metadata", "annotations", names.TOPOLOGY) is None)
    ]


def selector_warnings(workload: Object, config: Config) -> list[str]:
    tests = excluding_tests(workload, config)
    return [f"pods will be replaced without end; drop the selector's test {test}" for test in tests]
