"""Watched copies of objects: one `Informer` for each kind, and a `Store` for each use of that kind.

A store keeps only what its transform makes of each object. It is a task, and is filled for as long as it runs. An
informer holds its one watch for as long as any of its stores runs, so a feature that is off watches nothing.
"""

import logging
import math
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

from webhook.kube.client.cluster import Cluster, Query
from webhook.kube.client.errors import ClusterError
from webhook.kube.client.paths import path
from webhook.kube.objects import AnyObject, Object
from webhook.kube.queue import Again, Done, JobResult, Key, WorkQueue
from webhook.kube.supervisor import Supervisor
from webhook.kube.watch import Watch

log = logging.getLogger(__name__)

T = TypeVar("T")
ALL = ""  # in place of a namespace
RELIST_FULL_EVERY = 300  # there may be room again


def key_of(obj: AnyObject) -> str:
    metadata = obj["metadata"]
    return f"{metadata['namespace']}/{metadata['name']}" if metadata.get("namespace") else str(metadata["name"])


def split_key(key: str) -> Key:
    namespace, _, name = key.rpartition("/")
    return Key(namespace, name)


class Informer:
    def __init__(self, cluster: Cluster, resource: str, query: Query | None = None, *, namespace: str = ALL) -> None:
        self.resource, self._cluster, self._query, self._namespace = resource, cluster, query or {}, namespace
        self._stores: list[Store[Any]] = []
        self._lock, self._one_listing = threading.Lock(), threading.Lock()
        self._newer_than_listing: set[str] | None = None  # the keys that the watch has changed during a listing
        self._prepare_watch()

    def _prepare_watch(self) -> None:
        url = path(self.resource, self._namespace)
        self.watch = Watch(self._cluster, url, self._query, self.fill, self._event, self._announce, self._choose_format)
        self._supervisor, self._watches_metadata = Supervisor([self.watch]), False

    def attach(self, store: "Store[Any]") -> None:
        with self._lock:
            self._stores = [*self._stores, store]
            if len(self._stores) == 1:
                self._supervisor.start()
            elif self._watches_metadata and not store.metadata:
                self.watch.restart()
            else:  # it lists for itself, so that the others miss no event meanwhile
                store.relist(ALL)

    def detach(self, store: "Store[Any]") -> None:
        with self._lock:
            self._stores = [each for each in self._stores if each is not store]
            if not self._stores:
                self._supervisor.stop()
                self._prepare_watch()

    def fill(self, namespace: str = ALL, only: "Store[Any] | None" = None) -> str:
        """Lists a namespace into every store, or only one. Gives the resourceVersion."""
        url, version = path(self.resource, namespace or self._namespace), ""
        with self._one_listing, self._noting_events() as newer:
            with self._lock:
                stores = [only] if only else self._stores
                listings = [store.begin_listing(namespace) for store in stores]
            for page in self._cluster.pages(url, self._query, metadata=all(each.metadata for each in stores)):
                version = version or page["metadata"]["resourceVersion"]
                for obj in page.pop("items", None) or ():
                    key = key_of(obj)
                    with self._lock:
                        for store, listing in zip(stores, listings, strict=True):
                            listing.unseen.discard(key)
                            if key not in newer:
                                store.put(key, obj)
            with self._lock:
                for store, listing in zip(stores, listings, strict=True):
                    store.end_listing(listing._replace(unseen=listing.unseen - newer))
        return version

    @contextmanager
    def _noting_events(self) -> Iterator[set[str]]:
        self._newer_than_listing = set()
        try:
            yield self._newer_than_listing
        finally:
            self._newer_than_listing = None

    def _event(self, kind: str, obj: Object) -> None:
        key = key_of(obj)
        with self._lock:
            if (newer := self._newer_than_listing) is not None:
                newer.add(key)
            for store in self._stores:
                store.put(key, None if kind == "DELETED" else obj)
                if kind == "ADDED":
                    store.announce_added(key, obj)

    def _choose_format(self) -> bool:
        """Whether the next watch request can do with metadata."""
        with self._lock:
            self._watches_metadata = all(each.metadata for each in self._stores)
            return self._watches_metadata

    def _announce(self) -> None:
        for store in self._stores:
            store.announce(ALL)


