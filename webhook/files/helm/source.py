"""Charts as a source: which files are theirs, and which of the wanted changes are made."""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from webhook.documents.elements import parse
from webhook.documents.splice import apply_splices
from webhook.documents.text import FileError
from webhook.files.helm.candidates import Candidate, candidates, uncertainty
from webhook.files.helm.chart import Chart, ChartFile, belongs_to_helm
from webhook.files.helm.exploration import ChartOrigin, Exploration, RenderError, explore_chart
from webhook.files.helm.proof import Prover, edits_of
from webhook.files.helm.render import leaves
from webhook.files.helm.sites import Site
from webhook.files.sources.files import InputFile
from webhook.files.sources.interface import Contents, FileEdit, Fix, Source, SourceOptions
from webhook.files.sources.mentions import MentionKind
from webhook.files.sources.problems import Gap, absent_dependency, obstacle
from webhook.files.sources.resource import Change
from webhook.kube.objects import dig
from webhook.probes.rules.command import MENTION
from webhook.reports.problem import NextStep, Problem

_PROBE = re.compile(r"probe|liveness|readiness|startup|health", re.IGNORECASE)
_NATIVE = re.compile(r"grpc:\n\s*(port: .*)(?:\n\s*(service: .*))?")
_MENTION_OR_EXEC = re.compile(rf"""{MENTION.pattern}|\bexec["']?\s*:""", re.IGNORECASE)
_BY_HAND = (
    "Replace exec with grpc by hand, and give port the expression that -addr gets its port from; but keep exec "
    "behind an `if` for values that add TLS, headers or another host, since a native probe has none and would fail"
)
_NO_SITE = obstacle(
    "no-text",
    "it is written in a packed dependency, or put together elsewhere",
    "Migrate the dependency's own chart and pack it again, "
    "or replace exec with grpc by hand where the command is put together",
)


@dataclass(eq=False)
class ChartContents(Contents):
    exploration: Exploration | None = None  # held by the first file of a chart that was rendered


