"""The zones in which the scheduler may put a pod."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

from webhook import names
from webhook.config import Config
from webhook.core.trim import node_labels
from webhook.kube.objects import Strings
from webhook.kube.placement import NODE_NAME, Placement, Taint, barring_taints
from webhook.kube.types import Node


class _Candidate(NamedTuple):
    zone: str
    labels: Strings
    taints: tuple[Taint, ...]


class OpenZones:
    """It lists whole nodes, which are large, so it waits for the first question."""

    def __init__(self, list_nodes: Callable[[], Iterable[Node]], config: Config) -> None:
        self._list_nodes, self._config = list_nodes, config
        self._by_keys: dict[tuple[str, ...], list[_Candidate]] = {}
        self._answers: dict[bytes, frozenset[str]] = {}

    def __call__(self, placement: Placement) -> frozenset[str]:
        fingerprint = placement.fingerprint()
        if fingerprint not in self._answers:
            nodes = self._distinct_nodes(placement.keys())
            self._answers[fingerprint] = frozenset(
                each.zone for each in nodes if placement.allows(each.labels, each.taints)
            )
        return self._answers[fingerprint]

    def _distinct_nodes(self, keys: tuple[str, ...]) -> list[_Candidate]:
        """Thousands of nodes differ in only a few ways that a placement can see."""
        if keys not in self._by_keys:
            distinct = {(each.zone, each.taints, *map(each.labels.get, keys)): each for each in self._nodes}
            self._by_keys[keys] = list(distinct.values())
        return self._by_keys[keys]

    @cached_property
    def _nodes(self) -> list[_Candidate]:
        nodes = []
        for node in self._list_nodes():
            labels = {**node_labels(node), NODE_NAME: node["metadata"]["name"]}
            if zone := self._config.facts_of(labels).get(names.ZONE):
                nodes.append(_Candidate(zone, labels, barring_taints(dict(node))))
        return nodes
