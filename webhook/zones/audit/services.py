"""One namespace's Services, and how many ready pods they select."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Set
from dataclasses import dataclass
from typing import cast

from webhook import names
from webhook.core.rules.namespace import NamespaceView
from webhook.kube.objects import AnyObject, Strings, annotations_of, as_list, dig, is_ready, labels_of
from webhook.kube.types import Pod, Service, ServiceSpec
from webhook.kube.workloads import Owner
from webhook.zones.rules.settings import LONGEST_SELECTOR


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


@dataclass
class NamespaceServices:
    view: NamespaceView
    services: dict[Owner, Service]  # as `slim_service` returns them
    in_scope: bool | None = None  # unknown for files, and if it depends on what the user may not read
    live: bool = False
    zones: Set[str] = frozenset()  # that have a node

    def __post_init__(self) -> None:
        # For per-zone Services and their parents: by the Service's name, and then by the zone of the pod's node.
        self.ready_pods: dict[str, Counter[str]] = defaultdict(Counter)
        self._children: dict[str, dict[Owner, Service]] = defaultdict(dict)  # by their parent's name
        for owner, service in self.services.items():
            if names.ZONE_OF in labels_of(service):
                self._children[labels_of(service)[names.ZONE_OF]][owner] = service
        self._counted = ServiceIndex(
            each for each in self.services.values() if self.is_parent(each) or names.ZONE_OF in labels_of(each)
        )

    def add_pod(self, pod: Pod, node_zone: str) -> None:
        for service in self._counted.selecting(labels_of(pod)):
            if is_ready(pod) or dig(service, "spec", "publishNotReadyAddresses"):
                self.ready_pods[service["metadata"]["name"]][node_zone] += 1

    def is_parent(self, service: Service) -> bool:
        """Whether it has per-zone Services, or asks for them."""
        return names.PER_ZONE in annotations_of(service) or service["metadata"]["name"] in self._children

    def children_of(self, name: str) -> dict[Owner, Service]:
        return self._children.get(name, {})


def slim_service(name: str, obj: AnyObject) -> Service | None:
    """Only what the rules read, since every Service stays in memory. None if no rule has a use for it."""
    if not dig(obj, "spec", "selector") and dig(obj, "metadata", "annotations", names.PER_ZONE) is None:
        return None
    labels, annotations = (_picked(dig(obj, "metadata", part)) for part in ("labels", "annotations"))
    owners = [each for each in as_list(dig(obj, "metadata", "ownerReferences")) if dig(each, "controller")]
    return {
        "metadata": {"name": name, "labels": labels, "annotations": annotations, "ownerReferences": owners},
        "spec": cast(ServiceSpec, dig(obj, "spec") or {}),
    }


def _picked(strings: object) -> dict[str, str]:
    wanted = ("podwright.dev/", "service.kubernetes.io/topology", names.ZONE, "app.kubernetes.io/managed-by")
    return (
        {key: str(value)[: _longest(key)] for key, value in strings.items() if key.startswith(wanted)}
        if isinstance(strings, dict)
        else {}
    )


def _longest(key: str) -> int:
    """A selector that is cut short would mean something else."""
    return LONGEST_SELECTOR + 1 if key in (names.CLIENTS, names.CLIENTS_NAMESPACE) else 64