class ChartSource(Source[ChartContents]):
    def __init__(self, options: SourceOptions) -> None:
        super().__init__(options)
        self._given_values = [InputFile(Path(name)) for name in options.values]
        self._given_paths = {os.path.abspath(name) for name in options.values}  # noqa: PTH100 - folds `..`
        self._whole = {Path(name).resolve() for name in options.whole}
        self._collected: set[Path] = set()
        self._rendered = 0
        self._edited: set[tuple[str, int]] = set()  # a dependency may also be a chart of this run
        self._chart_above = cache(self._find_chart)

    def _find_chart(self, folder: Path) -> Path | None:
        if (folder / "Chart.yaml").is_file():
            return folder
        return self._chart_above(folder.parent) if folder.parent != folder else None

    def wants(self, file: InputFile) -> bool:
        if not file.path:
            return False
        path = Path(os.path.abspath(file.path))  # noqa: PTH100
        folder = self._chart_above(path.parent)
        return str(path) in self._given_paths or bool(folder and belongs_to_helm(path.relative_to(folder).as_posix()))

    def collect(self, file: InputFile) -> ChartContents:
        folder = self._chart_above(Path(os.path.abspath(file.name)).parent)  # noqa: PTH100
        if not folder or self._is_collected(folder):
            return ChartContents(file)
        self._collected.add(folder)
        try:
            return self._collect_chart(file, folder)
        except FileError as error:
            if self._is_named(folder):
                raise
            # One chart among a folder's files must not fail a command that is about all of them.
            shown = folder if Path(file.name).is_absolute() else os.path.relpath(folder)
            cause, step = error.cause if Path(error.file).resolve() == folder.resolve() else str(error), NextStep()
            if isinstance(error, RenderError):
                cause, step = error.problem.cause, error.problem.next_step
            gap = Gap(code="unread-chart", subject=str(shown), cause=f"not searched: {cause}", next_step=step)
            return ChartContents(file, unsearched=gap)

    def _is_named(self, folder: Path) -> bool:
        """The chart or a part of it. With --skip-unrelated, a named file counts as found in a folder."""
        paths = (Path(name).resolve() for name in self.options.named)
        inside = [path for path in paths if path.is_relative_to(folder.resolve())]
        return any(path.is_dir() or not self.options.skip_unrelated for path in inside)

    def _collect_chart(self, file: InputFile, folder: Path) -> ChartContents:
        contents = ChartContents(file)
        chart = Chart(folder if Path(file.name).is_absolute() else Path(os.path.relpath(folder)), self._given_values)
        if chart.packed_twins:
            names = ", ".join(each.file.name for each in chart.packed_twins)
            twin, cause = chart.packed_twins[0].file, "skipped, since its folder was read instead"
            step = NextStep(f"The tool is still in {names}, so pack the subcharts again")
            skipped = Gap(code="packed-twin", subject=twin.name, cause=cause, next_step=step)
            contents = ChartContents(twin, skipped=skipped)
        contents.archives = [each.file for each in chart.archives]
        contents.absent = [absent_dependency(str(chart.folder), name) for name in sorted(set(chart.missing))]
        contents.removal_warnings = [reuse_warning(each) for each in values_with_native_probes(chart)]
        asked = [*self.options.settings, *(each.text for each in self._given_values)]
        reason = _MENTION_OR_EXEC if self.options.scripts else MENTION
        named = folder.resolve() in self._whole
        if chart.is_library or not (named or chart.holds(reason) or any(map(reason.search, asked))):
            contents.unrendered = not chart.is_library
            return contents
        contents.exploration = exploration = explore_chart(chart, self.options.settings)
        self._rendered += 1
        contents.resources = exploration.resources
        contents.uses = {use.location: use for use in exploration.other_uses()}
        contents.explained = {site.location(site.position) for site in exploration.reached} - contents.uses.keys()
        return contents

    def finish(self, collected: Sequence[Contents]) -> list[str]:
        given = {"--values": self.options.values, "--set": self.options.settings}
        idle = [flag for flag, values in given.items() if values and not self._collected]
        return [f"warning: {flag} has no effect without a Helm chart among the files" for flag in idle]

    def _is_collected(self, folder: Path) -> bool:
        return folder in self._collected or (
            folder.parent.name == "charts" and self._is_collected(folder.parent.parent)
        )

    def fix(self, contents: ChartContents, changes: list[Change]) -> Fix:
        fix, exploration = Fix(), contents.exploration
        if not exploration or not changes:
            return fix
        by_site: dict[Site, list[Change]] = defaultdict(list)
        for change in changes:
            origin = change.resource.origin
            assert isinstance(origin, ChartOrigin)
            if site := origin.rendered.site_at(origin.path + change.path):
                by_site[site].append(change)
            else:
                fix.refused[change] = _NO_SITE
        options = {site: candidates(exploration.chart, site, each[0]) for site, each in by_site.items()}
        uncertainties = {site: uncertainty(exploration.chart, site, each[0]) for site, each in by_site.items()}
        editable = {site: each for site, each in options.items() if not self._shared(site) and not uncertainties[site]}
        plan, faults = Prover(exploration, by_site).choose(editable)
        self._edited.update(map(_identity, plan))
        for site, wanted in by_site.items():
            if not site.source.scope.local and _identity(site) in self._edited:
                continue
            if site not in plan:
                cause = uncertainties[site] or faults.get(site) or "its text is not of a form that can be edited"
                unproved = Problem(code="unproved-edit", cause=cause, next_step=_advice(options[site], wanted[0]))
                fix.refused |= dict.fromkeys(wanted, self._shared(site) or unproved)
            elif MENTION.search(plan[site].handler) and site not in exploration.kept:
                use = site.as_use("the branch of a probe that keeps exec for other values", MentionKind.KEPT_BRANCH)
                fix.uses[use.location] = use
        for source, splices in edits_of(plan).items():
            fix.edits.append(FileEdit(source.file, apply_splices(source.file.text, splices), frozenset(splices)))
            if source.is_values:
                fix.warnings.append(reuse_warning(source))
        fix.edits.sort(key=lambda edit: edit.file.name)
        return fix

    def _shared(self, site: Site) -> Problem | None:
        if not site.source.scope.local:
            folder = os.path.normpath(site.source.file.name.removesuffix(site.source.name))
            cause = "it is written in a dependency outside this chart, which other charts may use"
            command = f"podwright migrate --write {shlex.quote(folder)}"
            return obstacle("shared-chart", cause, "Migrate that chart, unless this run does", command, folder)
        if site.source.file in self._given_values and self._rendered > 1:
            cause = "it is written in a values file that several charts were given"
            return obstacle("shared-values", cause, "Run migrate on one chart at a time", subject=site.source.file.name)
        return None


def _identity(site: Site) -> tuple[str, int]:
    return os.path.realpath(site.source.file.name), site.position


def _advice(options: list[Candidate], change: Change) -> NextStep:
    """Never with a number that the render put there."""
    if not options or "$" in str(dig(change.resource.data, *change.path, "exec")):
        return NextStep(_BY_HAND)
    flow = _NATIVE.sub(lambda match: f"grpc: {{ {', '.join(filter(None, match.groups()))} }}", options[0].handler)
    return NextStep("Where that is right, replace exec with", " ".join(flow.split()))


def reuse_warning(values: ChartFile) -> str:
    return (
        f"{values.file.name}: warning: if a release was installed while this file held an exec probe, "
        "`helm upgrade --reuse-values` brings that probe back, and it fails without the binary. "
        "Upgrade with --reset-then-reuse-values or --reset-values instead, and pass your values files again"
    )


def values_with_native_probes(chart: Chart) -> list[ChartFile]:
    """Once they are migrated, nothing else shows that they held an exec probe."""
    return [each for each in chart.files if each.is_values and _holds_native_probe(chart, each)]


def _holds_native_probe(chart: Chart, values: ChartFile) -> bool:
    with suppress(FileError):  # a render reports it
        documents = parse("", values.file.text) if "grpc" in values.file.text else []
        for path, _ in (leaf for document in documents for leaf in leaves(document.data)):
            if len(path) > 2 and path[-2:] == ("grpc", "port"):
                printed_whole = re.compile(rf"\.{re.escape(str(path[-3]))}\b(?!\.)")
                if _PROBE.search(str(path[:-2])) or any(
                    "Probe:" in each.file.text and printed_whole.search(each.file.text) for each in chart.templates
                ):
                    return True
    return False
