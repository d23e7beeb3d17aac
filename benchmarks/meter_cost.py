"""What the meter costs a node: the delay of its table, and its process's CPU and memory."""

import multiprocessing
import os
import socket
import statistics
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from ipaddress import ip_address, ip_network
from itertools import product
from multiprocessing.synchronize import Event
from pathlib import Path

from benchmarks.measure import cpu_seconds, interleave, peak_mib
from benchmarks.meter_cluster import ROUND, MeterCluster, Result, add_endpoints, address_of, client_in, meter_cluster
from benchmarks.pod_network import Address, Pod, dial, inside
from benchmarks.zone_network import MODES, PODS, PORT, judged, run_in
from tests.objects import make_service
from webhook.zones.meter.counters import MOST_PAIRS, TABLE, Counters

MOST_DELAY, MOST_CPU, MOST_MIB = 1.05, 0.01, 60
TURNS, TRIPS = 120, 300
PAIRS, SERVICES, SERVERS_OF_EACH, ROUNDS = 1000, 1000, 5, 4
METERED = {mode: f"{mode}-a" for mode in MODES}


def measure(cluster: MeterCluster) -> Iterator[Result]:
    services = {mode: cluster.add_service(mode, "app", (0, 1, 0), ipFamilyPolicy="RequireDualStack") for mode in MODES}
    cluster.wait_for_proxies()
    for mode, share_a_core in product(MODES, (False, True)):
        yield _round_trip(cluster, mode, address_of(services[mode]), share_a_core=share_a_core)
    cluster.start_meters(list(METERED.values()))
    for mode in MODES:
        _send_to(mode, [(Pod(f"{mode}-b", 0).addresses[0], port) for port in range(1, PAIRS + 1)])
        _expect_pairs(mode, PAIRS)
    yield from _usage(cluster, f"{PAIRS:,} pairs")

    cluster.kill_meters()
    addresses = _add_many_services(cluster)
    cluster.start_meters(list(METERED.values()))
    for mode in MODES:
        _send_to(mode, addresses)
        _expect_pairs(mode, PAIRS)
    yield from _usage(cluster, f"{PAIRS:,} pairs, beside the rules of {SERVICES:,} Services")

    for mode in MODES:
        _fill_sets(mode)
        _expect_pairs(mode, 4 * MOST_PAIRS - PAIRS - 1)  # the earlier ones may expire meanwhile
    yield from _usage(cluster, f"full sets, with {4 * MOST_PAIRS:,} pairs", has_goal=False)


def _round_trip(cluster: MeterCluster, mode: str, address: Address, *, share_a_core: bool) -> Result:
    """Pods on two nodes never share a core. If they do here, the trip is shortest and the ratio is worst."""
    cores, nodes = os.sched_getaffinity(0), [f"{mode}-a", f"{mode}-b"]
    os.sched_setaffinity(0, {max(cores)})
    os.sched_setaffinity(cluster.servers_pid, {max(cores) if share_a_core else min(cores)})
    with dial(client_in(mode, "a"), address) as connection:
        connection.settimeout(None)

        def median_trip(has_tables: bool) -> float:
            with _tables_on(nodes) if has_tables else nullcontext():
                return statistics.median(_time_trip(connection) for _ in range(TRIPS))

        times = interleave({"with": partial(median_trip, True), "without": partial(median_trip, False)}, TURNS)
    for pid in 0, cluster.servers_pid:
        os.sched_setaffinity(pid, cores)
    low, middle, high = statistics.quantiles(a / b for a, b in zip(times["with"], times["without"], strict=True))
    with_table, without = (statistics.median(each) * 1e6 for each in times.values())
    ends, goal = ("on one core", "no goal") if share_a_core else ("on a core each", f"goal {MOST_DELAY} x")
    return (
        f"one-byte round trip through two nodes, its ends {ends}, {mode}: {middle:.3f} x "
        f"(quartiles {low:.3f} to {high:.3f}); {with_table:.1f} µs against {without:.1f} µs; {goal}",
        None if share_a_core else middle <= MOST_DELAY,
    )


def _time_trip(connection: socket.socket) -> float:
    began = time.perf_counter()
    connection.send(b"?")
    connection.recv(1)
    return time.perf_counter() - began


