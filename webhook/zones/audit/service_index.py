"""Which Services select a pod."""

from collections import defaultdict
from collections.abc import Iterable

from webhook.kube.objects import Strings, dig
from webhook.kube.types import Service


class ServiceIndex:
    """Selectors use few sets of keys, so a look-up tries each set rather than each Service."""

    def __init__(self, services: Iterable[Service]) -> None:
        self._services = list(services)
        self._positions: dict[tuple[str, ...], dict[tuple[str | None, ...], list[int]]] = defaultdict(dict)
        for position, service in enumerate(self._services):
            if selector := dig(service, "spec", "selector"):
                self._positions[tuple(selector)].setdefault(tuple(selector.values()), []).append(position)

    def selecting(self, labels: Strings) -> list[Service]:
        """In the order in which they were given."""
        found: list[int] = []
        for keys, by_values in self._positions.items():
            found += by_values.get(tuple(map(labels.get, keys)), ())
        return [self._services[position] for position in sorted(found)]
