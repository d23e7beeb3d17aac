"""The meter on real traffic between pods, behind real kube-proxy in both its modes."""

from collections.abc import Iterator

from benchmarks import meter_bytes, meter_cost, meter_routing, zone_network
from benchmarks.meter_cluster import MeterCluster, Result, meter_cluster


def run() -> Iterator[str]:
    """A miss in the first half does not keep the second from running."""
    failures = []
    for title, module in ("counts, and routing on them", __name__), ("cost on a node", meter_cost.__name__):
        yield f"the meter's {title}:"
        try:
            yield from zone_network.run_in_private_network(module)
        except SystemExit as failure:
            failures.append(str(failure))
    if failures:
        raise SystemExit("; ".join(failures))


def _results(cluster: MeterCluster) -> Iterator[Result]:
    yield from meter_bytes.measure(cluster)
    yield from meter_routing.measure(cluster)


if __name__ == "__main__":
    with meter_cluster() as started:
        for line in zone_network.judged(_results(started)):
            print(line)
