"""One render serves many probes at once, so the number of renders does not grow with the chart."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from webhook.files.helm.render import Renderer, Scenario
from webhook.files.helm.sites import Site

Parts = dict[Site, Scenario]  # what each site asked for


class Batch(NamedTuple):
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
