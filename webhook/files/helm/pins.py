"""Other results for each expression in a handler.

A value can reach a probe through `range`, `with`, a variable or a helper, so its name in the values is not always
known. The expression is replaced in Helm's copy instead, which works in every scope.
"""

import json
import re
from collections.abc import Iterator

from webhook.documents.splice import Span
from webhook.files.helm.handler import expression_of, spell_out
from webhook.files.helm.render import Pin, Scenario
from webhook.files.helm.sites import Site, spelt_out
from webhook.files.helm.template import ACTION, Action, Block, actions, blocks, conditions_at
from webhook.kube.types import Container

OWN_COMMAND = "/bin/own-check"


def pinned_expressions(site: Site, container: Container, host: str, port: int) -> Iterator[tuple[Scenario, bool]]:
    """Each with whether it has to render: one within a condition may well be refused by the chart."""
    assert site.handler
    written = site.text[slice(*site.handler)]
    spelt = spelt_out(site, container, written) or written
    span = site.probe if spelt == written else site.container
    text = ACTION.sub(spell_out, spelt)
    block_of = {head: block for block in blocks(text) for head in block.heads}

    def deciding(*conditions: tuple[Action, bool]) -> Scenario:
        outcomes = {head.argument: _outcome(text, block_of[head], head, holds=holds) for head, holds in conditions}
        return _pins(site, span, outcomes)

    for action in actions(text):
        way_in = list(conditions_at(text, action.start))
        if action in block_of and action.argument and action.keyword != "end":
            way_in = [(head, holds and head not in block_of[action].heads) for head, holds in way_in]
            yield from ((deciding(*way_in, (action, holds)), False) for holds in (True, False))
        elif action.prints and not any(holds and head.moves_dot for head, holds in way_in):
            for other in _others(text[: action.start], text[action.end :], host, port):
                yield deciding(*way_in) + _pins(site, span, {expression_of(action): json.dumps(other)}), not way_in
    for expression, position in site.merged_maps.items():
        way_in = [each for each in conditions_at(site.text, position) if each[0].start >= site.probe.start]
        results = {head.argument: json.dumps(holds) for head, holds in way_in if not head.moves_dot}
        results[expression] = (
            f'merge (dict "exec" (dict "command" (list "{OWN_COMMAND}"))) ({expression} | default dict)'
        )
        yield _pins(site, site.probe, results), False


def _pins(site: Site, span: Span, results: dict[str, str]) -> Scenario:
    return Scenario(pinned=tuple((Pin(site.source, span, code), result) for code, result in results.items()))


def _outcome(text: str, block: Block, head: Action, *, holds: bool) -> str:
    """Of a type that the body can print."""
    if head.keyword == "range":
        return 'list "-tls"' if holds else "list"
    if not holds:
        return '""'
    body = " ".join(each.code for each in actions(text) if head.end <= each.start < block.end)
    if head.moves_dot and (fields := re.findall(r"(?<![\w)$])\.(\w+)", body)):
        return "dict " + " ".join(f'"{field}" "1s"' for field in fields)
    return 'list "-tls"' if re.search(r"\b(?:range|toYaml|join)\b", body) else '"1s"'


def _others(before: str, after: str, host: str, port: int) -> list[str | int]:
    other_port = port + 1 if port < 65535 else 1
    if re.search(r"""-addr[\s"',=-]*$""", before):
        return ["other"] if after.startswith(":") else [f"{host}:{other_port}", f"other:{port}"]
    if re.search(r"""-timeout[\s"',=-]*$""", before) and after[:1].isalpha():
        return [2]  # before a unit; timeoutSeconds may read it too, and takes only a number
    return [other_port] if before.endswith(":") else ["-tls"]
