"""The edits that might make the probe at one site native, the plainest first. None is trusted until it is proved."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

from webhook.documents.elements import Element, parse
from webhook.documents.splice import Splice, replace_exec
from webhook.documents.text import FileError
from webhook.files.helm.chart import Chart, ChartFile
from webhook.files.helm.handler import HandlerWriter
from webhook.files.helm.scenarios import readers, value_holding
from webhook.files.helm.sites import VARIABLE, Site, has_value, spelt_out
from webhook.files.helm.template import actions, blocks_around, conditions_at
from webhook.files.sources.resource import Change
from webhook.kube.objects import dig

_MERGE = re.compile(r"\b(?:m|mustM)erge(?:Overwrite)?\b")
_ONE_HANDLER = (
    "{{- /* A probe has one handler, so any other replaces the default grpc. */}}",
    '{{- with VALUE }}{{ if or .exec .httpGet .tcpSocket }}{{ $_ := unset . "grpc" }}{{ end }}{{ end }}',
)


@dataclass(frozen=True)
class Candidate:
    handler: str  # what stands in place of exec, to show to a person
    splices: tuple[tuple[ChartFile, Splice], ...]


def candidates(chart: Chart, site: Site, change: Change) -> list[Candidate]:
    if not site.handler:
        return []
    found = _in_template(site, change) if site.source.is_template else _in_values(chart, site, change)
    timeouts = tuple((site.source, splice) for splice in _raised_timeout(site, change))
    return list(dict.fromkeys(replace(each, splices=each.splices + timeouts) for each in found))


def container_of(change: Change) -> Any:
    return dig(change.resource.data, *change.path[:-1])


def _command(change: Change) -> str:
    return " ".join(map(str, dig(change.resource.data, *change.path, "exec", "command")))


def present_host(change: Change) -> str:
    """As it is written in the rendered command, or in the variables that the command names."""
    values = {each.get("name"): each.get("value") for each in container_of(change).get("env") or ()}
    command = VARIABLE.sub(lambda match: str(values.get(match[1]) or match[0]), _command(change))
    address = re.search(r"""-addr[= ]["']?(\S*):\d+""", command)
    return address[1] if address else ""


def uncertainty(chart: Chart, site: Site, change: Change) -> str:
    """What the values could change in the command, in a way that no render here can vary."""
    container = container_of(change)
    if not site.handler:
        return ""
    if not site.source.is_template and (reader := _taken_apart(chart, site)):
        return f"{reader.file.name} merges this probe with another or reads its exec, which other values could rely on"
    if site.source.is_template and site.is_open_ended:
        return "the template action after it may add to its command, since it has no `indent` or `nindent`"
    if site.source.is_template and spelt_out(site, container, site.text[slice(*site.handler)]):
        return ""
    if names := [name for name in VARIABLE.findall(_command(change)) if has_value(container, name)]:
        return f"other values could change its variable {names[0]}, and a native probe would not follow"
    return ""


def _taken_apart(chart: Chart, site: Site) -> ChartFile | None:
    """The template that does more with a probe from the values than print it."""
    for name in value_holding(site)[-1:]:
        for source, code in _merges_and_execs(chart):
            if re.search(rf"\.{re.escape(name)}\b" + ("" if _MERGE.search(code) else r"\)?\.exec\b"), code):
                return source
    return None


@lru_cache(maxsize=1)
def _merges_and_execs(chart: Chart) -> list[tuple[ChartFile, str]]:
    codes = ((each, action.code) for each in chart.templates for action in actions(each.file.text))
    return [(each, code) for each, code in codes if _MERGE.search(code) or re.search(r"\S\.exec\b", code)]


def _new_timeout(change: Change) -> int | None:
    return None if "timeoutSeconds" in dig(change.resource.data, *change.path) else change.timeout


