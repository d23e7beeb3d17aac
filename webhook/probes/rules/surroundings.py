"""What the objects beside a manifest show about its server. Admission has none of them, but has evidence."""

from collections.abc import Iterator
from typing import Protocol

from webhook.kube.objects import PROBE_KINDS, Object, Strings, dig, labels_of, long_running_containers
from webhook.kube.types import Container, EnvVar, Pod


class Surroundings(Protocol):
    def config_maps(self, name: str) -> list[Strings]: ...

    def services(self, labels: Strings) -> list[Object]:
        """Those that select a pod with these labels."""


def with_config_maps(container: Container, surroundings: Surroundings) -> Container:
    """With the env that it takes from them spelt out. The container's own entries win."""
    own = container.get("env") or []
    defined = {entry.get("name") for entry in own}
    env: list[EnvVar] = [
        {"name": name, "value": value}
        for source in container.get("envFrom") or ()
        if (reference := dig(source, "configMapRef", "name"))
        for data in surroundings.config_maps(str(reference))
        for key, value in data.items()
        if (name := f"{dig(source, 'prefix') or ''}{key}") not in defined
    ]
    for entry in own:
        reference = dig(entry, "valueFrom", "configMapKeyRef")
        maps = surroundings.config_maps(str(dig(reference, "name"))) if reference else []
        values = [data[key] for data in maps if (key := str(dig(reference, "key"))) in data]
        env += [{"name": entry["name"], "value": value} for value in values] or [entry]
    return {**container, "env": env}


def is_dialled_on_pod_ip(pod: Pod, port: int, surroundings: Surroundings) -> bool:
    """Whether something other than an exec probe relies on the port already."""
    containers = [container for _, container in long_running_containers(pod)]
    declared = (each for container in containers for each in container.get("ports") or ())
    spellings = [
        port,
        *(dig(each, "name") for each in declared if each.get("containerPort") == port and dig(each, "name")),
    ]
    return any(each in spellings for each in _dialled_ports(pod, containers, surroundings))


def _dialled_ports(pod: Pod, containers: list[Container], surroundings: Surroundings) -> Iterator[object]:
    for probe in (container.get(kind) for container in containers for kind in PROBE_KINDS):
        for handler in "grpc", "httpGet", "tcpSocket":
            if not dig(probe, handler, "host"):
                yield dig(probe, handler, "port")
    for service in surroundings.services(labels_of(pod)):
        for each in dig(service, "spec", "ports") or ():
            if (each.get("protocol") or "TCP") == "TCP":
                yield each.get("targetPort") or each["port"]
