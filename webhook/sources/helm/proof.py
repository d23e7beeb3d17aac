"""Proving edits to a chart: in every scenario, the renders before and after differ only by what the rules allow."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import Any

from webhook.documents.splice import Splice
from webhook.documents.text import FileError
from webhook.kube.objects import FieldPath, dig
from webhook.policy.probes.reasons import Reason
from webhook.policy.probes.verdict import Verdict
from webhook.sources.helm.candidates import Candidate
from webhook.sources.helm.chart import ChartFile
from webhook.sources.helm.exploration import ChartOrigin, Exploration, sightings_in
from webhook.sources.helm.render import Render, Rendered, Scenario
from webhook.sources.helm.sites import Site
from webhook.sources.resource import Change

Plan = dict[Site, Candidate]
Faults = dict[Site | None, str]  # under None where no single site is to blame


def edits_of(plan: Plan) -> dict[ChartFile, set[Splice]]:
    edits = defaultdict(set)
    for candidate in plan.values():
        for source, splice in candidate.splices:
            edits[source].add(splice)
    return edits


class Prover:
    def __init__(self, exploration: Exploration, changes: dict[Site, list[Change]]) -> None:
        self._exploration, self._changes = exploration, changes
        wanted = {(change.resource, change.path) for each in changes.values() for change in each}
        # The probes that were reported must come out as reported. The rules judge those of the other renders.
        self._reported = {
            (origin.scenario, origin.rendered, origin.path + each.path): (resource, each.path) in wanted
            for resource in exploration.resources
            if isinstance(origin := resource.origin, ChartOrigin)
            for each in sightings_in(resource)
        }

    def choose(self, options: dict[Site, list[Candidate]]) -> tuple[Plan, Faults]:
        """The first candidate of each site that holds, and for the sites with none, what was wrong with the last."""
        remaining = {site: list(each) for site, each in options.items()}
        last_faults: Faults = {}
        while True:
            plan = {site: candidates[0] for site, candidates in remaining.items() if candidates}
            faults = self._faults(plan) if plan else {}
            if not faults:
                return plan, last_faults
            if None in faults:
                general = faults.pop(None)
                if not faults and len(plan) > 1:
                    faults = {site: fault for site in plan for fault in self._faults({site: plan[site]}).values()}
                faults = faults or dict.fromkeys(plan, general)
            last_faults |= faults
            for site in plan.keys() & faults.keys():
                assert site
                remaining[site].pop(0)

    def _faults(self, plan: Plan) -> Faults:
        exploration = self._exploration
        varied = [
            self._home(site) + variation
            for site in plan
            for variation in exploration.scenarios.changes(site, self._changes[site][0].handler["port"])
        ]
        every = list(dict.fromkeys([*exploration.rendered, *varied]))
        # Values that the chart refuses are nobody's.
        before = {
            each: render
            for each, render in zip(every, exploration.renderer.originals(every), strict=True)
            if not render.error
        }
        faults: Faults = {}
        for scenario, after in zip(before, exploration.renderer.render(list(before), edits_of(plan)), strict=True):
            for site, fault in self._compare(plan, scenario, before[scenario], after):
                faults.setdefault(site, f"with {scenario}, {fault}")
        return faults

    def _home(self, site: Site) -> Scenario:
        origin = self._changes[site][0].resource.origin
        assert isinstance(origin, ChartOrigin)
        return origin.scenario

    def _compare(
        self, plan: Plan, scenario: Scenario, before: Render, after: Render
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
                    owners = [site for site in plan if path[-1:] == ("grpc",) and self._overridden(site, path)]
                    yield from ((site, "the probe would have two handlers") for site in owners)
                    if not owners:
                        yield None, f"{_dotted(path)} would change too"

    def _overridden(self, site: Site, path: FieldPath) -> bool:
        """Whether the site writes the probe at this path, whose command has come from elsewhere in this render."""
        return any(change.resource.origin.path + change.path == path[:-1] for change in self._changes[site])

    def _probes(self, plan: Plan, scenario: Scenario, rendered: Rendered) -> dict[FieldPath, tuple[Site, Verdict]]:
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
        for objection in verdict.objections:
            # A port that was made up here is declared only if containerPort reads the same value.
            if objection.reason != Reason.PORT_UNDECLARED or scenario in self._exploration.rendered:
                return f"the probe has to stay ({objection.reason}: {objection.detail})"
        if wanted is False:
            return "the same text is also a probe that has to stay"
        expected = {key: value for key, value in verdict.probe.items() if key != "exec"} | {"grpc": verdict.handler}
        if verdict.raised_timeout and any(change.timeout for change in self._changes[site]):
            expected["timeoutSeconds"] = verdict.raised_timeout
        differing = [path for path in _differences(expected, new) if not _is_empty_service(path, expected, new)]
        return f"the edit would give the probe a wrong {_dotted(differing[0])}" if differing else ""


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
