"""The renders that reach a probe, and those that vary whatever it depends on."""

import re
from collections.abc import Iterator
from typing import Any

from webhook.documents.elements import parse
from webhook.documents.text import FileError
from webhook.sources.helm.chart import Chart, ChartFile, Scope
from webhook.sources.helm.render import Scenario, Setting, leaves
from webhook.sources.helm.sites import Site
from webhook.sources.helm.template import VALUE, Action, actions, blocks, blocks_around, conditions_at, operands

_ADDRESS = re.compile(r"(.*:)?(\d{1,5})")
_PLAIN_VALUE = re.compile(rf"\$?\w*{VALUE.pattern}")
_ONLY_ACTIONS = re.compile(r"(?:[ _\r]*(?:\n|\Z))+")
_OWN_COMMAND = ("/bin/own-check",)
_DEEPEST_CALL = 3


def value_holding(site: Site) -> tuple[str, ...]:
    """For a site in a values file, the path of the probe that it is in."""
    try:
        documents = parse("", site.text[: site.position] + site.mark.text + site.text[site.position :])
    except FileError:
        return ()
    for path, value in (leaf for document in documents for leaf in leaves(document.data)):
        if site.mark.text in str(value) and "exec" in path:
            return site.source.scope.value_path(".".join(map(str, path[: path.index("exec")])))
    return ()


def readers(chart: Chart, path: tuple[str, ...]) -> Iterator[tuple[ChartFile, Action, str]]:
    """Each action that reads exactly this value, with the expression."""
    for each in chart.templates:
        for action in actions(each.file.text):
            for match in _PLAIN_VALUE.finditer(action.code):
                if each.scope.value_path(match[1]) == path:
                    yield each, action, match[0]


