"""A watched copy of one kind of object, for the namespaces in scope, with a limit for each namespace."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from webhook.kube.client.cluster import Cluster, Query
from webhook.kube.client.paths import path
from webhook.kube.objects import Object
from webhook.kube.types import KubeObject
from webhook.kube.watch import Watch


class Grouped(Protocol):
    @property
    def group(self) -> str:
        """The name that it is looked up by. Several objects may share one."""


T = TypeVar("T", bound=Grouped)


class Listener(NamedTuple):
    """These are called from the watch's thread, so they must be quick."""

    changed: Callable[[str, str], None]  # with the namespace and the group
    passed_over: Callable[[str], None]  # with a namespace that is not in scope
    overflowed: Callable[[KubeObject], None]  # with the first object that found its namespace full


class TenantCache(Generic[T]):
    """`summarise` gives what to keep of an object, or None to keep nothing. The limit is on the sum of `size`."""

    def __init__(
        self,
        cluster: Cluster,
        resource: str,
        query: Query,
        summarise: Callable[[Any], T | None],
        most_per_namespace: int,
        in_scope: Callable[[str], bool],
        listener: Listener,
        size: Callable[[T], int] = lambda _: 1,
    ) -> None:
        self._cluster, self._resource, self._query, self._summarise = cluster, resource, query, summarise
        self._most, self._in_scope, self._listener = most_per_namespace, in_scope, listener
        self._size, self._used = size, Counter[str]()
        self._items: dict[str, dict[str, T]] = defaultdict(dict)  # by namespace and name
        self._groups: dict[tuple[str, str], dict[str, T]] = defaultdict(dict)
        self._lock, self._one_listing = threading.RLock(), threading.Lock()
        self._newer_than_listing: dict[str, set[str]] = {}  # the names that the watch has changed, by namespace
        self.passed_over: set[str] = set()  # namespaces that had objects while they were not in scope
        self.full: set[str] = set()
        self.watch = Watch(cluster, path(resource), query, lambda: self.load(None), self._on_event)

    def get(self, namespace: str, name: str) -> T | None:
        with self._lock:
            return self._items.get(namespace, {}).get(name)

    def group(self, namespace: str, group: str) -> list[T]:
        with self._lock:
            return list(self._groups.get((namespace, group), {}).values())

    def groups(self) -> set[tuple[str, str]]:
        with self._lock:
            return set(self._groups)

    def drop(self, namespace: str) -> None:
        """For a namespace that has left the scope."""
        with self._lock:
            for name in list(self._items.get(namespace, ())):
                self.passed_over.add(namespace)
                self._put(namespace, name, None)
            self.full.discard(namespace)

    def load(self, namespace: str | None) -> str:
        """Lists one namespace, or all. Gives the resourceVersion."""
        with self._one_listing:
            with self._lock:
                unseen = {
                    (home, name) for home in self._items if namespace in (None, home) for name in self._items[home]
                }
                if namespace:
                    self._newer_than_listing[namespace] = set()
                    self.full.discard(namespace)
            try:
                version = self._store_listing(namespace, unseen)
            finally:
                with self._lock:
                    self._newer_than_listing.clear()
        return version

    def _store_listing(self, namespace: str | None, unseen: set[tuple[str, str]]) -> str:
        version = ""
        for page in self._cluster.pages(path(self._resource, namespace), self._query):
            version = version or page["metadata"]["resourceVersion"]
            for obj in page.pop("items", None) or ():
                home, name = obj["metadata"]["namespace"], obj["metadata"]["name"]
                unseen.discard((home, name))
                with self._lock:
                    if name not in self._newer_than_listing.get(home, ()):
                        self._store(obj)
        with self._lock:
            for home, name in unseen:
                if name not in self._newer_than_listing.get(home, ()):
                    self._put(home, name, None)
            if namespace and self._in_scope(namespace):
                self.passed_over.discard(namespace)
        return version

    def _on_event(self, kind: str, obj: Object) -> None:
        namespace, name = obj["metadata"]["namespace"], obj["metadata"]["name"]
        with self._lock:
            if namespace in self._newer_than_listing:
                self._newer_than_listing[namespace].add(name)
            if kind == "DELETED":
                self._put(namespace, name, None)
            else:
                self._store(obj)

    def _store(self, obj: Any) -> None:
        namespace, name = obj["metadata"]["namespace"], obj["metadata"]["name"]
        if not self._in_scope(namespace):
            self.passed_over.add(namespace)
            self._listener.passed_over(namespace)
            return
        summary, old = self._summarise(obj), self.get(namespace, name)
        fits = self._used[namespace] + self._size_of(summary) - self._size_of(old) <= self._most
        self._put(namespace, name, summary if fits else None)
        if not fits and namespace not in self.full:
            self.full.add(namespace)
            self._listener.overflowed(obj)

    def _size_of(self, summary: T | None) -> int:
        return 0 if summary is None else self._size(summary)

    def _put(self, namespace: str, name: str, new: T | None) -> None:
        old = self._items.get(namespace, {}).get(name)
        if old == new:
            return
        self._used[namespace] += self._size_of(new) - self._size_of(old)
        if not self._used[namespace]:
            del self._used[namespace]
        if old is not None:
            _remove(self._items, namespace, name)
            _remove(self._groups, (namespace, old.group), name)
        if new is not None:
            self._items[namespace][name] = self._groups[namespace, new.group][name] = new
        for group in {each.group for each in (old, new) if each is not None}:
            self._listener.changed(namespace, group)


def _remove(index: dict[Any, dict[str, T]], key: object, name: str) -> None:
    del index[key][name]
    if not index[key]:
        del index[key]
