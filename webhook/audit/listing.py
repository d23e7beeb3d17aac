"""Listing with whatever rights the user has."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from webhook.kube.client.cluster import Cluster, Query
from webhook.kube.client.errors import Forbidden
from webhook.kube.client.paths import path


class Listing:
    """Lists across the cluster if it may, and else namespace by namespace."""

    def __init__(self, cluster: Cluster, only: str | None, namespaces: Collection[str]) -> None:
        self._cluster, self._only, self._namespaces = cluster, only, namespaces
        self._forbidden: dict[str, list[str]] = defaultdict(list)

    def __call__(self, resource: str, query: Query | None = None) -> Iterator[Any]:
        scopes, count = [self._only], 0
        for scope in scopes:
            try:
                for obj in self._cluster.list(path(resource, scope), query):
                    count += 1
                    yield obj
            except Forbidden:
                if count and not scope:
                    raise
                if scope:
                    self._forbidden[scope].append(resource)
                else:
                    scopes += self._namespaces

    def take_forbidden(self) -> dict[str, list[str]]:
        """By namespace, the resources that were forbidden since the last call."""
        forbidden, self._forbidden = self._forbidden, defaultdict(list)
        return forbidden