class Scenarios:
    def __init__(self, chart: Chart, values: Any) -> None:
        self._chart, self._values = chart, values

    def reaching(self, site: Site) -> list[Scenario]:
        """For each way into the site, every condition on it met: by values if possible, and else by force."""
        if site.source.is_template:
            starts = [(site.source, site.position)]
        else:
            starts = [(each, action.end) for each, action, _ in readers(self._chart, value_holding(site))]
        routes = [route for start in starts for route in self._routes(*start, _DEEPEST_CALL)]
        found = []
        for route in routes:
            scenario = Scenario()
            for source, position in route:
                for switch in source.scope.switches:
                    scenario += self._decide_value(switch, holds=True) or Scenario()
                for action, holds in conditions_at(source.file.text, position):
                    scenario += self._decide(action.argument, source.scope, holds=holds) or _forced(action, holds=holds)
            found.append(scenario)
        return list(dict.fromkeys(found))

    def flips(self, site: Site) -> list[Scenario]:
        """Each condition in the probe, both ways."""
        start, end = site.probe
        found = []
        for block in blocks(site.text):
            if not start <= block.start < end:
                continue
            for head in block.heads[:-1]:
                if not head.argument:
                    continue
                way_in = [
                    (action, holds and action not in block.heads)
                    for action, holds in conditions_at(site.text, head.start)
                    if action.start >= start
                ]
                for last in True, False:
                    scenario = Scenario()
                    for action, holds in (*way_in, (head, last)):
                        by_value = self._decide(action.argument, site.source.scope, holds=holds)
                        scenario += by_value or _forced(action, holds=holds)
                    found.append(scenario)
        return found

    def changes(self, site: Site, port: int) -> list[Scenario]:
        """Each value that the probe reads, changed."""
        if not site.source.is_template:
            return self._overrides(site) if site.source.name == "values.yaml" else []
        start, end = site.handler or site.probe
        printed = [each.code for each in actions(site.text) if start <= each.start < end and each.prints]
        # Lines of nothing but actions may add to the command, however they are indented.
        after = _ONLY_ACTIONS.match(site.layout, end)
        last = max(site.probe.end, after.end() if after else end)
        settings: list[Setting] = []
        timings: list[Setting] = []  # beside the handler, so one render does for all
        for action in (each for each in actions(site.text) if site.probe.start <= each.start < last and each.prints):
            for path in self._values_in(action.code, site.source, _DEEPEST_CALL):
                for key, value in self._other_settings(path, action.code, port):
                    if type(value) is int and not start <= action.start < end:
                        timings.append((key, value))
                    else:
                        settings.append((key, value))
        settings += [((*path, "exec", "command"), _OWN_COMMAND) for _, path in self.merged_values(site)]
        found = [Scenario(settings=tuple(timings)), *(Scenario(settings=(setting,)) for setting in settings)]
        if "$" in site.layout[start:end] or not all(_PLAIN_VALUE.fullmatch(code) for code in printed):
            # Through a dot, a variable or the container's env, any value that holds the port may be the one.
            holders = [
                (tuple(map(str, path)), others)
                for path, value in leaves(self._values)
                if re.fullmatch(rf"(.*:)?{port}", str(value)) and all(isinstance(step, str) for step in path)
                if (others := _other_values(value, "", port))
            ]
            found += [Scenario(settings=tuple((path, others[at]) for path, others in holders)) for at in (0, -1)]
        return found

    def _other_settings(self, path: tuple[str, ...], code: str, port: int) -> list[Setting]:
        value = self._value(path)
        if isinstance(value, dict):
            switches = [(inner, leaf) for inner, leaf in leaves(value) if isinstance(leaf, bool)]
            return [((*path, *map(str, inner)), not leaf) for inner, leaf in switches]
        return [(path, other) for other in _other_values(value, code, port)]

    def merged_values(self, site: Site) -> Iterator[tuple[str, tuple[str, ...]]]:
        """The maps that are printed into the probe beside its handler, each with its expression."""
        (start, end), handler = site.probe, site.handler or site.probe
        for action in actions(site.text):
            if start <= action.start < end and not handler.start <= action.start < handler.end:
                for match in _PLAIN_VALUE.finditer(action.code):
                    path = site.source.scope.value_path(match[1])
                    if isinstance(self._value(path), dict) and not action.code.startswith(("if", "else")):
                        yield match[0], path

    def _overrides(self, site: Site) -> list[Scenario]:
        """Helm merges a user's values into the defaults, so their handler would land beside ours."""
        if not (path := value_holding(site)):
            return []
        return [
            Scenario(settings=(((*path, "exec", "command"), _OWN_COMMAND),)),
            Scenario(settings=(((*path, "exec"), None), ((*path, "tcpSocket", "port"), 1))),
        ]

    def _routes(self, source: ChartFile, position: int, depth: int) -> Iterator[list[tuple[ChartFile, int]]]:
        outer = blocks_around(source.file.text, position)[:1]
        if not outer or outer[0].keyword != "define":
            yield [(source, position)]
            return
        if depth == 0:
            return
        call = re.compile(rf"\b(?:include|template)\s+{re.escape(outer[0].heads[0].argument)}")
        for caller in self._chart.templates:
            for match in call.finditer(caller.file.text):
                yield from ([*route, (source, position)] for route in self._routes(caller, match.start(), depth - 1))

    def _values_in(self, code: str, source: ChartFile, depth: int) -> Iterator[tuple[str, ...]]:
        """Also through the variables and the named templates that the code uses."""
        yield from (source.scope.value_path(dotted) for dotted in VALUE.findall(code))
        if not depth:
            return
        for variable in re.findall(r"\$\w+", code):
            for action in actions(source.file.text):
                if assigned := re.match(rf"{re.escape(variable)}\s*:?=(.*)", action.code):
                    yield from self._values_in(assigned[1], source, depth - 1)
        for name in re.findall(r'\b(?:include|template)\s+("[^"]*")', code):
            for text in (each.file.text for each in self._chart.templates):
                for block in blocks(text):
                    if block.keyword == "define" and block.heads[0].argument == name:
                        yield from self._values_in(text[block.heads[0].end : block.end], source, depth - 1)

    def _value(self, path: tuple[str, ...]) -> Any:
        value = self._values
        for step in path:
            value = value.get(step) if isinstance(value, dict) else None
        return value

    def _decide(self, code: str, scope: Scope, *, holds: bool) -> Scenario | None:
        """The values that make a condition hold or fail, where it is simple enough to tell."""
        match operands(code):
            case [word] if word.startswith("(") and word.endswith(")"):
                return self._decide(word[1:-1], scope, holds=holds)
            case [word] if plain := _PLAIN_VALUE.fullmatch(word):
                return self._decide_value(scope.value_path(plain[1]), holds=holds)
            case ["not" | "empty", word]:
                return self._decide(word, scope, holds=not holds)
            case ["and" | "or" as joint, *words] if "|" not in words:
                parts = [self._decide(word, scope, holds=holds) for word in words]
                known = [part for part in parts if part]
                if holds != (joint == "and"):  # one part is enough
                    return min(known, key=lambda part: len(part.settings), default=None)
                return sum(known, Scenario()) if known == parts else None
            case ["eq" | "ne" | "contains" | "hasPrefix" as test, *words] if len(words) == 2:
                literal, word = sorted(words)
                if literal.startswith('"') and (plain := _PLAIN_VALUE.fullmatch(word)):
                    return self._decide_text(test, literal[1:-1], scope.value_path(plain[1]), holds=holds)
        return None

    def _decide_text(self, test: str, literal: str, path: tuple[str, ...], *, holds: bool) -> Scenario:
        value = str(self._value(path) or "")
        matches = {"contains": literal in value, "hasPrefix": value.startswith(literal)}.get(test, value == literal)
        if matches == (holds != (test == "ne")):
            return Scenario()
        other = "other" + value.replace(literal, ":" if literal.endswith(":") else "")
        return Scenario(settings=((path, other if matches else literal),))

    def _decide_value(self, path: tuple[str, ...], *, holds: bool) -> Scenario | None:
        value = self._value(path)
        if bool(value) == holds:
            return Scenario()
        if isinstance(value, dict) and holds:
            return None
        if isinstance(value, str):
            return Scenario(settings=((path, "x" if holds else ""),))
        if isinstance(value, list | dict):
            return Scenario(settings=((path, ("-tls",) if holds else None),))
        return Scenario(settings=((path, holds),))


def _forced(action: Action, *, holds: bool) -> Scenario:
    return Scenario() if action.keyword in ("with", "range") else Scenario(forced=((action.argument, holds),))


def _other_values(value: Any, code: str, port: int) -> list[str | int | bool | tuple[str, ...]]:
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int):
        return [value + 1 if value < 65535 else 1]
    if isinstance(value, list):
        return [("-tls",)]
    if not value:
        return [port + 1] if str(port) in code else ["other", "-tls"]
    if not (address := _ADDRESS.fullmatch(str(value))):
        return [f"1{value}"]
    host, own_port = address.groups(default="")
    moved = f"{host}{int(own_port) + 1}"
    return [moved, f"other:{own_port}"] if host else [moved]
