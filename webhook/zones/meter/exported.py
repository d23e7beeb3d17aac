"""The meter's metrics."""

from collections import Counter
from collections.abc import Container, Mapping

from webhook.kube.queue import Key
from webhook.metrics import METER_NODES, SERVICE_BYTES, ZONE_BYTES, ZONE_CONNECTIONS
from webhook.zones.meter.directory import FlowKey, Flows
from webhook.zones.rules.measured import GapCause


class Exported:
    def __init__(self, *, by_service: bool) -> None:
        self._by_service = by_service
        self._series: set[tuple[str, str, str, str]] = set()  # of SERVICE_BYTES

    def add(self, counted: Mapping[Key, Flows], services: Container[Key]) -> None:
        sizes, connections = Counter[FlowKey](), Counter[FlowKey]()
        for service, flows in counted.items():
            for key, (size, opened) in flows.items():
                sizes[key] += size
                connections[key] += opened
                if self._by_service:
                    self._series.add(labels := (*service, key[1], key[2]))
                    SERVICE_BYTES.labels(*labels).inc(size)
        for (route, client, server), size in sizes.items():
            ZONE_BYTES.labels(client, server, route).inc(size)
            ZONE_CONNECTIONS.labels(client, server, route).inc(connections[route, client, server])
        for labels in [each for each in self._series if Key(*each[:2]) not in services]:
            self._series.remove(labels)
            SERVICE_BYTES.remove(*labels)

    @staticmethod
    def show_nodes(nodes: Mapping[tuple[str, GapCause | None], int]) -> None:
        METER_NODES.clear()
        for (zone, gap), count in nodes.items():
            METER_NODES.labels(zone, gap or "seen").set(count)

    def clear(self) -> None:
        """The next leader goes on from here."""
        self.add({}, ())
        self.show_nodes({})
