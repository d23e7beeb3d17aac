"""What a manifest shows about the server behind a port: where it listens, and what dials it.

`migrate` also sees the ConfigMaps and Services beside the manifest. Admission does not, but has evidence instead.
"""

import re
from collections.abc import Iterator
from typing import Protocol

from webhook.kube.objects import PROBE_KINDS, Object, Strings, dig, labels_of, long_running_containers
from webhook.kube.types import Container, EnvVar, Pod
from webhook.probes.rules.variables import MOST_REFERENCES, expand, process_variables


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


class Address:
    """One kind of listen address, as a command line or a variable may name it."""

    def __init__(self, with_port: str, alone: str, hints: tuple[str, ...]) -> None:
        self.hints = hints  # a quick test that spares most containers the patterns
        self.with_port = re.compile(rf"(?<![\w.-])(?:{with_port}):(\d+)", re.IGNORECASE)
        # --host 127.0.0.1 or APP_BIND_ADDR=localhost, but not REDIS_HOST=localhost, which names another server.
        self.as_own_host = re.compile(
            r"(?<![\w.-])(?![\w.-]{0,60}(?:metrics|admin|debug|pprof))"
            r"(?:-{0,2}(?:host|address|addr|ip)|[\w.-]{0,40}(?:grpc|server|bind|listen)[\w.-]{0,40})"
            rf"[= ]['\"]?(?:{alone})['\"]?(?!\S)",
            re.IGNORECASE,
        )


_LOOPBACK = r"127\.\d+\.\d+\.\d+|localhost|\[::1\]"
LOOPBACK = Address(_LOOPBACK, f"{_LOOPBACK}|::1", ("127.", "localhost", "::1"))
ANY_IPV4 = Address(r"0\.0\.0\.0", r"0\.0\.0\.0", ("0.0.0.0",))


def declaring_containers(pod: Pod, port: int) -> list[Container]:
    return [container for _, container in long_running_containers(pod) if _declares(container, port)]


def _declares(container: Container, port: int) -> bool:
    ports = container.get("ports") or ()
    return any(each.get("containerPort") == port and (each.get("protocol") or "TCP") == "TCP" for each in ports)


def binds(container: Container, address: Address, port: int) -> bool:
    env = [f"{entry.get('name')}={entry['value']}" for entry in container.get("env") or () if entry.get("value")]
    words = [*(container.get("command") or ()), *(container.get("args") or ()), *env]
    written = " ".join(words).lower()
    if not any(map(written.__contains__, address.hints)):
        return False
    variables = process_variables(container)
    text = " ".join(expand(word, variables) for word in words)
    text = re.sub(r"\$\{?(\w+)\}?", lambda match: variables.get(match[1], match[0]), text, count=MOST_REFERENCES)
    return str(port) in address.with_port.findall(text) or bool(address.as_own_host.search(text))
