"""The leader's part of the meter: running the rounds, and passing on what they counted."""

import asyncio
import itertools
import logging
import threading
import time
from contextlib import closing
from functools import partial
from queue import SimpleQueue

from webhook.config import Config
from webhook.core.controller import Controller
from webhook.core.feed import PodFeed
from webhook.core.view import ClusterView
from webhook.errors import UserError
from webhook.kube.client.errors import ApiError
from webhook.kube.informer import split_key
from webhook.kube.objects import dig
from webhook.kube.queue import Done, JobResult, Key, WorkQueue
from webhook.kube.rbac import Permission
from webhook.kube.supervisor import FunctionTask, Task
from webhook.names import INSTALL_NAME, METER, TRAFFIC_RECORDS
from webhook.zones.meter.books import WRITES_IN_WINDOW, Books
from webhook.zones.meter.coverage import SILENT_ROUNDS
from webhook.zones.meter.directory import Directory
from webhook.zones.meter.exported import Exported
from webhook.zones.meter.listener import Listener
from webhook.zones.meter.measurements import Measurements
from webhook.zones.meter.protocol import LONGEST_ROUND, Request
from webhook.zones.meter.records import read_records, write_record
from webhook.zones.meter.rounds import Counted, Rounds
from webhook.zones.meter.stores import KnownSlice, MeterStores
from webhook.zones.rules.measured import TrafficRecord

log = logging.getLogger(__name__)

ANNOUNCE_EVERY_ROUNDS = 3
_PROBED = Key("default", "kubernetes")  # the one Service that every cluster has
_ENABLED = "meter.enabled"


class MeterController(Controller):
    permissions = (
        Permission("services", "list watch", when=_ENABLED),
        Permission("endpointslices.discovery.k8s.io", "list watch", when=_ENABLED),
        Permission("tokenreviews.authentication.k8s.io", "create", when=_ENABLED),
        Permission(TRAFFIC_RECORDS, "list create patch", INSTALL_NAME, when=_ENABLED),
        Permission("configmaps", "create patch", METER, own_namespace=True, when=_ENABLED),
    )

    def __init__(self, view: ClusterView, _feed: PodFeed) -> None:
        self._view, self._config, self._stores = view, view.config.meter, MeterStores(view)
        self._round_seconds = min(LONGEST_ROUND, self._config.window_seconds / WRITES_IN_WINDOW)
        self._directory, self._exported = Directory(), Exported(by_service=self._config.service_metrics)
        self._writes, self._measurements = WorkQueue("meter", 2), view.shared(Measurements)
        self._measurements.forget()
        self._changed: SimpleQueue[Key] = SimpleQueue()
        self._stores.services.subscribe(lambda key, *_: self._changed.put(split_key(key)))
        self._stores.slices.subscribe(self._slice_changed)

    @staticmethod
    def is_enabled(config: Config) -> bool:
        return config.meter.enabled

    def tasks(self) -> list[Task]:
        return [*self._stores.all, FunctionTask("meter", self._run), *self._writes.tasks()]

    def _run(self, stop: threading.Event) -> None:
        try:
            asyncio.run(self._until_stopped(stop))
        finally:
            self._exported.clear()
            if not stop.is_set():  # routing must not go on trusting counts that nobody renews
                self._measurements.publish({}, [])

    async def _until_stopped(self, stop: threading.Event) -> None:
        books = Books(self._config.window_seconds, self._earlier_records(), self._view.own_namespace, time.time())
        self._measurements.publish(books.measured(time.time()), books.coverage.unknown_zones)
        with closing(Listener(self._view.cluster, self._view.own_namespace, self._config.port)) as listener:
            rounds = asyncio.create_task(self._run_rounds(listener, books))
            while not (stop.is_set() or rounds.done()):
                await asyncio.wait([rounds], timeout=0.25)
            if not rounds.cancel():
                rounds.result()

    def _earlier_records(self) -> dict[str, TrafficRecord]:
        try:
            return {namespace: each for namespace, each in read_records(self._view.cluster, None).items() if each}
        except UserError as error:
            log.warning(
                "cannot read the traffic records; measuring anew", extra={"stage": "meter", "error": str(error)}
            )
            return {}

    async def _run_rounds(self, listener: Listener, books: Books) -> None:
        rounds, began, has_synced = Rounds(listener, self._directory, self._round_seconds), time.monotonic(), False
        for number in itertools.count():
            if number % ANNOUNCE_EVERY_ROUNDS == 0:
                try:
                    await listener.announce()
                except (UserError, OSError) as error:
                    log.warning("cannot offer the meters a port", extra={"stage": "meter", "error": str(error)})
            await asyncio.sleep(began + self._round_seconds - time.monotonic())
            last_began, began = began, time.monotonic()
            if has_synced := has_synced or self._stores.are_synced():
                self._update_directory()
                self._book(books, await rounds.run(self._directory.nodes, self._request()), began - last_began)
            elif number >= SILENT_ROUNDS:
                self._measurements.publish({}, [])

    def _book(self, books: Books, counted: Counted, seconds: float) -> None:
        now, destinations = time.time(), self._directory.destinations
        books.end_round(destinations, self._directory.nodes, counted, seconds, now)
        self._measurements.publish(books.measured(now), books.coverage.unknown_zones)
        self._exported.add(counted.flows, destinations)
        self._exported.show_nodes(books.coverage.states)
        for namespace, record in books.due_records(now):
            self._writes.add(Key(namespace, "record"), partial(self._write, namespace, record.as_json()))

    def _request(self) -> Request:
        probed = self._stores.services.get(*_PROBED)
        probe = probed.frontends[0].split()[::2] if probed and probed.frontends else None
        return Request.model_validate({"ranges": self._directory.ranges, "probe": probe})

    def _update_directory(self) -> None:
        due = {self._changed.get() for _ in range(self._changed.qsize())}
        if self._directory.set_nodes(dict(self._stores.nodes.items)):
            due |= self._directory.destinations.keys()
        for key in due:
            service, slices = self._stores.services.get(*key), self._stores.slices.indexed(*key)
            if self._directory.update(key, service, slices):
                self._changed.put(key)

    def _slice_changed(self, key: str, old: KnownSlice | None, new: KnownSlice | None) -> None:
        for service in {each.service for each in (old, new) if each}:
            self._changed.put(split_key(key)._replace(name=service))

    def _write(self, namespace: str, record: bytes) -> JobResult:
        try:
            write_record(self._view.cluster, namespace, record)
        except ApiError as error:
            details = error.status.get("details")
            is_ending = dig(details, "causes", 0, "reason") == "NamespaceTerminating"
            if not is_ending and dig(details, "kind") != "namespaces":
                raise
        return Done()
