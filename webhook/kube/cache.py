"""A watched copy of the few fields we need from one kind of object."""

import logging
import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from webhook.kube.client.cluster import Cluster, Query
from webhook.kube.client.paths import path
from webhook.kube.objects import AnyObject, Object
from webhook.kube.watch import Watch

log = logging.getLogger(__name__)

T = TypeVar("T")
Subscriber = Callable[[str, T | None, T | None], None]  # the key, the old value and the new one


def key_of(obj: AnyObject) -> str:
    metadata = obj["metadata"]
    return f"{metadata['namespace']}/{metadata['name']}" if metadata.get("namespace") else str(metadata["name"])


class Cache(Generic[T]):
    """`trim` gives what to keep of an object, or None to keep nothing. Past `most` objects, new ones are not kept."""

    def __init__(
        self,
        cluster: Cluster,
        resource: str,
        trim: Callable[[Any], T | None],
        query: Query | None = None,
        *,
        namespace: str | None = None,
        metadata: bool = True,
        choose: Callable[[T, T], T] = lambda _old, new: new,
        most: float = math.inf,
    ) -> None:
        self.resource = resource
        self.items: dict[str, T] = {}
        self._subscribers: tuple[Subscriber[T], ...] = ()
        self.on_added: list[Callable[[Any], None]] = []  # these get each new object whole, even if it is not kept
        self._subscribing = threading.Lock()
        self._cluster, self._trim, self._query, self._metadata = cluster, trim, query or {}, metadata
        self._choose, self._most = choose, most
        self._url = path(resource, namespace)
        self.watch = Watch(cluster, self._url, self._query, self._relist, self._update, metadata=metadata)

    def subscribe(self, subscriber: Subscriber[T]) -> None:
        """It is called from the watch's thread, so it must be quick."""
        with self._subscribing:
            self._subscribers += (subscriber,)

    @contextmanager
    def subscribed(self, subscriber: Subscriber[T]) -> Iterator[None]:
        self.subscribe(subscriber)
        try:
            yield
        finally:
            with self._subscribing:
                self._subscribers = tuple(each for each in self._subscribers if each is not subscriber)

    def _store(self, items: dict[str, T], obj: Object) -> None:
        key, new = key_of(obj), self._trim(obj)
        if new is None:
            items.pop(key, None)
        elif key in items or len(items) < self._most:
            old = self.items.get(key)
            items[key] = new if old is None else self._choose(old, new)

    def _relist(self) -> str:
        version = ""
        fresh: dict[str, T] = {}
        for page in self._cluster.pages(self._url, self._query, metadata=self._metadata):
            version = version or page["metadata"]["resourceVersion"]
            for obj in page.pop("items", None) or ():
                self._store(fresh, obj)
        old, self.items = self.items, fresh
        for key in old.keys() | fresh.keys():
            self._notify(key, old.get(key), fresh.get(key))
        return version

    def _update(self, event: str, obj: Object) -> None:
        key = key_of(obj)
        old = self.items.get(key)
        if event == "DELETED":
            self.items.pop(key, None)
        else:
            self._store(self.items, obj)
        self._notify(key, old, self.items.get(key))
        for observer in self.on_added if event == "ADDED" else ():
            observer(obj)

    def _notify(self, key: str, old: T | None, new: T | None) -> None:
        for subscriber in self._subscribers if old != new else ():
            try:
                subscriber(key, old, new)
            except Exception:  # the others must still hear of it
                log.exception("a subscriber failed", extra={"stage": "watch", "key": key})
