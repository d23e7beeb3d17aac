"""Rendering a chart in enough ways to see each probe that it can produce."""

import copy
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple

from webhook.documents.text import FileError
from webhook.files.helm.chart import Chart
from webhook.files.helm.handler import could_be_native
from webhook.files.helm.render import Render, Rendered, Renderer, Scenario
from webhook.files.helm.scenarios import Batch, Scenarios, batches
from webhook.files.helm.sites import Site, find_sites
from webhook.files.sources.files import InputFile
from webhook.files.sources.mentions import Mention, MentionKind
from webhook.files.sources.objects import resources_in
from webhook.files.sources.problems import DEPENDENCY_BUILD, in_words, obstacle
from webhook.files.sources.resource import Location, Origin, Resource
from webhook.kube.images import repository_of
from webhook.kube.objects import PROBE_KINDS, FieldPath, containers_of, dig, long_running_containers
from webhook.probes.rules.command import Call, read_command
from webhook.reports.problem import Problem


@dataclass(frozen=True, eq=False)
class ChartOrigin(Origin):
    """Its file is the template. The document is what Helm made of that."""

    rendered: Rendered
    scenario: Scenario
    cited: Scenario  # the part of the scenario that bears on this object

    def locate(self, path: FieldPath = ()) -> Location:
        site = self.rendered.site_at(self.path + path) if path else None
        if not site:
            return Location(self.file.name, 1)
        return site.location(site.probe.start if path[-1] in PROBE_KINDS else site.position)

    def place(self, path: FieldPath) -> str:
        return self.cite(super().place(path))

    def cite(self, message: str) -> str:
        return message if self.cited == Scenario() else f"{message} (with {self.cited})"


class Sighting(NamedTuple):
    """A rendered probe that runs the tool."""

    path: FieldPath  # within the resource
    site: Site | None
    call: Call


@dataclass(eq=False)
class Exploration:
    chart: Chart
    renderer: Renderer
    scenarios: Scenarios
    resources: list[Resource] = field(default_factory=list)
    reached: set[Site] = field(default_factory=set)
    native_with: dict[Site, ChartOrigin] = field(default_factory=dict)  # the first whose command could be native
    rendered: list[Scenario] = field(default_factory=list)
    kept: set[Site] = field(default_factory=set)  # whose command, in some render, cannot be native
    _seen: set[object] = field(default_factory=set)

    def look(self, wanted: list[Batch]) -> None:
        """The first render gives all its objects. The others add only the probes and images that are new."""
        for batch, render in zip(wanted, self.renderer.originals([each.scenario for each in wanted]), strict=True):
            if render.error or batch.scenario in self.rendered:
                continue
            try:
                self._add(batch, list(self.resources_of(render, batch.scenario)))
            except FileError:
                if not self.rendered:
                    raise

    def flip_conditions(self) -> None:
        by_home: dict[Scenario, dict[Site, list[Scenario]]] = defaultdict(dict)
        for site, origin in self.native_with.items():
            by_home[origin.scenario][site] = [origin.cited + flip for flip in self.scenarios.flips(site)]
        for home, flips in by_home.items():
            self.look(batches(self.renderer, home, flips))

    def _add(self, batch: Batch, resources: list[Resource]) -> None:
        earlier = set(self._seen)
        for resource in resources:
            sightings = list(sightings_in(resource))
            origin = resource.origin
            assert isinstance(origin, ChartOrigin)
            if own := [batch.parts[each.site] for each in sightings if each.site in batch.parts]:
                resource.origin = origin = replace(origin, cited=sum(own, Scenario()))
            images = _repositories_in(resource)
            keys = {
                each: (each.site, _repository_at(resource, each), *(doubt.reason for doubt in each.call.objections))
                for each in sightings
            }
            self._seen.update(keys.values(), images)
            for site, call in ((each.site, each.call) for each in sightings if each.site):
                self.reached.add(site)
                if call.objections:
                    self.kept.add(site)
                if could_be_native(call):
                    self.native_with.setdefault(site, origin)
            known = [each for each in sightings if keys[each] in earlier]
            if not self.rendered or len(known) < len(sightings) or (batch.scenario.values_file and images - earlier):
                resource.data, resource.templates = copy.deepcopy((resource.data, resource.templates))
                for probe in known:
                    dig(resource.data, *probe.path[:-1]).pop(probe.path[-1], None)
                if resource.namespace == "default":  # Helm's stand-in for the release's
                    del resource.data["metadata"]["namespace"]
                self.resources.append(resource)
        self.rendered.append(batch.scenario)

    def other_uses(self) -> Iterator[Mention]:
        """The sites that end up in a container, other than in a probe. A helm test often has one."""
        images: dict[Site, set[str]] = defaultdict(set)
        for resource in self.resources:
            origin = resource.origin
            assert isinstance(origin, ChartOrigin)
            for at, template in resource.templates:
                for (path, container), key in product(containers_of(template), ("command", "args", "lifecycle")):
                    for site in origin.rendered.sites_at(origin.path + resource.path_of(at, (*path, key))):
                        images[site].add(container.get("image") or "")
        for site, found in images.items():
            yield site.as_use(
                "a container's command or hook", MentionKind.OTHER, found.pop() if len(found) == 1 else ""
            )

    def resources_of(self, render: Render, scenario: Scenario) -> Iterator[Resource]:
        for rendered in render.objects:
            file = self._template(rendered.template)
            for resource in resources_in(file, rendered.document):
                resource.origin = ChartOrigin(
                    file, rendered.document, resource.origin.path, rendered, scenario, scenario
                )
                yield resource

    def _template(self, name: str) -> InputFile:
        """Helm names a subchart by its alias, and the archive stands for the files of a packed one."""
        for each in self.chart.files:
            if name.endswith(each.name) and name == "".join(f"charts/{key}/" for key in each.scope.key) + each.name:
                return each.file
        archive = self.chart.archive_of(name)
        return archive.file if archive else InputFile(self.chart.folder / "Chart.yaml", named=False)


