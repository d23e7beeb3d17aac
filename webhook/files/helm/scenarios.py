"""The renders that reach a probe, and those that vary its conditions and its handler in the values."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from webhook.documents.elements import parse
from webhook.documents.splice import apply_splices
from webhook.documents.text import FileError
from webhook.files.helm.chart import Chart, ChartFile, Subchart
from webhook.files.helm.pins import OWN_COMMAND
from webhook.files.helm.render import Renderer, Scenario, leaves
from webhook.files.helm.sites import MARK, Site, mentions
from webhook.files.helm.template import VALUE, Action, actions, blocks, blocks_around, conditions_at, operands

_PLAIN_VALUE = re.compile(rf"\$?\w*{VALUE.pattern}")
_DEEPEST_CALL = 3


def value_holding(site: Site) -> tuple[str, ...]:
    """For a site in a values file, the path of the probe that it is in."""
    return _probe_paths(site.source).get(site.position, ())


@lru_cache(maxsize=16)
def _probe_paths(source: ChartFile) -> dict[int, tuple[str, ...]]:
    """By the position of each mention."""
    try:
        documents = parse("", apply_splices(source.file.text, {Site(at, source, at).mark for at in mentions(source)}))
    except FileError:
        return {}
    return {
        int(position): source.scope.path_of(tuple(map(str, path[: path.index("exec")])))
        for document in documents
        for path, value in leaves(document.data)
        if "exec" in path
        for position in MARK.findall(str(value))
    }


def readers(chart: Chart, path: tuple[str, ...]) -> list[tuple[ChartFile, Action, str]]:
    """Each action that reads exactly this value, with the expression."""
    return _readers_by_value(chart).get(path, [])


@lru_cache(maxsize=1)
def _readers_by_value(chart: Chart) -> dict[tuple[str, ...], list[tuple[ChartFile, Action, str]]]:
    found = defaultdict(list)
    for each in chart.templates:
        for action in actions(each.file.text):
            for match in _PLAIN_VALUE.finditer(action.code):
                found[each.scope.value_path(match[1])].append((each, action, match[0]))
    return found


def overrides(site: Site) -> list[Scenario]:
    """Helm merges a user's values into the defaults, so their handler would land beside ours, or in it."""
    if site.source.name != "values.yaml" or not (path := value_holding(site)):
        return []
    return [
        Scenario(settings=(((*path, "exec", "command"), (OWN_COMMAND,)),)),
        *(Scenario(settings=(((*path, "exec"), None), ((*path, kind, "port"), 1))) for kind in ("tcpSocket", "grpc")),
    ]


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

    def _value(self, path: tuple[str, ...]) -> Any:
        value = self._values
        for step in path:
            value = value.get(step) if isinstance(value, dict) else None
        return value

    def _decide(self, code: str, scope: Subchart, *, holds: bool) -> Scenario | None:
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


Parts = dict[Site, Scenario]  # what each site asked for


class Batch(NamedTuple):
    """One render that serves many sites, so that the number of renders does not grow with the chart."""

    scenario: Scenario
    parts: Parts


def batches(
    renderer: Renderer, base: Scenario, wanted: Mapping[Site, list[Scenario]], *, must_show: bool = False
) -> list[Batch]:
    """A batch is halved while it does not render or, with `must_show`, while it hides one of its sites."""
    done, pending = [], _packed(wanted)
    while pending:
        tried = [Batch(sum(dict.fromkeys(parts.values()), base), parts) for parts in pending]
        pending = []
        for batch, render in zip(tried, renderer.originals([each.scenario for each in tried]), strict=True):
            shown = {site for each in render.objects for site in each.sites.values()}
            if (render.error or (must_show and batch.parts.keys() - shown)) and len(set(batch.parts.values())) > 1:
                pending += _halves(batch.parts)
            else:
                done.append(batch)
    return done


def _packed(wanted: Mapping[Site, list[Scenario]]) -> list[Parts]:
    """Sites share a batch if they agree on everything that both of them ever vary."""
    packs: list[tuple[Parts, dict[object, object]]] = []
    for site, scenarios in wanted.items():
        untouched = {key: ... for scenario in scenarios for key in scenario.choices}
        for scenario in dict.fromkeys(scenarios):
            needs = untouched | scenario.choices
            for parts, agreed in packs:
                if site not in parts and all(agreed.get(key, value) == value for key, value in needs.items()):
                    parts[site] = scenario
                    agreed.update(needs)
                    break
            else:
                packs.append(({site: scenario}, needs))
    return [parts for parts, _ in packs]


def _halves(parts: Parts) -> Iterator[Parts]:
    distinct = list(dict.fromkeys(parts.values()))
    for half in set(distinct[: len(distinct) // 2]), set(distinct[len(distinct) // 2 :]):
        yield {site: scenario for site, scenario in parts.items() if scenario in half}
