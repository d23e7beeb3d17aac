"""Keeping the routing cache filled, on every replica, while the config turns zone routing on."""

import threading
import time
from functools import partial

from webhook.config import Config
from webhook.core.view import ClusterView
from webhook.kube.queue import Done, JobResult, Key, WorkQueue
from webhook.kube.supervisor import Supervisor

POLL_SECONDS = 0.1
RETRY_FULL_EVERY = 300
JOIN_SECONDS = 3


class RoutingWatcher:
    name = "routing watcher"

    def __init__(self, view: ClusterView) -> None:
        self._view, self._cache = view, view.routing

    def waiting_for(self) -> list[str]:
        return self._cache.waiting_for() if self._view.config.zones.routing else []

    def wake(self) -> None:
        pass

    def run(self, stop: threading.Event) -> None:
        while not stop.wait(POLL_SECONDS):
            if self._view.config.zones.routing and not self._view.waiting_for():
                self._watch(stop)

    def _watch(self, stop: threading.Event) -> None:
        """Until the config turns routing off, or changes the scope."""
        view, cache, config = self._view, self._cache, self._view.config
        queue, retry_full_at = WorkQueue("routing-cache", 2), time.monotonic() + RETRY_FULL_EVERY
        supervisor = Supervisor([*(each.watch for each in cache.all), *queue.tasks()])
        with view.namespaces.subscribed(cache.namespace_changed):
            supervisor.start()
            try:
                while _scope(view.config) == _scope(config) and not stop.wait(POLL_SECONDS):
                    if time.monotonic() > retry_full_at:
                        retry_full_at += RETRY_FULL_EVERY
                        for namespace in {name for each in cache.all for name in list(each.full)}:
                            cache.mark_outdated(namespace)
                    for namespace in cache.outdated():
                        if (key := Key(namespace, "the namespace")) not in queue:
                            queue.add(key, partial(self._reload, namespace))
            finally:
                supervisor.stop()
                supervisor.join(JOIN_SECONDS)
                for each in cache.all:
                    each.watch.forget()

    def _reload(self, namespace: str) -> JobResult:
        self._cache.reload(namespace)
        return Done()


def _scope(config: Config) -> object:
    return config.zones.routing, config.namespaces, config.exclude_namespaces