def _repositories_in(resource: Resource) -> set[tuple[str, str]]:
    """Each with the template that deploys it."""
    containers = (container for _, template in resource.templates for _, container in containers_of(template))
    return {(resource.origin.file.name, repository_of(each.get("image") or "")) for each in containers}


def _repository_at(resource: Resource, probe: Sighting) -> str:
    return repository_of(dig(resource.data, *probe.path[:-1], "image") or "")


def sightings_in(resource: Resource) -> Iterator[Sighting]:
    origin = resource.origin
    assert isinstance(origin, ChartOrigin)
    for template_path, template in resource.templates:
        for path, container in long_running_containers(template):
            for kind in PROBE_KINDS:
                if call := read_command(dig(container, kind, "exec", "command") or [], container):
                    probe = resource.path_of(template_path, (*path, kind))
                    yield Sighting(probe, origin.rendered.site_at(origin.path + probe), call)


def explore_chart(chart: Chart, settings: tuple[str, ...]) -> Exploration:
    if chart.broken:
        raise chart.broken
    sites = find_sites(chart)
    renderer = Renderer(chart, sites, settings)
    starts = [Scenario(), *(Scenario(each) for each in chart.found_values if each not in chart.given_values)]
    renders = renderer.originals(starts)
    error = renders[0].error
    if all(render.error for render in renders):  # a template may demand a newer Kubernetes
        renderer.use_helms_kubernetes_version()
        renders = renderer.originals(starts)
    working = [(scenario, render) for scenario, render in zip(starts, renders, strict=True) if not render.error]
    if not working:
        raise RenderError(_why_unrendered(chart, error))
    base, render = working[0]
    exploration = Exploration(chart, renderer, Scenarios(chart, render.values))
    exploration.look([Batch(scenario, {}) for scenario, _ in working])
    ways = {site: [base + way for way in exploration.scenarios.reaching(site)] for site in sites if site.handler}
    closed = {site: [way for way in each if way != base] for site, each in ways.items()}
    exploration.look(batches(renderer, base, closed, must_show=True))
    exploration.flip_conditions()
    return exploration


class RenderError(FileError):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.subject, None, in_words(problem))
        self.problem = problem


def _why_unrendered(chart: Chart, error: str) -> Problem:
    advice = "If it needs values, pass --values or --set"
    if chart.missing:
        names = ", ".join(sorted(set(chart.missing)))
        advice = f"It lacks the dependencies {names}: run `{DEPENDENCY_BUILD}`. {advice}"
    cause = f"Helm cannot render this chart, so its probes were not judged: {error.rstrip('.')}"
    return obstacle("unrendered", cause, advice, DEPENDENCY_BUILD if chart.missing else "", str(chart.folder))
