"""The places where a chart names the tool. In the copy each gets a mark, which shows where it ends up."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from webhook.documents.splice import Span, Splice
from webhook.files.helm.chart import Chart, ChartFile
from webhook.files.helm.template import ACTION, actions, blanked, blocks, blocks_around, conditions_at
from webhook.files.sources.mentions import LONGEST_QUOTE, Mention, MentionKind
from webhook.files.sources.resource import Location
from webhook.kube.types import Container

VARIABLE = re.compile(r"\$[({]?(\w+)[)}]?")
_VALUE = re.compile(r""",?\s+value: *(["']?)([^\n]*?)\1 *(?:[,}]|\s#|\r?\n|\Z)""")
_OPEN_ENTRY = re.compile(r"""^[ \t-]*_+\s*$|\bname: *["']?\w*_{5}""", re.MULTILINE)
MARK = re.compile(r"podwright-mark-(\d+)/")
_PROGRAM = re.compile(r"(?<![\w.$-])grpc[-_]health[-_]probe(?![\w-]*:)")
_BUILDS_TEXT = re.compile(r"\b(?:list|printf?|default|dict)\b")
_NAMES_TEMPLATE = re.compile(r'(?:define|include|template)\s+"[^"]*$')
_EXEC = re.compile(r"""["']?\bexec["']?[ \t]*:""")
_INDENT = re.compile(r"\bn?indent (\d+)")
_ONLY_ACTIONS = re.compile(r"(?:[ _\r]*(?:\n|\Z))+")
_PRINTED_MAP = re.compile(r"\b(?:toYaml|omit)\s+([$.][\w.]*)|^([$.][\w.]*)\s*\|\s*toYaml|\"value\"\s+([$.][\w.]*)")
_PROBE_KEY = re.compile(r"""[ -]*["']?\w*[pP]robe["']?:""")


@dataclass(frozen=True, eq=False)
class Site:
    number: int
    source: ChartFile
    position: int

    @property
    def text(self) -> str:
        return self.source.file.text

    @property
    def mark(self) -> Splice:
        """As a folder before the tool's name, it leaves the command's meaning alone."""
        return Splice(self.position, self.position, f"podwright-mark-{self.number}/")

    def location(self, position: int) -> Location:
        return Location(self.source.file.name, self.text.count("\n", 0, position) + 1)

    def as_use(self, what: str, kind: MentionKind, image: str = "") -> Mention:
        location = self.location(self.position)
        return Mention(*location, self.text.split("\n")[location.line - 1].strip()[:LONGEST_QUOTE], what, kind, image)

    @cached_property
    def layout(self) -> str:
        return blanked(self.text)

    @cached_property
    def handler(self) -> Span | None:
        """The span from `exec:` to the end of its value, if the mention stands in one."""
        keys = list(_EXEC.finditer(self.layout, 0, self.position))
        if not keys:
            return None
        start, after = keys[-1].span()
        if self.layout[after:].lstrip().startswith("{"):
            end = self.layout.find("}", after) + 1
        else:
            end = self._end_of_lines(start, self.column(start) + 1)
        for block in blocks(self.text):
            if start < block.start < end < block.end:
                end = block.end
        return Span(start, end) if self.position < end else None

    @cached_property
    def probe(self) -> Span:
        """The span of the probe around the handler, as far as this file shows it."""
        start, end = self.handler or (self.position, self.position)
        column = self.column(start)
        offset = start
        for line in reversed(self.layout[:start].split("\n")):
            offset -= len(line)
            if line.strip(" _\r") and len(line) - len(line.lstrip()) < column and not line.lstrip().startswith("#"):
                if _PROBE_KEY.match(line):
                    return Span(offset, max(end, self._end_of_lines(start, column)))
                break
            offset -= 1
        return Span(start, end)

    @cached_property
    def container(self) -> Span:
        """The list item around the probe, or the probe if this file shows none."""
        start = self.layout.rfind("\n", 0, self.probe.start) + 1
        column = len(self.layout[start : self.probe.end]) - len(self.layout[start : self.probe.end].lstrip(" -"))
        items = list(
            re.compile(rf"^ {{{max(column - 2, 0)}}}- ", re.MULTILINE).finditer(self.layout, 0, start + column)
        )
        end = self._end_of_lines(items[-1].start(), column) if items else 0
        return Span(items[-1].start(), max(end, self.probe.end)) if end > self.position else self.probe

    @cached_property
    def merged_maps(self) -> dict[str, int]:
        """The expressions of the maps that are printed into the probe beside its handler, with their positions."""
        (start, end), handler = self.probe, self.handler or self.probe
        found = {}
        for action in actions(self.text):
            if not start <= action.start < end or handler.start <= action.start < handler.end:
                continue
            if action.keyword == "range":
                found[action.argument] = action.start
            for groups in _PRINTED_MAP.findall(action.code) if action.prints else ():
                heads = [head for head, _ in conditions_at(self.text, action.start) if head.moves_dot]
                from_with = "".join(groups) == "." and heads and heads[-1].start >= start
                found[heads[-1].argument if from_with else "".join(groups)] = action.start
        return found

    @property
    def is_open_ended(self) -> bool:
        """Whether an action after the handler may add to the command, since it does not say where it lands."""
        assert self.handler
        start = self.handler.end
        after = _ONLY_ACTIONS.match(self.layout, start)
        ends = [each.end for each in blocks_around(self.text, self.position) if each.keyword == "define"]
        end = min([after.end() if after else start, *ends])
        following = (each for each in actions(self.text) if start <= each.start < end)
        return any(each.prints and not _INDENT.search(each.code) for each in following)

    def end_of_list(self, key: int) -> int:
        """Its items may be indented like its key."""
        sibling = re.compile(rf"^ {{0,{self.column(key)}}}[a-zA-Z]", re.MULTILINE).search(self.layout, key + 1)
        return min(sibling.start() if sibling else len(self.layout), self.container.end)

    def column(self, position: int) -> int:
        return position - self.layout.rfind("\n", 0, position) - 1

    def _depth(self, offset: int, line: str) -> int:
        """An action that fills a line lands where it says, wherever it is written."""
        stated = _INDENT.search(self.text, offset, offset + len(line)) if not line.strip(" _\r") else None
        return int(stated[1]) if stated else len(line) - len(line.lstrip())

    def _end_of_lines(self, start: int, indent: int) -> int:
        """Where the lines end that follow the start and are indented at least so far."""
        first, *others = self.layout[start:].split("\n")
        end, offset = start + len(first.rstrip()), start + len(first) + 1
        for line in others:
            content = line.strip()
            if content and not content.startswith("#"):
                if self._depth(offset, line) < indent:
                    break
                end = offset + len(line.rstrip())
            offset += len(line) + 1
        return end


def find_sites(chart: Chart) -> list[Site]:
    places = [(each, at) for each in chart.files if each.is_template or each.is_values for at in mentions(each)]
    return [Site(number, *place) for number, place in enumerate(places)]


def mentions(source: ChartFile) -> Iterator[int]:
    text = source.file.text
    for match in _PROGRAM.finditer(text):
        at = match.start()
        action = next((each for each in actions(text) if each.start < at < each.end), None)
        # A mark in a comparison or in a template's name would change what the chart does.
        if not action or (_BUILDS_TEXT.search(action.code) and not _NAMES_TEMPLATE.search(text, action.start, at)):
            yield at


def spelt_out(site: Site, container: Container, text: str) -> str | None:
    """A native probe takes no variables, so each is replaced by the template's text for it.

    None if the values could change one in another way.
    """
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
