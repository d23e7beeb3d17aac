"""Proving edits to a chart: in every scenario, the renders before and after differ only by what the rules allow."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from textwrap import shorten
from typing import Any

from webhook.documents.splice import Splice
from webhook.documents.text import FileError
from webhook.files.helm.candidates import Candidate, container_of, present_host
from webhook.files.helm.chart import ChartFile
from webhook.files.helm.exploration import ChartOrigin, Exploration, sightings_in
from webhook.files.helm.pins import pinned_expressions
from webhook.files.helm.render import Edits, Render, Rendered, Renderer, Scenario, leaves
from webhook.files.helm.scenarios import Batch, batches, overrides
from webhook.files.helm.sites import Site
from webhook.files.sources.resource import Change
from webhook.kube.objects import FieldPath, dig
from webhook.probes.rules.reasons import Reason
from webhook.probes.rules.verdict import Verdict

ChosenEdits = dict[Site, Candidate]
Faults = dict[Site | None, str]  # under None where no single site is to blame


def edits_of(plan: ChosenEdits) -> dict[ChartFile, set[Splice]]:
    edits = defaultdict(set)
    for candidate in plan.values():
        for source, splice in candidate.splices:
            edits[source].add(splice)
    return edits


class Prover:
    def __init__(self, exploration: Exploration, changes: dict[Site, list[Change]]) -> None:
        self._exploration, self._changes = exploration, changes
        wanted = {(change.resource, change.path) for each in changes.values() for change in each}
        self._writers: dict[tuple[object, FieldPath], list[Site]] = defaultdict(list)
        for site, change in ((site, change) for site, each in changes.items() for change in each):
            if isinstance(origin := change.resource.origin, ChartOrigin):
                self._writers[_identity(origin.rendered), origin.path + change.path].append(site)
        # The probes that were reported must come out as reported. The rules judge those of the other renders.
        self._reported = {
            (origin.scenario, origin.rendered, origin.path + each.path): (resource, each.path) in wanted
            for resource in exploration.resources
            if isinstance(origin := resource.origin, ChartOrigin)
            for each in sightings_in(resource)
        }

    def choose(self, options: dict[Site, list[Candidate]]) -> tuple[ChosenEdits, Faults]:
        """The first candidate of each site that holds, and for the sites with none, what was wrong with the last."""
        varied, last_faults = self._vary([site for site, each in options.items() if each])
        remaining = {site: list(each) for site, each in options.items() if site not in last_faults}
        while True:
            plan = {site: candidates[0] for site, candidates in remaining.items() if candidates}
            faults = self._blamed(plan, varied) if plan else {}
            if not faults:
                return plan, last_faults
            last_faults |= faults
            for site in plan.keys() & faults.keys():
                assert site
                remaining[site].pop(0)

    def _vary(self, sites: list[Site]) -> tuple[list[Batch], Faults]:
        """The renders that vary what the probes read, and the sites where that cannot be done."""
        by_home: dict[Scenario, dict[Site, list[Scenario]]] = defaultdict(dict)
        needed = set()
        for site in sites:
            change = self._changes[site][0]
            origin = change.resource.origin
            assert isinstance(origin, ChartOrigin)
            variations = by_home[origin.scenario][site] = overrides(site)
            if site.source.is_template:
                pinned = pinned_expressions(site, container_of(change), present_host(change), change.handler["port"])
                for scenario, has_to_render in pinned:
                    variations.append(scenario)
                    needed |= {scenario} if has_to_render else set()
        renderer = self._exploration.renderer
        varied = [batch for home, wanted in by_home.items() for batch in batches(renderer, home, wanted)]
        faults: Faults = {
            site: f"the edit cannot be checked, since the chart does not render with {part}"
            for batch in varied
            if renderer.originals([batch.scenario])[0].error
            for site, part in batch.parts.items()
            if part in needed
        }
        return varied, faults

    def _blamed(self, plan: ChosenEdits, varied: list[Batch]) -> Faults:
        """A fault that names no site is tracked down by halving the plan."""
        faults = self._faults(plan, varied)
        general = faults.pop(None, "")
        if general and not faults and len(plan) > 1:
            sites = list(plan)
            for half in sites[: len(sites) // 2], sites[len(sites) // 2 :]:
                faults |= self._blamed({site: plan[site] for site in half}, varied)
        return faults or (dict.fromkeys(plan, general) if general else {})

    def _faults(self, plan: ChosenEdits, varied: list[Batch]) -> Faults:
        renderer, edits = self._exploration.renderer, edits_of(plan)
        if fault := schema_fault(renderer, self._exploration.chart.schemas, edits):
            return {None: fault}
        parts = {each.scenario: each.parts for each in varied if each.parts.keys() & plan.keys()}
        every = list(dict.fromkeys([*self._exploration.rendered, *parts]))
        # Values that the chart refuses are nobody's.
        before = {
            each: render for each, render in zip(every, renderer.originals(every), strict=True) if not render.error
        }
        faults: Faults = {}
        for scenario, after in zip(before, renderer.render(list(before), edits), strict=True):
            for site, fault in self._compare(plan, scenario, before[scenario], after):
                if site not in faults:
                    own = parts.get(scenario, {}).get(site) if site else None
                    faults[site] = f"with {shorten(str(own or scenario), 200)}, {fault}"
        return faults

    def _compare(
        self, plan: ChosenEdits, scenario: Scenario, before: Render, after: Render
    ) -> Iterator[tuple[Site | None, str]]:
        if after.error or len(before.objects) != len(after.objects):
            yield None, f"the edited chart would not render the same objects ({after.error or 'their number differs'})"
            return
        again = None
        for index, (old, new) in enumerate(zip(before.objects, after.objects, strict=True)):
            probes = self._probes(plan, scenario, old)
            for path, (site, verdict) in probes.items():
                if fault := self._judge(site, verdict, scenario, (old, path), dig(new.document.data, *path)):
                    yield site, fault
            for path in _differences(old.document.data, new.document.data):
                if any(path[: len(probe)] == probe for probe in probes):
                    continue
                again = again or self._exploration.renderer.render([scenario], {})[0]
                repeats = (each.document.data for each in again.objects[index : index + 1])
                if not any(path in _differences(old.document.data, data) for data in repeats):  # or it is random
                    yield from self._merge_faults(plan, old, path) or [(None, f"{_dotted(path)} would change too")]

    def _merge_faults(self, plan: ChosenEdits, rendered: Rendered, path: FieldPath) -> list[tuple[Site | None, str]]:
        """Of the sites that write the probe around this path, whose handler has come from elsewhere in this render."""
        if "grpc" not in path:
            return []
        at = path.index("grpc")
        fault = "the probe would have two handlers, that one and the new grpc, and Kubernetes refuses such a pod"
        if path[at + 1 :]:
            fault = f"a grpc probe set in a user's values would inherit the new default {path[-1]}"
        return [(site, fault) for site in self._writers[_identity(rendered), path[:at]] if site in plan]

    def _probes(
        self, plan: ChosenEdits, scenario: Scenario, rendered: Rendered
    ) -> dict[FieldPath, tuple[Site, Verdict]]:
        """Those of one object that come from an edited site."""
        found = {}
        try:
            resources = list(self._exploration.resources_of(Render([rendered]), scenario)) if rendered.sites else []
        except FileError:
            return {}
        for resource, site in product(resources, plan.keys() & rendered.sites.values()):
            for template_path, template in resource.templates:
                for verdict in self._changes[site][0].judge(template):
                    path = resource.origin.path + resource.path_of(template_path, verdict.path)
                    if rendered.site_at(path) is site:
                        found[path] = site, verdict
        return found

    def _judge(
        self, site: Site, verdict: Verdict, scenario: Scenario, place: tuple[Rendered, FieldPath], new: Any
    ) -> str:
        wanted = self._reported.get((scenario, *place))
        if new == verdict.probe:
            return "the edit would not reach the probe" if wanted else ""
        if scenario.pinned and verdict.reason == Reason.INVALID_ARGUMENTS and not dig(new, "exec"):
            return ""  # a made-up result of the wrong kind, with which the probe never passed
        for objection in verdict.objections:
            # A port that was made up here is in no Service, and declared only if containerPort reads the same value.
            is_about_the_port = objection.reason in (Reason.PORT_UNDECLARED, Reason.LIVENESS_ONLY)
            if not is_about_the_port or scenario in self._exploration.rendered:
                return f"the probe has to stay ({objection.reason}: {objection.detail})"
        if wanted is False:
            return "the same text is also a probe that has to stay"
        expected = {key: value for key, value in verdict.probe.items() if key != "exec"} | {"grpc": verdict.handler}
        if verdict.raised_timeout and any(change.timeout for change in self._changes[site]):
            expected["timeoutSeconds"] = verdict.raised_timeout
        differing = [path for path in _differences(expected, new) if not _is_empty_service(path, expected, new)]
        return f"the edit would give the probe a wrong {_dotted(differing[0])}" if differing else ""


def _identity(rendered: Rendered) -> object:
    return rendered.template, str(dig(rendered.document.data, "metadata", "name"))


def _is_empty_service(path: FieldPath, *probes: Any) -> bool:
    return path == ("grpc", "service") and all(dig(probe, *path) in (None, "") for probe in probes)


def _dotted(path: FieldPath) -> str:
    return ".".join(map(str, path))


def _differences(old: Any, new: Any, path: FieldPath = ()) -> Iterator[FieldPath]:
    """To Kubernetes, a null is the same as no key."""
    if old is new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(old.get(key), new.get(key), (*path, key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _differences(pair[0], pair[1], (*path, index))
    elif old != new:
        yield path


def schema_fault(renderer: Renderer, schemas: list[ChartFile], edits: Edits) -> str:
    """What values.schema.json, which the other renders leave out, has against the edited values.

    A chart may fail its schema already, for values that a user has to give. So only a new complaint counts.
    """
    edited = [each for each in edits if each.is_values]
    if not schemas or not edited:
        return ""
    texts = {}
    for each in schemas:
        if (schema := _self_contained(each)) is None:
            return f"{each.file.name} cannot be checked, since it refers to other files or is not JSON"
        texts[each.place] = json.dumps(schema)
    for values in edited:
        scenario = Scenario(None if values.name == "values.yaml" else values)
        before, after = (renderer.complaints(scenario, each, texts) for each in ({}, edits))
        if new := [each for each in after if each not in before and each.strip()]:
            return f"values.schema.json has to allow grpc in place of exec first (Helm says: {new[-1][:200]})"
    return ""


def _self_contained(file: ChartFile) -> Any:
    """None for a schema that would make Helm fetch something."""
    try:
        schema = json.loads(file.file.text)
    except (ValueError, FileError):
        return None
    for path, value in leaves(schema):
        if path[-1:] in (("$ref",), ("$dynamicRef",), ("$recursiveRef",)) and not str(value).startswith("#"):
            return None
        if path[-1:] == ("$schema",) and not re.fullmatch(r"https?://json-schema\.org/[\w/-]*schema#?", str(value)):
            return None
    return schema
