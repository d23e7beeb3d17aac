"""The one list-and-watch loop."""

import logging
import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import orjson
import urllib3

from webhook.kube.client.cluster import Cluster, Query, metadata_only
from webhook.kube.client.errors import ApiError, ClusterError, error_for
from webhook.kube.objects import Object

log = logging.getLogger(__name__)

# The server ends each watch after WATCH_SECONDS, so a longer silence means a dead connection.
WATCH_SECONDS = 25
SILENCE_SECONDS = 30
LONGEST_BACKOFF = 10


class Watch:
    """Calls `sync` for a resourceVersion, then `handle` for each event after it. Syncs again when history is lost.

    `on_status` is called when `synced` or `problem` has changed. `wants_metadata` is asked before each request.
    """

    def __init__(
        self,
        cluster: Cluster,
        url: str,
        query: Query,
        sync: Callable[[], str],
        handle: Callable[[str, Any], None],
        on_status: Callable[[], None] = lambda: None,
        wants_metadata: Callable[[], bool] = lambda: False,
    ) -> None:
        self._cluster, self._url, self._query, self._sync, self._handle = cluster, url, query, sync, handle
        self._on_status, self._wants_metadata = on_status, wants_metadata
        self._version, self._must_restart = "", False
        self._response: urllib3.BaseHTTPResponse | None = None
        self.name = f"watch {url}"
        self._heard = time.monotonic()
        self.synced = threading.Event()
        self.problem = ""

    def age(self) -> float:
        return time.monotonic() - self._heard

    def restart(self) -> None:
        """Ends the present request, and syncs again."""
        self._must_restart = True
        self.wake()

    def wake(self) -> None:
        with suppress(ValueError, RuntimeError, OSError):  # the response has just ended by itself
            if response := self._response:
                response.shutdown()

    def run(self, stop: threading.Event) -> None:
        backoff = 0.2
        while not stop.is_set():
            began = time.monotonic()
            if self._must_restart:
                self._must_restart, self._version = False, ""
            try:
                self._version = self._version or self._sync()
                self._follow(stop)
            except Exception as error:
                if not self._is_over(stop):
                    self._note(error)
            # Whatever ended it, a watch that ends at once must not become a busy loop.
            if time.monotonic() - began > LONGEST_BACKOFF:
                backoff = 0.2
            else:
                stop.wait(backoff * random.uniform(0.5, 1))
                backoff = min(backoff * 2, LONGEST_BACKOFF)

    def _is_over(self, stop: threading.Event) -> bool:
        return stop.is_set() or self._must_restart

    def _note(self, error: Exception) -> None:
        if isinstance(error, ApiError) and error.code in (410, 504):  # our version is too old, or ahead of a restore
            self._version = ""
            return
        self.problem = str(error)
        details = {"stage": "watch", "url": self._url, "error": self.problem}
        log.warning("watch failed", extra=details, exc_info=not isinstance(error, ClusterError))
        self._on_status()

    def _follow(self, stop: threading.Event) -> None:
        for event in self._events(stop):
            if self._is_over(stop):
                return
            kind, obj = event["type"], event["object"]
            if kind == "ERROR":
                raise error_for(obj)
            self._heard = time.monotonic()
            self._version = obj["metadata"]["resourceVersion"]  # first, so that one bad object cannot stall us
            if kind != "BOOKMARK":
                self._handle(kind, obj)

    def _events(self, stop: threading.Event) -> Iterator[Object]:
        query = {
            **self._query,
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": self._version,
            "timeoutSeconds": WATCH_SECONDS,
        }
        accept = metadata_only() if self._wants_metadata() else "application/json"
        response = self._cluster.open("GET", self._url, query, accept=accept, timeout=SILENCE_SECONDS)
        is_news = self.problem or not self.synced.is_set()
        self._response, self._heard, self.problem = response, time.monotonic(), ""
        self.synced.set()
        if is_news:
            self._on_status()
        try:
            if self._is_over(stop):
                return
            rest = b""
            for chunk in response.stream():
                *lines, rest = (rest + chunk).split(b"\n")
                yield from map(orjson.loads, lines)
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise self._cluster.lost_connection(error) from error
        finally:
            self._response = None
            response.close()
            response.release_conn()
