"""Routing on measured traffic, with no client named: in steady state, when the traffic moves, and when meters die."""

import math
import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import cycle, product, repeat

from benchmarks.meter_bytes import MOST_ERROR, measured
from benchmarks.meter_cluster import ROUND, WINDOW, MeterCluster, Result, address_of, client_in
from benchmarks.pod_network import dial, exchange
from benchmarks.proxy_rules import ServiceRules
from benchmarks.routing_rows import EVEN, LIMIT, ONLY_FIRST, Outcome, Row, sampling_bound
from benchmarks.zone_network import MODES, NODES, ZONES, run_in
from tests.support import sum_samples
from tests.support.routing import GUARDED
from webhook.demo.process import wait_for
from webhook.kube.client.paths import path
from webhook.names import CLIENTS_RECORD
from webhook.zones.meter.counters import TABLE
from webhook.zones.rules.measured import Route
from webhook.zones.rules.peaks import PARTS_OF_WINDOW

ROWS = (
    Row((3, 3, 3), EVEN, Outcome(0.03, LIMIT)),
    Row((1, 4, 4), EVEN, Outcome(0.25, LIMIT)),
    Row((4, 4, 4), (8, 1, 1), Outcome(0.40, LIMIT)),
    Row((3, 3, 3), ONLY_FIRST, Outcome(0.52, LIMIT)),
)
MOVING = ROWS[0]
MOVES_AT = 0, 2, 4, 6, 8  # seconds into a round, each with a Service of its own
ROW_RATE, MOVING_RATE = 60, 25  # connections a second
OLD_CONNECTIONS, OLD_BYTES_A_SECOND = 90, 40_000  # enough to make their clients known within the short window
SETTLING_SECONDS = 5 * ROUND
STEADY_SECONDS = WINDOW + WINDOW / PARTS_OF_WINDOW + ROUND  # every peak from before has then expired
MOST_MOVE_SECONDS, MOST_KILL_SECONDS = 30, 60


class Load:
    """A guarded Service, and short connections to it. The row's client pods take turns."""

    def __init__(self, cluster: MeterCluster, mode: str, name: str, row: Row, rate: int) -> None:
        self.mode, self.name, self.row, self._rate = mode, name, row, rate
        self.zones: Iterator[str] = cycle(
            [zone for zone, pods in zip(ZONES, row.clients, strict=True) for _ in range(pods)]
        )
        self._space = cluster.spaces[mode].name
        self._address = address_of(cluster.add_service(mode, name, row.servers, labels=GUARDED))
        self._rules: dict[str, ServiceRules] = {}
        self.calls: list[tuple[str, str]] = []  # the client's zone, and the server

    def run(self, stop: threading.Event) -> None:
        due = time.monotonic()
        while not stop.wait((due := due + 1 / self._rate) - time.monotonic()):
            zone = next(self.zones)
            with dial(client_in(self.mode, zone), self._address) as connection:
                self.calls.append((zone, exchange(connection)))

    def could_take_all_from(self, zone: str) -> bool:
        """Within the limit, by the rules of that zone's kube-proxy."""
        if zone not in self._rules:
            self._rules[zone] = ServiceRules(f"{self.mode}-{zone}", self._space, self.name)
        return len(self._rules[zone].servers()) * LIMIT >= sum(self.row.servers)


