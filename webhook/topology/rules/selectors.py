"""Workload selectors that exclude one of our labels."""

from collections.abc import Iterator
from typing import NamedTuple

from webhook import names
from webhook.config import Config
from webhook.kube.objects import AnyObject, dig
from webhook.kube.workloads import is_built_in_workload
from webhook.topology.rules.ownership import owner_spec


class Exclusion(NamedTuple):
    key: str
    values: frozenset[str] | None  # None where it excludes whatever podwright would write
    runs_away: bool  # podwright cannot ask a controller that is not built in, so it labels those pods all the same

    @property
    def test(self) -> str:
        return self.key if self.values is None else f"{self.key} in ({', '.join(sorted(self.values))})"

    @property
    def opt_out(self) -> str:
        return f"{names.PROBES}: keep" if self.key == names.REWRITTEN else f"{names.TOPOLOGY}: skip"


def exclusions(workload: AnyObject, config: Config) -> Iterator[Exclusion]:
    if (template := dig(workload, "spec", "template")) is None:
        return
    spec, annotations = owner_spec(workload), dig(template, "metadata", "annotations")
    for key, values in spec.excluded.items():
        if key not in config.label_keys or spec.authored(key):
            continue
        if key == names.REWRITTEN:
            opted_out = dig(annotations, names.PROBES) not in (None, "migrate")
        else:
            opted_out = dig(annotations, names.TOPOLOGY) is not None
        is_marker = key not in config.facts
        if not opted_out and not (is_marker and spec.allows(key, "true")):
            yield Exclusion(key, None if is_marker else values, runs_away=not is_built_in_workload(workload))


def selector_warnings(workload: AnyObject, config: Config) -> list[str]:
    """A test for some values is often meant for other clusters' nodes, which only the audit can tell."""
    return [
        f"pods will be replaced without end; drop the selector's test of {each.key}"
        if each.runs_away
        else f"pods will not get the label {each.key}, since the selector excludes it"
        for each in exclusions(workload, config)
        if each.values is None
    ]
