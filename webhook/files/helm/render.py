"""Running real Helm on a temporary copy of a chart, with no cluster, no plugins and no downloads."""

import base64
import itertools
import json
import os
import re
import shutil
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from webhook import progress
from webhook.documents.elements import Document, parse
from webhook.documents.splice import Span, Splice, apply_splices
from webhook.documents.text import FileError
from webhook.files.helm.chart import Chart, ChartFile
from webhook.files.helm.sites import MARK, Site
from webhook.files.helm.template import ACTION, STRING, actions
from webhook.kube.objects import FieldPath

_runs = itertools.count(1)

TIMEOUT_SECONDS = 60
KUBERNETES_VERSION = (1, 33, 0)  # Helm's own default depends on its build, and may predate native probes
_VALUES_TEMPLATE = "kind: PodwrightValues\napiVersion: v1\nmetadata: {name: v}\nvalues: {{ toJson .Values | b64enc }}\n"
_VALUES = re.compile(r"^kind: PodwrightValues\n.*\n.*\nvalues: (.*)", re.MULTILINE)
_SOURCE = re.compile(r"^# Source: [^/\n]*/(.*\S)", re.MULTILINE)

Edits = Mapping[ChartFile, set[Splice]]
Setting = tuple[tuple[str, ...], str | int | bool | tuple[str, ...] | None]


class Pin(NamedTuple):
    """An expression, wherever it stands in a part of a template."""

    source: ChartFile
    span: Span
    code: str


@dataclass(frozen=True)
class Scenario:
    """One way to render a chart, on top of the values from the command line."""

    values_file: ChartFile | None = None
    settings: tuple[Setting, ...] = ()
    forced: tuple[tuple[str, bool], ...] = ()  # conditions, by their text, that no value is known to decide
    pinned: tuple[tuple[Pin, str], ...] = ()  # each with the code that replaces it

    @property
    def choices(self) -> dict[object, object]:
        return dict((*self.settings, *self.forced, *self.pinned))

    def __add__(self, other: "Scenario") -> "Scenario":
        return Scenario(
            other.values_file or self.values_file,
            tuple((dict(self.settings) | dict(other.settings)).items()),
            tuple((dict(self.forced) | dict(other.forced)).items()),
            tuple((dict(self.pinned) | dict(other.pinned)).items()),
        )

    def __str__(self) -> str:
        parts = [self.values_file.file.name] if self.values_file else []
        parts += [assignment for _, assignment in map(_flag, self.settings)]
        parts += [f"`{code}` {str(holds).lower()}" for code, holds in self.forced]
        parts += [f"`{pin.code}` as {result}" for pin, result in self.pinned]
        return ", ".join(parts) or "the default values"


@dataclass(eq=False)
class Rendered:
    """One document of Helm's output, without its marks."""

    document: Document
    template: str  # within the top chart
    sites: dict[FieldPath, Site] = field(default_factory=dict)  # by the path of the string that had the mark

    def sites_at(self, path: FieldPath) -> Iterator[Site]:
        return (site for marked, site in self.sites.items() if marked[: len(path)] == path)

    def site_at(self, path: FieldPath) -> Site | None:
        return next(self.sites_at(path), None)


@dataclass
class Render:
    objects: list[Rendered] = field(default_factory=list)
    values: Any = None
    error: str = ""