class OldConnections:
    """A Service that is not guarded yet, and connections to it that stay open and carry the same traffic each."""

    name = "old"

    def __init__(self, cluster: MeterCluster, mode: str) -> None:
        self.mode, self.crossing = mode, 0.0
        self._address = address_of(cluster.add_service(mode, self.name, (3, 3, 3)))

    def run(self, stop: threading.Event) -> None:
        with ExitStack() as stack:
            zones = ZONES * (OLD_CONNECTIONS // len(ZONES))
            opened = [(zone, stack.enter_context(dial(client_in(self.mode, zone), self._address))) for zone in zones]
            while not stop.wait(1):
                crossing = sum(exchange(each, OLD_BYTES_A_SECOND)[0] != zone for zone, each in opened)
                self.crossing = crossing / len(opened)


def measure(cluster: MeterCluster) -> Iterator[Result]:
    rows = [Load(cluster, mode, f"row-{at}", row, ROW_RATE) for (at, row), mode in product(enumerate(ROWS), MODES)]
    moving = {Load(cluster, mode, f"moving-{at}", MOVING, MOVING_RATE): at for at, mode in product(MOVES_AT, MODES)}
    for load in moving:  # so that the steady traffic has chance in it too
        load.zones = map(random.choice, repeat(ZONES))
    old, stop = [OldConnections(cluster, mode) for mode in MODES], threading.Event()
    cluster.wait_for_proxies()
    senders = [*rows, *moving, *old]
    with ThreadPoolExecutor(len(senders)) as pool:
        sending = [pool.submit(each.run, stop) for each in senders]
        try:
            wait_for("the old connections", lambda: all(each.crossing for each in old))
            for space in cluster.spaces.values():
                space.cluster.merge(space.url("services", OldConnections.name), {"metadata": {"labels": GUARDED}})
            time.sleep(SETTLING_SECONDS)
            yield from _steady(cluster, rows, len(senders))
            yield from (_told_apart(cluster, each) for each in old)
            yield from _move(cluster, moving)
            yield from _kill(cluster, rows)
        finally:
            stop.set()
    for each in sending:
        each.result()  # no connection may have failed


def _steady(cluster: MeterCluster, rows: list[Load], services: int) -> Iterator[Result]:
    before, records = _slice_writes(cluster), _clients_records(cluster)
    for load in rows:
        load.calls.clear()
    time.sleep(STEADY_SECONDS)
    writes = _slice_writes(cluster) - before
    changed = dict(_clients_records(cluster).items() - records.items())
    for load in rows:
        calls, row = list(load.calls), load.row
        crossing = sum(zone != server[0] for zone, server in calls) / len(calls)
        busiest = max(Counter(server for _, server in calls).values()) / len(calls) * sum(row.servers)
        outcome, bound = Outcome(crossing, busiest), sampling_bound(row, len(calls))
        yield (
            f"{row.title}, {load.mode}: {outcome} of {len(calls):,} connections; goal {row.goal}; "
            f"sampling bound {bound}",
            all(figure <= most for figure, most in zip(outcome, bound, strict=True)),
        )
    traffic = f"{STEADY_SECONDS:.0f} s of steady traffic to {services} Services, with a window of {WINDOW} s"
    yield f"{traffic}: {writes:.0f} writes to slices; goal 0", not writes
    yield from ((f"  {name} went from {records.get(name)} to {each}", None) for name, each in changed.items())


def _clients_records(cluster: MeterCluster) -> dict[str, str | None]:
    stored = (each["metadata"] for each in cluster.plane.cluster.list(path("endpointslices")))
    return {each["name"]: each.get("annotations", {}).get(CLIENTS_RECORD) for each in stored}


def _slice_writes(cluster: MeterCluster) -> float:
    page = cluster.plane.cluster.open("GET", "/metrics", accept="text/plain").data.decode()
    requests = "\n".join(line for line in page.splitlines() if line.startswith("apiserver_request_total"))
    verbs = "POST", "PUT", "PATCH", "APPLY", "DELETE"
    return sum(sum_samples(requests, "apiserver_request_total", resource="endpointslices", verb=each) for each in verbs)


def _told_apart(cluster: MeterCluster, old: OldConnections) -> Result:
    """The hints keep every zone to itself, so the old connections that they no longer allow are those that cross."""
    sizes = Counter[str]()
    for flow in measured(cluster, old.mode)[old.name]["flows"]:
        sizes[flow["route"]] += flow["bytes"]
    share = sizes[Route.OLD_CONNECTION] / sizes.total()
    return (
        f"{OLD_CONNECTIONS} connections from before the label, {old.mode}: {share:.1%} of the bytes shown as old "
        f"connections; {old.crossing:.1%} cross zones; goal within {MOST_ERROR:.0%}",
        abs(share / old.crossing - 1) <= MOST_ERROR and not sizes[Route.IGNORED_HINTS],
    )


def _move(cluster: MeterCluster, moving: Mapping[Load, int]) -> Iterator[Result]:
    def move(load: Load) -> float:
        time.sleep(moving[load])
        was_local = not load.could_take_all_from("a")  # or the move would show nothing
        load.zones = repeat("a")
        return _seconds_until(lambda: load.could_take_all_from("a")) if was_local else math.nan

    cluster.wait_for_records()
    with ThreadPoolExecutor(len(moving)) as pool:
        seconds = dict(zip(moving, pool.map(move, moving), strict=True))
    for mode in MODES:
        times = [each for load, each in seconds.items() if load.mode == mode]
        yield (
            f"all traffic moves to one zone, {', '.join(map(str, MOVES_AT))} s into a round, {mode}: the limit holds "
            f"after {', '.join(f'{each:.0f}' for each in times)} s; goal {MOST_MOVE_SECONDS} s",
            all(each <= MOST_MOVE_SECONDS for each in times),
        )


def _kill(cluster: MeterCluster, rows: list[Load]) -> Iterator[Result]:
    """Just after a round, which is the worst moment."""

    def are_safe() -> bool:
        return all(load.could_take_all_from(zone) for load in rows for zone in ZONES)

    def count_tables() -> int:
        return sum(f"table {TABLE}" in run_in(node, "nft", "list", "tables") for node in NODES)

    were_safe, tables_before = are_safe(), count_tables()
    cluster.wait_for_records()
    cluster.kill_meters()
    seconds, tables = _seconds_until(are_safe), count_tables()
    yield (
        f"the meters get SIGKILL: kube-proxy's rules are safe for any clients after {seconds:.0f} s, and {tables} of "
        f"{tables_before} tables are left; goal {MOST_KILL_SECONDS} s, and none",
        seconds <= MOST_KILL_SECONDS and not were_safe and not tables,
    )


def _seconds_until(check: Callable[[], bool]) -> float:
    began = time.monotonic()
    while not check():
        if time.monotonic() - began > WINDOW:
            return math.inf
        time.sleep(0.5)
    return time.monotonic() - began