class NamespaceLimit(NamedTuple):
    """For each namespace, on the sum of `size`."""

    most: float = math.inf
    size: Callable[[Any], int] = lambda _: 1


NO_LIMIT = NamespaceLimit()


class _Listing(NamedTuple):
    namespace: str
    unseen: set[str]  # the keys that the listing has not brought so far
    requests: dict[str, object]  # the calls of `relist` that it answers


class _Subscriber(NamedTuple):
    on_change: Callable[[str, Any, Any], None] | None
    on_status: Callable[[str], None] | None
    on_added: Callable[[Any], None] | None


class Store(Generic[T]):
    """Any thread may read it.

    `transform` gives what to keep of an object, or None to keep nothing. With `metadata`, it needs no other field.
    `index` gives a second name to look an item up by, which several may share. Past `most` items, no more are kept.
    """

    def __init__(
        self,
        informer: Informer,
        transform: Callable[[Any], T | None],
        *,
        metadata: bool = False,
        index: Callable[[T], str] | None = None,
        limit: NamespaceLimit = NO_LIMIT,
        most: float = math.inf,
        choose: Callable[[T, T], T] = lambda _old, new: new,
    ) -> None:
        self.informer, self.metadata, self.name = informer, metadata, f"store of {informer.resource}"
        self._transform, self._index_name, self._limit, self._most, self._choose = transform, index, limit, most, choose
        self.items: dict[str, T] = {}  # by `key_of`
        self.full: dict[str, Object] = {}  # the namespaces at their limit, each with an object that found no room
        self._index: dict[tuple[str, str], dict[str, T]] = {}
        self._used, self._overflowed = Counter[str](), set[str]()  # the latter since the last listing began
        self._outdated = {ALL: object()}  # the namespaces to list, each with a token for the latest request
        self._subscribers: list[_Subscriber] = []
        self._relists, self._listing_problem = WorkQueue("relist", 1), ""
        self._lock, self._one_run = threading.Lock(), threading.Lock()

    def run(self, stop: threading.Event) -> None:
        with self._one_run:  # the last may still be ending a listing
            self.informer.attach(self)
            try:
                self._relists.work(stop)
            finally:
                self.informer.detach(self)
                with self._lock:  # last, or a listing that began in between would leave it synced
                    self._outdated[ALL] = object()

    def wake(self) -> None:
        self._relists.wake()

    def get(self, namespace: str, name: str) -> T | None:
        return self.items.get(f"{namespace}/{name}")

    def indexed(self, namespace: str, name: str) -> list[T]:
        return list(self._index.get((namespace, name), {}).values())

    def index_keys(self) -> set[Key]:
        return {Key(*each) for each in list(self._index)}

    def is_synced(self, namespace: str = ALL) -> bool:
        """Whether it has been listed, and is followed by the watch. That may have failed since: see `problem`."""
        return ALL not in self._outdated and namespace not in self._outdated and self.informer.watch.synced.is_set()

    @property
    def problem(self) -> str:
        return self.informer.watch.problem or self._listing_problem

    def subscribe(
        self,
        on_change: Callable[[str, T | None, T | None], None] | None = None,
        on_status: Callable[[str], None] | None = None,
        on_added: Callable[[Any], None] | None = None,
    ) -> ExitStack:
        """For good, or until the end of a `with` block. The informer calls them with its lock held, so be quick.

        `on_change` gets the key, the old item and the new one.
        `on_status` gets a namespace, or ALL, when `is_synced`, `problem` or `full` may have changed for it.
        `on_added` gets each new object that the watch brings, untransformed, even if it is not kept.
        """
        self._subscribers.append(subscriber := _Subscriber(on_change, on_status, on_added))
        subscription = ExitStack()
        subscription.callback(self._subscribers.remove, subscriber)
        return subscription

    def relist(self, namespace: str) -> None:
        """For when the transform would give other results. The namespace is not synced until that is done."""
        with self._lock:
            self._outdated[namespace] = object()
        self._relists.add(Key(namespace, "outdated"), partial(self._relist_outdated, namespace))

    def _relist_outdated(self, namespace: str) -> JobResult:
        try:
            if namespace in self._outdated:
                self.informer.fill(namespace, self)
        except ClusterError as error:
            if namespace == ALL:
                self._listing_problem = str(error)
            raise
        return Done()

    def _relist_full_after(self, seconds: float, namespace: str) -> None:
        def job() -> JobResult:
            self.informer.fill(namespace, self)
            return Again(RELIST_FULL_EVERY) if namespace in self.full else Done()

        self._relists.add(Key(namespace, "full"), job, seconds)

    # The rest is for the informer.

    def begin_listing(self, namespace: str) -> _Listing:
        prefix = namespace and f"{namespace}/"
        self._overflowed -= {each for each in self.full if namespace in (ALL, each)}
        with self._lock:
            requests = {each: token for each, token in self._outdated.items() if namespace in (ALL, each)}
        return _Listing(namespace, {key for key in self.items if key.startswith(prefix)}, requests)

    def end_listing(self, listing: _Listing) -> None:
        for key in listing.unseen:
            self.put(key, None)
        for namespace in self.full.keys() - self._overflowed:
            if listing.namespace in (ALL, namespace):
                del self.full[namespace]
        for namespace in self.full.keys() & {split_key(key).tenant for key in listing.unseen}:
            self._relist_full_after(0, namespace)  # objects that have gone took up room while it was listed
        with self._lock:
            for namespace, token in listing.requests.items():
                if self._outdated.get(namespace) is token:
                    del self._outdated[namespace]
        if listing.namespace == ALL:
            self._listing_problem = ""
        self.announce(listing.namespace)

    def put(self, key: str, obj: Object | None) -> None:
        namespace, old = key.rpartition("/")[0], self.items.get(key)
        new = None if obj is None else self._transformed(key, obj, old)
        if obj and self._used[namespace] + self._size(new) - self._size(old) > self._limit.most:
            new = None
            self._overflow(namespace, obj)
        if new == old or (old is None and len(self.items) >= self._most):
            return
        self._used[namespace] += self._size(new) - self._size(old)
        if not self._used[namespace]:
            del self._used[namespace]
        if new is None:
            del self.items[key]
        else:
            self.items[key] = new
        self._reindex(namespace, key, old, new)
        self._call([each.on_change for each in list(self._subscribers)], key, key, old, new)

    def announce(self, namespace: str) -> None:
        self._call([each.on_status for each in list(self._subscribers)], namespace, namespace)

    def announce_added(self, key: str, obj: Object) -> None:
        self._call([each.on_added for each in list(self._subscribers)], key, obj)

    def _transformed(self, key: str, obj: Object, old: T | None) -> T | None:
        try:
            new = self._transform(obj)
        except Exception:  # the informer's other stores must still get it
            log.exception("a transform failed", extra={"stage": "watch", "key": key})
            return None
        return new if old is None or new is None else self._choose(old, new)

    def _size(self, item: T | None) -> int:
        return 0 if item is None else self._limit.size(item)

    def _overflow(self, namespace: str, obj: Object) -> None:
        self._overflowed.add(namespace)
        if namespace not in self.full:
            self.full[namespace] = {"metadata": {each: obj["metadata"][each] for each in ("namespace", "name", "uid")}}
            self._relist_full_after(RELIST_FULL_EVERY, namespace)
            self.announce(namespace)

    def _reindex(self, namespace: str, key: str, old: T | None, new: T | None) -> None:
        """Readers take no lock, so an item that keeps its place must never be absent from it."""
        if name_of := self._index_name:
            if new is not None:
                self._index.setdefault((namespace, name_of(new)), {})[key] = new
            if old is not None and (new is None or name_of(new) != name_of(old)):
                del self._index[namespace, name_of(old)][key]
                if not self._index[namespace, name_of(old)]:
                    del self._index[namespace, name_of(old)]

    def _call(self, callbacks: list[Any], about: str, *arguments: object) -> None:
        for callback in filter(None, callbacks):
            try:
                callback(*arguments)
            except Exception:  # the others must still hear of it
                log.exception("a subscriber failed", extra={"stage": "watch", "key": about})