def _raised_timeout(site: Site, change: Change) -> Iterator[Splice]:
    if change.timeout:
        for match in re.compile(r"timeoutSeconds: *(\d+)").finditer(site.layout, *site.probe):
            yield Splice(*match.span(1), str(change.timeout))


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _in_template(site: Site, change: Change) -> Iterator[Candidate]:
    assert site.handler
    start, end = site.handler
    text = site.text[start:end].replace("\r\n", "\n")
    margin = " " * site.column(start)
    inner = re.search(r"\n( *)\S", site.layout[start:end])
    step = (inner[1][len(margin) :] if inner else "") or "  "
    container = container_of(change)
    without_variables = partial(spelt_out, site, container)
    writer = HandlerWriter(margin, step, container, _new_timeout(change), present_host(change), without_variables)
    if not (written := writer.native(text)):
        return
    decided = {action.argument for action, _ in conditions_at(site.text, start)}
    if any(action.keyword == "if" and action.argument in decided for action in actions(written)):
        return  # this exec is already the branch that has to stay
    if site.layout[:start].rstrip().endswith(("{", ",")):
        _, *fields = (line.strip() for line in written.split("\n"))
        written = f"grpc: {{ {', '.join(fields)} }}"
    options: list[tuple[str, list[Splice]]] = [(written, [])]
    for expression in site.merged_maps:
        if omitted := _omit_exec(site, expression):
            options.append((written, omitted))
        if not decided & {f"{no}{each}.exec" for no in ("", "not ") for each in (expression, f"({expression})")}:
            options.append((writer.either(f"not ({expression}).exec", written), []))
            options.append((writer.either(f"({expression}).exec", text, written), []))
    for handler, others in options:
        span = _twin_branches(site, handler) or (start, end)
        splice = Splice(*span, handler.replace("\n", _newline(site.text)))
        shown = handler.replace(f"\n{margin}", "\n")
        yield Candidate(shown, tuple((site.source, each) for each in (splice, *others)))


def _omit_exec(site: Site, expression: str) -> list[Splice]:
    """An exec from the values was hidden by the template's own, and has to stay hidden."""
    assert site.handler
    use = re.compile(rf'omit {re.escape(expression)}(?: "\w+")+|(?<=toYaml ){re.escape(expression)}(?![\w.])')
    return [
        Splice(*match.span(), f'{match[0]} "exec"' if match[0].startswith("omit") else f'(omit {match[0]} "exec")')
        for match in use.finditer(site.text, site.probe.start, site.handler.start)
    ]


def _twin_branches(site: Site, handler: str) -> tuple[int, int] | None:
    """The if/else around the handler, where the other branch already says the same, so that both can go."""
    assert site.handler
    start, end = site.handler
    for block in blocks_around(site.text, start)[-1:]:
        if block.keyword == "if" and len(block.heads) == 3 and not block.heads[1].argument:
            text = site.text[block.start : start] + handler + site.text[end : block.end]
            first, *middle, last = actions(text)
            for split in (each for each in middle if each.code == "else"):
                if text[first.end : split.start].split() == text[split.end : last.start].split():
                    line = block.start - site.column(block.start)
                    if site.column(block.start) >= site.column(start) and site.text[line : block.start].isspace():
                        return line + site.column(start), block.end
    return None


def _in_values(chart: Chart, site: Site, change: Change) -> Iterator[Candidate]:
    for holder, key, value in _handlers_in(site.text):
        if not value.start <= site.position < value.end:
            continue
        splice = replace_exec(site.text, holder, key, value, dict(change.handler), _new_timeout(change))
        shown = splice.text.replace("\r", "").replace("\n" + " " * key.column, "\n")
        if "{{" in site.text[value.start : value.end]:  # for tpl; a quoted port would be no number
            return
        yield Candidate(shown, ((site.source, splice),))
        guards: dict[ChartFile, Splice] = {}
        for source, action, expression in readers(chart, value_holding(site)):
            text = source.file.text
            line = text.rfind("\n", 0, action.start) + 1
            margin = text[line : action.start].removesuffix(text[line : action.start].lstrip())
            lines = [margin + each.replace("VALUE", expression) + _newline(text) for each in _ONE_HANDLER]
            guards.setdefault(source, Splice(line, line, "".join(lines)))
        if all(source.scope.local for source in guards):
            yield Candidate(shown, ((site.source, splice), *guards.items()))


@lru_cache(maxsize=16)
def _handlers_in(text: str) -> list[tuple[Element, Element, Element]]:
    try:
        return [found for document in parse("", text) for found in _handlers(document.root)]
    except FileError:
        return []


def _handlers(element: Element) -> Iterator[tuple[Element, Element, Element]]:
    for key, value in element.entries:
        if key.value == "exec":
            yield element, key, value
        yield from _handlers(value)
    for item in element.items:
        yield from _handlers(item)