class Renderer:
    def __init__(self, chart: Chart, sites: list[Site], settings: Sequence[str]) -> None:
        self._chart, self._sites, self._settings = chart, sites, settings
        self._marks: dict[ChartFile, set[Splice]] = defaultdict(set)
        for site in sites:
            self._marks[site.source].add(site.mark)
        self._version = [f"--kube-version={'.'.join(map(str, max(KUBERNETES_VERSION, chart.least_kubernetes)))}"]
        self._originals: dict[Scenario, Render] = {}
        self._parsed: dict[str, list[Rendered]] = {}  # most documents are the same in every render
        helm = shutil.which(os.environ.get("HELM_BIN") or "helm")
        if not helm:
            raise FileError(str(chart.folder), None, "this chart needs Helm 3 or 4; put helm on PATH, or set HELM_BIN")
        self._helm = Path(helm).absolute()

    def use_helms_kubernetes_version(self) -> None:
        self._version, self._originals = [], {}

    def originals(self, scenarios: Sequence[Scenario]) -> list[Render]:
        """Of the chart as it is."""
        new = [each for each in dict.fromkeys(scenarios) if each not in self._originals]
        self._originals.update(zip(new, self.render(new, {}), strict=True))
        return [self._originals[each] for each in scenarios]

    def render(self, scenarios: Sequence[Scenario], edits: Edits) -> list[Render]:
        with ThreadPoolExecutor(2) as pool:
            results = list(
                pool.map(lambda scenario: self._run(scenario, self._copy(scenario, edits, self._marks)), scenarios)
            )
        return [self._read(result) for result in results]

    def complaints(self, scenario: Scenario, edits: Edits, schemas: Mapping[PurePosixPath, str]) -> list[str]:
        """The lines in which Helm refuses the values. No marks are set, since a schema may spell a command out."""
        files = [*self._copy(scenario, edits, {}), *((place, text.encode()) for place, text in schemas.items())]
        said = self._run(scenario, files).stderr.partition("specifications of the schema")[2]
        return [line.strip(" -") for line in said.splitlines()]

    def _run(
        self, scenario: Scenario, files: Iterable[tuple[PurePosixPath, bytes]]
    ) -> subprocess.CompletedProcess[str]:
        progress.report(f"Running Helm ({next(_runs)}) on {self._chart.folder}")
        command = [str(self._helm), "template", "release", "chart", *self._version]
        command += [f"--values={each.place}" for each in (scenario.values_file, *self._chart.given_values) if each]
        command += [f"--set={setting}" for setting in self._settings]
        command += ["=".join(_flag(setting)) for setting in scenario.settings]
        try:
            with tempfile.TemporaryDirectory(prefix="podwright-") as folder:
                for place, data in files:
                    Path(folder, place).parent.mkdir(parents=True, exist_ok=True)
                    Path(folder, place).write_bytes(data)
                environment = {key: value for key, value in os.environ.items() if not key.startswith("HELM_")}
                environment |= {f"HELM_{each}_HOME": f"{folder}/home" for each in ("CACHE", "CONFIG", "DATA")}
                environment["KUBECONFIG"] = f"{folder}/no-cluster"
                return subprocess.run(
                    command,
                    cwd=folder,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    encoding="utf-8",
                    errors="replace",
                    timeout=TIMEOUT_SECONDS,
                    check=False,
                )
        except subprocess.TimeoutExpired as error:
            cause = f"Helm took more than {TIMEOUT_SECONDS} s; run `helm template` on the chart to see why"
            raise FileError(str(self._chart.folder), None, cause) from error
        except OSError as error:
            raise FileError(
                str(self._chart.folder), None, f"cannot run Helm: {error}; check HELM_BIN and TMPDIR"
            ) from error

    def _copy(self, scenario: Scenario, edits: Edits, marks: Edits) -> Iterator[tuple[PurePosixPath, bytes]]:
        pins: dict[ChartFile, dict[Span, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
        for pin, result in scenario.pinned:
            pins[pin.source][pin.span][pin.code] = result
        for each in self._chart.files:
            if not each.is_template and not each.is_values:
                yield each.place, each.file.data
                continue
            splices = edits.get(each, set())
            splices = splices | {
                mark for mark in marks.get(each, ()) if not any(start <= mark.start < end for start, end, _ in splices)
            }
            for span, results in pins[each].items():
                splices = _pin(each.file.text, splices, span, results)
            text = apply_splices(each.file.text, splices)
            text = _force(text, scenario.forced) if each.is_template and scenario.forced else text
            yield each.place, text.encode(errors="surrogateescape")
        yield from ((place, text.encode()) for place, text in self._chart.generated.items())
        yield PurePosixPath("chart/templates/podwright-values.yaml"), _VALUES_TEMPLATE.encode()

    def _read(self, result: subprocess.CompletedProcess[str]) -> Render:
        if result.returncode:
            said = result.stderr[max(result.stderr.find("Error: "), 0) :].partition("Use --debug")[0]
            said = " ".join(MARK.sub("", said).removeprefix("Error: ").split())[:600]
            said = re.sub(r"anchor '.*' referenced", "anchor", said)  # it may be a password that starts with *
            return Render(error=said or f"it exited with {result.returncode}")
        render, template = Render(), ""
        for text in re.split(r"^---\n", result.stdout, flags=re.MULTILINE):
            template = source[1] if (source := _SOURCE.search(text)) else template
            if values := _VALUES.search(text):
                render.values = json.loads(MARK.sub("", base64.b64decode(values[1]).decode()))
                continue
            try:
                if text not in self._parsed:
                    self._parsed[text] = self._objects(text, template)
            except FileError as error:
                return Render(error=f"{template}: {error.cause}")
            render.objects += self._parsed[text]
        return render

    def _objects(self, text: str, template: str) -> list[Rendered]:
        objects = [Rendered(document, template) for document in parse(template, MARK.sub("", text))]
        if MARK.search(text):
            for rendered, marked in zip(objects, parse(template, text), strict=False):
                for path, value in leaves(marked.data):
                    if (mark := MARK.search(str(value))) and int(mark[1]) < len(self._sites):
                        rendered.sites[path] = self._sites[int(mark[1])]
        return [each for each in objects if each.document.data]


def leaves(value: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    if value and isinstance(value, dict | list):
        children = value.items() if isinstance(value, dict) else enumerate(value)
        for key, inner in children:
            yield from leaves(inner, (*path, key))
    else:
        yield path, value


def _flag(setting: Setting) -> tuple[str, str]:
    path, value = setting
    key = ".".join(re.sub(r"([\\.,=\[])", r"\\\1", step) for step in path)
    if isinstance(value, str):
        return "--set-string", f"{key}=" + re.sub(r"([\\,{])", r"\\\1", value)
    return "--set", f"{key}=" + (f"{{{','.join(value)}}}" if isinstance(value, tuple) else json.dumps(value))


def _pin(text: str, splices: set[Splice], span: Span, results: dict[str, str]) -> set[Splice]:
    """The splices within the span become one, in whose text the expressions are replaced."""
    inside = {each for each in splices if each.start < span.end and span.start < each.end}
    start = min([span.start, *(each.start for each in inside)])
    end = max([span.end, *(each.end for each in inside)])
    codes = "|".join(map(re.escape, sorted(results, key=len, reverse=True)))
    use = re.compile(rf"(?<![\w.$)])({codes})(?![\w.]|\s*(?::?=|,))|{STRING}")

    def pinned(action: re.Match[str]) -> str:
        return use.sub(lambda match: f"({results[match[1]]})" if match[1] else match[0], action[0])

    return splices - inside | {Splice(start, end, ACTION.sub(pinned, apply_splices(text, inside, start, end)))}


def _force(text: str, forced: tuple[tuple[str, bool], ...]) -> str:
    """Everywhere that the same condition stands, so that the chart stays consistent."""
    outcomes = dict(forced)
    splices = {
        Splice(
            each.start,
            each.end,
            text[each.start : each.end].replace(each.argument, json.dumps(outcomes[each.argument])),
        )
        for each in actions(text)
        if re.match(r"(?:else\s+)?if\b", each.code) and each.argument in outcomes
    }
    return apply_splices(text, splices)
