"""What the pod spec shows about the server behind a port."""

import re

from webhook.kube.objects import long_running_containers
from webhook.kube.types import Container, Pod
from webhook.probes.rules.variables import MOST_REFERENCES, expand, process_variables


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
    return [
        container
        for _, container in long_running_containers(pod)
        for declared in container.get("ports") or ()
        if declared.get("containerPort") == port and (declared.get("protocol") or "TCP") == "TCP"
    ]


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
