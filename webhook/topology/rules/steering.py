"""The node affinity that keeps the scheduler away from nodes that lack a required fact.

Refusing a Binding is not enough: the scheduler chooses the same node again, and may have put a volume there already.
"""

from collections.abc import Collection
from typing import Final, NamedTuple

from webhook import names
from webhook.config import Config
from webhook.kube.objects import dig
from webhook.kube.types import NodeAffinity, NodeSelectorRequirement, NodeSelectorTerm, Pod, PreferredSchedulingTerm

NODE_AFFINITY = "spec", "affinity", "nodeAffinity"
REQUIRED: Final = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED: Final = "preferredDuringSchedulingIgnoredDuringExecution"
MOST_TERMS = 64  # terms are OR-ed, so each further source of a fact copies them all

# Autoscalers know these of a node that they have yet to add. Requiring any other label could stop them from adding it.
_FORESEEN = (names.ZONE, names.REGION)
# The scheduler scales a pod's best score to 100, so the least weight is enough, and leaves the author's their effect.
_WEIGHT = 1

Tests = list[NodeSelectorRequirement]  # all must hold


class Need(NamedTuple):
    """A fact that a node must have. One of its labels is enough."""

    labels: list[str]
    options: list[Tests]  # one for each label that the affinity names


def steer(pod: Pod, config: Config, deprecated_labels: Collection[str] = ()) -> NodeAffinity:
    """The fields of the pod's node affinity that must change, with their new values.

    Naming a deprecated label draws a warning from the API server, so only those given are named.
    """
    if dig(pod, "spec", "nodeName"):
        return {}
    own: NodeAffinity = dig(pod, *NODE_AFFINITY) or NodeAffinity()
    terms = None if own.get(REQUIRED) is None else own[REQUIRED].get("nodeSelectorTerms") or []
    # Whoever holds a gate may still choose the pod's terms freely, but only while it has none.
    may_require = terms is not None or not dig(pod, "spec", "schedulingGates")
    changes: NodeAffinity = {}
    only_preferred = []
    for key, need in _needs(pod, config, deprecated_labels).items():
        narrowed = _require(terms, need)
        if key not in _FORESEEN or not may_require or _too_many(len(narrowed), len(terms or ())):
            only_preferred.append(need)
        elif narrowed != terms:
            terms = narrowed
            changes[REQUIRED] = {"nodeSelectorTerms": terms}
    preferences = own.get(PREFERRED) or []
    if (preferred := _prefer(preferences, only_preferred)) != preferences:
        changes[PREFERRED] = preferred
    return changes


def _needs(pod: Pod, config: Config, deprecated_labels: Collection[str]) -> dict[str, Need]:
    """The required facts that a node could lack although it matches the pod's nodeSelector."""
    selected = dig(pod, "spec", "nodeSelector") or {}
    needs: dict[str, Need] = {}
    for key, fact in config.facts.items():
        if fact.required and fact.read(key, selected) is None:
            labels = fact.sources or [key]
            named = [each for each in labels if each in deprecated_labels or names.DEPRECATED.get(each) not in labels]
            # Karpenter would read a further `NotIn [""]` as allowing a node without the label.
            needs[key] = Need(labels, [[{"key": each, "operator": "Exists"}] for each in named])
    return needs


def _require(terms: list[NodeSelectorTerm] | None, need: Need) -> list[NodeSelectorTerm]:
    if terms is None:
        return [{"matchExpressions": tests} for tests in need.options]
    return [narrowed for term in terms for narrowed in _narrow(term, need)]


def _prefer(own: list[PreferredSchedulingTerm], needs: list[Need]) -> list[PreferredSchedulingTerm]:
    """Only nodes that have every fact score. The author's terms are narrowed too, or they would outweigh ours."""
    ours: list[PreferredSchedulingTerm] = []
    for need in map(_first_label_only, needs):
        own = _narrow_preferences(own, need)
        if ours:
            ours = _narrow_preferences(ours, need)
        else:
            ours = [{"weight": _WEIGHT, "preference": term} for term in _require(None, need)]
    return own + [each for each in ours if each not in own]


def _narrow_preferences(preferences: list[PreferredSchedulingTerm], need: Need) -> list[PreferredSchedulingTerm]:
    narrowed: list[PreferredSchedulingTerm] = [
        {**each, "preference": term} for each in preferences for term in _narrow(each.get("preference") or {}, need)
    ]
    return preferences if _too_many(len(narrowed), len(preferences)) else narrowed


def _first_label_only(need: Need) -> Need:
    """Preferences add up, so a node that has two of the labels must match only once."""
    exclusive: list[Tests] = []
    for at, tests in enumerate(need.options):
        earlier: Tests = [{"key": each[0]["key"], "operator": "DoesNotExist"} for each in need.options[:at]]
        exclusive.append(earlier + tests)
    return need._replace(options=exclusive)


def _narrow(term: NodeSelectorTerm, need: Need) -> list[NodeSelectorTerm]:
    """Terms that together match those nodes of this one that meet the need."""
    own = term.get("matchExpressions") or []
    matches_nothing = not own and not term.get("matchFields")  # as Kubernetes reads an empty term
    if matches_nothing or any(_ensures(own, label) for label in need.labels):
        return [term]
    return [{**term, "matchExpressions": own + tests} for tests in need.options]


def _ensures(own: Tests, label: str) -> bool:
    return any(each.get("key") == label and each.get("operator") in ("Exists", "In") for each in own)


def _too_many(after: int, before: int) -> bool:
    return after > max(MOST_TERMS, before)