@contextmanager
def _tables_on(nodes: Sequence[str]) -> Iterator[None]:
    loaded = multiprocessing.Event()
    owner = multiprocessing.Process(target=_own_tables, args=[nodes, loaded], daemon=True)
    owner.start()
    if not loaded.wait(30):
        raise SystemExit("the meter's table did not load")
    yield
    owner.kill()
    owner.join()


def _own_tables(nodes: Sequence[str], loaded: Event) -> None:
    for node in nodes:
        with inside(node):
            Counters().count_direct_dials_to([ip_network(PODS)])
    loaded.set()
    time.sleep(60)


def _usage(cluster: MeterCluster, situation: str, *, has_goal: bool = True) -> Iterator[Result]:
    """The memory at its start is shown apart: to load the table, libnftables 1.0 reads all chains on the node."""
    pids = {mode: cluster.meters[node].child.pid for mode, node in METERED.items()}
    before = {mode: (cpu_seconds(pid), peak_mib(pid)) for mode, pid in pids.items()}
    for pid in pids.values():
        Path(f"/proc/{pid}/clear_refs").write_text("5")  # resets the peak
    time.sleep(ROUNDS * ROUND)
    after = {mode: (cpu_seconds(pid), peak_mib(pid)) for mode, pid in pids.items()}
    for mode in MODES:
        (cpu_before, mib_at_start), (cpu_after, mib) = before[mode], after[mode]
        cpu = (cpu_after - cpu_before) / (ROUNDS * ROUND)
        line = f"{situation}, {mode}: {cpu:.2%} of a core, at most {mib:.1f} MiB"
        if has_goal:
            line += f", and {mib_at_start:.1f} MiB as it started; goal {MOST_CPU:.0%}, {MOST_MIB} MiB"
        yield line, (cpu < MOST_CPU and mib < MOST_MIB) if has_goal else None


def _expect_pairs(mode: str, least: int) -> None:
    sets = [f"{kind}_bytes{version}" for kind in ("service", "direct") for version in (4, 6)]
    held = sum(run_in(METERED[mode], "nft", f"list set {TABLE} {name}").count("counter packets") for name in sets)
    if held < least:
        raise SystemExit(f"the table on {METERED[mode]} holds {held} pairs, and should have {least}")


def _send_to(mode: str, addresses: Iterable[Address]) -> None:
    """One datagram to each, from the client on the metered node."""
    with inside(client_in(mode, "a")):
        ipv4, ipv6 = (socket.socket(family, socket.SOCK_DGRAM) for family in (socket.AF_INET, socket.AF_INET6))
    with ipv4, ipv6:
        for address in addresses:
            (ipv6 if ":" in address[0] else ipv4).sendto(b"?", address)


def _add_many_services(cluster: MeterCluster) -> list[Address]:
    """Their servers' addresses end in the hub."""
    space, port, addresses = cluster.spaces[MODES[0]], {"port": PORT, "protocol": "UDP"}, []
    for at in range(SERVICES):
        servers = [str(ip_address("10.244.100.1") + at * SERVERS_OF_EACH + each) for each in range(SERVERS_OF_EACH)]
        add_endpoints(cluster.plane, space.name, f"many-{at}", servers, port)
        addresses.append(address_of(space.create(make_service(f"many-{at}", selector=None, ports=[port]))))
    cluster.wait_for_proxies()
    return addresses


def _fill_sets(mode: str) -> None:
    """A rule of our own stands in for ten thousand Services of each family."""
    for family, address, server in zip(
        ("ip", "ip6"), ("10.97.0.1", "fd97::1"), Pod(f"{mode}-b", 0).addresses, strict=True
    ):
        chain = f"chain nat {{ type nat hook prerouting priority -101; {family} daddr {address} dnat to {server}; }}"
        run_in(METERED[mode], "nft", f"table {family} fill {{ {chain}; }}")
        _send_to(mode, [(host, port) for host in (address, server) for port in range(1, MOST_PAIRS + 1)])


if __name__ == "__main__":
    with meter_cluster() as started:
        for line in judged(measure(started)):
            print(line)
