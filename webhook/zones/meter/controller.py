"""The leader's rounds: asking every meter, and passing on what they counted."""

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
from webhook.kube.client.errors import ApiError, NotFound
from webhook.kube.informer import split_key
from webhook.kube.objects import dig
from webhook.kube.queue import Done, JobResult, Key, WorkQueue
from webhook.kube.rbac import Permission
from webhook.kube.supervisor import FunctionTask, Task
from webhook.names import INSTALL_NAME, METER, TRAFFIC_RECORDS
from webhook.zones.meter.books import WRITES_IN_WINDOW, Books
from webhook.zones.meter.coverage import SILENT_ROUNDS, Answer
from webhook.zones.meter.directory import Directory
from webhook.zones.meter.exported import Exported
from webhook.zones.meter.listener import Listener
from webhook.zones.meter.measurements import Measurements
from webhook.zones.meter.protocol import LONGEST_ROUND, Report, Request
from webhook.zones.meter.records import read_records, write_record
from webhook.zones.meter.stores import KnownNode, KnownSlice, MeterStores
from webhook.zones.rules.measured import GapCause, TrafficRecord

log = logging.getLogger(__name__)

SECONDS_BETWEEN_METERS = 0.005  # so that their reports do not hold up reviews. Many meters get half a round in all.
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
        self._nodes: dict[str, KnownNode] = {}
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
        began = time.monotonic()
        for number in itertools.count():
            if number % ANNOUNCE_EVERY_ROUNDS == 0:
                try:
                    await listener.announce()
                except (UserError, OSError) as error:
                    log.warning("cannot offer the meters a port", extra={"stage": "meter", "error": str(error)})
            await asyncio.sleep(began + self._round_seconds - time.monotonic())
            last_began, began = began, time.monotonic()
            if self._stores.are_synced():
                await self._run_round(listener, books, began - last_began)
            elif number >= SILENT_ROUNDS:
                self._measurements.publish({}, [])

    async def _run_round(self, listener: Listener, books: Books, seconds: float) -> None:
        self._update_directory()
        listener.keep_only(self._nodes)
        answers = await self._ask_all(listener)
        now = time.time()
        counted = {key: (each, each.take_flows()) for key, each in self._directory.destinations.items()}
        books.end_round(counted, self._nodes, answers, seconds, now)
        self._measurements.publish(books.measured(now), books.coverage.unknown_zones)
        self._exported.add({key: flows for key, (_, flows) in counted.items()})
        self._exported.show_nodes(books.coverage.nodes)
        for namespace, record in books.due_records(now):
            self._writes.add(Key(namespace, "record"), partial(self._write, namespace, record.as_json()))

    async def _ask_all(self, listener: Listener) -> dict[str, Answer]:
        """Each node keeps its place in the round, so that its counts cover as long a time as the others'."""
        request, answers = self._request().line(), {}
        pause = min(SECONDS_BETWEEN_METERS, self._round_seconds / 2 / (len(self._nodes) or 1))

        async def ask(node: str) -> None:
            if answer := await listener.ask(node, request):
                report, covers_round = answer
                self._directory.count(report, node, self._nodes[node].zone)
                answers[node] = Answer(covers_round, _gap_in(report))

        began = time.monotonic()
        async with asyncio.TaskGroup() as asked:
            for at, node in enumerate(sorted(self._nodes)):
                await asyncio.sleep(began + at * pause - time.monotonic())
                asked.create_task(ask(node))
        return answers

    def _request(self) -> Request:
        probed = self._stores.services.get(*_PROBED)
        probe = probed.frontends[0].split()[::2] if probed and probed.frontends else None
        return Request.model_validate({"ranges": self._directory.ranges, "probe": probe})

    def _update_directory(self) -> None:
        before, self._nodes = self._nodes, dict(self._stores.nodes.items)
        self._directory.node_addresses = {address for each in self._nodes.values() for address in each.addresses}
        due = {self._changed.get() for _ in range(self._changed.qsize())}
        if any(name in before and before[name].zone != each.zone for name, each in self._nodes.items()):
            due |= self._directory.destinations.keys()
        for key in due:
            service, slices = self._stores.services.get(*key), self._stores.slices.indexed(*key)
            if self._directory.update(key, service, slices, self._nodes):
                self._changed.put(key)

    def _slice_changed(self, key: str, old: KnownSlice | None, new: KnownSlice | None) -> None:
        for service in {each.service for each in (old, new) if each}:
            self._changed.put(split_key(key)._replace(name=service))

    def _write(self, namespace: str, record: bytes) -> JobResult:
        try:
            write_record(self._view.cluster, namespace, record)
        except ApiError as error:
            is_ending = dig(error.status, "details", "causes", 0, "reason") == "NamespaceTerminating"
            if not (
                is_ending or (isinstance(error, NotFound) and dig(error.status, "details", "kind") == "namespaces")
            ):
                raise
        return Done()


def _gap_in(report: Report) -> GapCause | None:
    """The gravest."""
    gaps = {
        GapCause.TOO_MANY_SERVICE_PAIRS: report.service_overflow,  # which hides the meter's own probe too
        GapCause.BYPASSED: report.is_bypassed,
        GapCause.TOO_MANY_DIRECT_DIALS: report.direct_overflow,
    }
    return next((cause for cause, holds in gaps.items() if holds), None)
