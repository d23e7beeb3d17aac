"""Where an object depends on a pod label of podwright's.

A workload's selector may exclude such a label, so that a labelled pod would leave its owner. Other objects may select
on a label that `topology.labels: false` withholds.
"""

import re
from collections.abc import Iterator
from enum import StrEnum
from typing import Any, NamedTuple

from webhook import names
from webhook.config import Config
from webhook.kube.objects import AnyObject, FieldPath, Strings, dig, labels_of
from webhook.kube.types import Pod
from webhook.kube.workloads import is_built_in_workload, pod_templates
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


_LABEL_FIELD = re.compile(r"metadata\.labels\['(.*)'\]")
_CILIUM_FIELDS = ("endpointSelector", "fromEndpoints", "toEndpoints")
# By kind, since a field of the same name elsewhere selects nodes, volumes or Services, which have their own labels.
_POD_SELECTORS = {
    "NetworkPolicy": ("podSelector",),
    "AdminNetworkPolicy": ("podSelector",),
    "BaselineAdminNetworkPolicy": ("podSelector",),
    "CiliumNetworkPolicy": _CILIUM_FIELDS,
    "CiliumClusterwideNetworkPolicy": _CILIUM_FIELDS,
    "PodDisruptionBudget": ("selector",),
}


class Purpose(StrEnum):
    SERVICE = "service-selector"
    POLICY = "policy-selector"
    PLACEMENT = "placement-selector"
    FIELD = "label-reference"


class LabelUse(NamedTuple):
    purpose: Purpose
    key: str
    path: FieldPath
    among: Strings  # the other labels of the pods that it means


def uses_in_object(obj: AnyObject, keys: set[str]) -> Iterator[LabelUse]:
    """Without its pod templates. A workload's own selector needs no help: its template has those labels."""
    if obj["kind"] == "Service":
        yield from _tests(Purpose.SERVICE, {"matchLabels": dig(obj, "spec", "selector")}, ("spec", "selector"), keys)
    elif fields := _POD_SELECTORS.get(obj["kind"]):
        for top in "spec", "specs":
            for path, selector in _fields_named(fields, dig(obj, top), (top,)):
                yield from _tests(Purpose.POLICY, selector, path, keys)


def uses_in_pod(pod: Pod, keys: set[str]) -> Iterator[LabelUse]:
    other_labels = _without(keys, labels_of(pod))
    for path, value in _fields_named(("labelSelector", "fieldPath"), pod.get("spec"), ("spec",)):
        if not isinstance(value, str):
            yield from _tests(Purpose.PLACEMENT, value, path, keys)
        elif (match := _LABEL_FIELD.fullmatch(value)) and match[1] in keys:
            yield LabelUse(Purpose.FIELD, match[1], path, other_labels)


def withheld_label_warnings(workload: AnyObject, config: Config) -> list[str]:
    if not config.withheld_labels:
        return []
    warnings = (
        f"topology.labels is false, so podwright adds no label {use.key}"
        + ("; read the annotation" if use.purpose is Purpose.FIELD and use.key in config.facts else " to select on")
        for _, template in pod_templates(workload)
        for use in uses_in_pod(template, config.withheld_labels - labels_of(template).keys())
    )
    return list(dict.fromkeys(warnings))


def _fields_named(fields: tuple[str, ...], value: Any, path: FieldPath) -> Iterator[tuple[FieldPath, Any]]:
    """Their values at any depth. A list gives each item."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _fields_named(fields, item, (*path, index))
    elif isinstance(value, dict):
        for name, child in value.items():
            if name not in fields:
                yield from _fields_named(fields, child, (*path, name))
            elif isinstance(child, list):
                yield from (((*path, name, index), item) for index, item in enumerate(child))
            else:
                yield (*path, name), child


def _tests(purpose: Purpose, selector: Any, path: FieldPath, keys: set[str]) -> Iterator[LabelUse]:
    labels, expressions = dig(selector, "matchLabels"), dig(selector, "matchExpressions")
    equal = {_plain(key): str(value) for key, value in labels.items()} if isinstance(labels, dict) else {}
    tested = {_plain(dig(each, "key")) for each in expressions} if isinstance(expressions, list) else set()
    for key in sorted(keys & {*equal, *tested}):
        yield LabelUse(purpose, key, path, _without(keys, equal))


def _plain(key: object) -> str:
    return str(key).rpartition(":")[2]  # Cilium may put the label's source first, as in k8s:app


def _without(keys: set[str], labels: Strings) -> Strings:
    return {key: value for key, value in labels.items() if key not in keys}
