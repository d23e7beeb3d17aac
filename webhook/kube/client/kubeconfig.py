"""Which context kubectl would use, and whether it takes kubectl itself to honour it."""

import io
import ipaddress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol
from urllib.parse import urlsplit

import urllib3
import yaml
from urllib3.util import parse_url

from webhook.kube.objects import Object

_KINDS = ("cluster", "context", "user")
_FILES_OR_DATA = ("certificate-authority", "client-certificate", "client-key")
_STATIC_FIELDS = {
    *("server", "tls-server-name", "insecure-skip-tls-verify", "disable-compression", "extensions"),
    *("token", "as", "as-uid", "as-groups", "as-user-extra"),
    *_FILES_OR_DATA,
    *(f"{field}-data" for field in _FILES_OR_DATA),
}
POOL_SIZE = 32
LONGEST_TIMEOUT = 2_000_000  # 23 days, which is about the most that a socket takes


class Overrides(NamedTuple):
    user: str = ""
    groups: tuple[str, ...] = ()
    timeout: float | None = None  # in seconds; None leaves each request its own

    def applied_to(self, user: Object) -> Object:
        """A kubeconfig's user, with each flag in place of its own field."""
        return user | {field: value for field, value in (("as", self.user), ("as-groups", self.groups)) if value}

    def as_flags(self) -> list[str]:
        return [*([f"--as={self.user}"] if self.user else []), *(f"--as-group={group}" for group in self.groups)]


NO_OVERRIDES = Overrides()


class Route(Protocol):
    """A way to an API server, with the credentials that go with it."""

    server: str

    def request(
        self, method: str, target: str, body: bytes | None, headers: dict[str, str], timeout: float
    ) -> urllib3.BaseHTTPResponse:
        """One try, with the body unread. Raises urllib3's errors, or OSError, if the API server gave no answer."""

    def drop_connections(self) -> None: ...


class Entry(NamedTuple):
    """A cluster, a context or a user. Its relative paths start from its file."""

    fields: Object
    file: Path


@dataclass(frozen=True)
class Context:
    name: str
    namespace: str
    cluster: Entry
    user: Entry

    def is_static(self) -> bool:
        """An HTTPS server and a fixed token or certificate, or none, which every client reads alike."""
        given = self.cluster.fields | self.user.fields
        sources = [field.removesuffix("-data") for field in given]
        return (
            given.keys() <= _STATIC_FIELDS
            and given["server"].startswith("https://")
            and "@" not in given["server"]
            and (not self.user.fields or "token" in sources or {"client-certificate", "client-key"} <= set(sources))
            and len(sources) == len(set(sources))
            and not ("insecure-skip-tls-verify" in sources and "certificate-authority" in sources)
        )


def read_context(files: list[Path], name: str | None) -> Context:
    """The first file to define a name or a current context wins."""
    entries: dict[tuple[str, str], Entry] = {}
    for file in files:
        config = _parse(file)
        entries = _entries_in(config, file) | entries
        name = name or config.get("current-context")
    if not name:
        raise ValueError("it has no current context, so pass --context")

    def find(kind: str, entry_name: str | None) -> Entry:
        if (kind, entry_name) not in entries:
            raise ValueError(f"it has no {kind} named {entry_name!r}")
        return entries[kind, str(entry_name)]

    context = find("context", name).fields
    cluster = find("cluster", context.get("cluster"))
    if "server" not in cluster.fields:
        raise ValueError(f"its cluster {context['cluster']!r} has no server")
    if cluster.fields.get("insecure-skip-tls-verify", True) is not True:
        raise ValueError("insecure-skip-tls-verify must be true or false, without quotes")
    user = find("user", context["user"]) if "user" in context else Entry({}, cluster.file)
    return Context(name, context.get("namespace", "default"), cluster, user)


def _parse(file: Path) -> Any:
    content = file.read_bytes()
    if content.lstrip().startswith(b"{"):  # JSON may be indented with tabs
        content = content.replace(b"\t", b" ")
    stream = io.BytesIO(content)  # an error in a stream quotes no line, which could hold a token
    stream.name = str(file)
    return yaml.safe_load(stream) or {}


def _entries_in(config: Any, file: Path) -> dict[tuple[str, str], Entry]:
    if not isinstance(config, dict):
        raise ValueError(f"{file} is not a kubeconfig")
    entries = {}
    for kind in _KINDS:
        for entry in config.get(f"{kind}s") or ():
            key = (kind, entry.get("name"))
            if key in entries:
                raise ValueError(f"{file} has two {kind}s named {entry.get('name')!r}")
            # To kubectl an empty field is an absent one.
            entries[key] = Entry({field: value for field, value in (entry.get(kind) or {}).items() if value}, file)
    return entries


def is_loopback(server: str) -> bool:
    """kubectl never sends such a server's requests to the environment's proxy."""
    host = urlsplit(server).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def without_credentials(server: str) -> str:
    """The path stays, since a gateway such as Rancher tells its clusters apart by it."""
    url = parse_url(server if "://" in server else f"https://{server}")
    return url._replace(auth=None, query=None, fragment=None).url.rstrip("/")
