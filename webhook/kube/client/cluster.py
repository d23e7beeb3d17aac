"""Raw JSON requests to the cluster that kubectl would talk to."""

import logging
import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from time import monotonic, sleep
from typing import Any
from urllib.parse import quote, urlencode
from urllib.request import getproxies_environment

import orjson
import urllib3

from webhook import progress
from webhook.kube.client.errors import ApiError, ClusterError, NotFound, error_for
from webhook.kube.client.kubeconfig import (
    NO_OVERRIDES,
    Context,
    Overrides,
    Route,
    is_loopback,
    read_context,
    without_credentials,
)
from webhook.kube.client.paths import api_version, path
from webhook.kube.client.via_kubectl import ViaKubectl
from webhook.kube.objects import Object, dig
from webhook.names import INSTALL_NAMESPACE

log = logging.getLogger(__name__)


Query = Mapping[str, str | int | None]

PAGE_SIZE = 250
LARGEST_PAGE = 4 * 1024 * 1024
RETRIES = 10  # as kubectl
MERGE_PATCH = "application/merge-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"
_JSON = "application/json"
_POD_NAMESPACE_FILE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


def metadata_only(kind: str = "PartialObjectMetadata") -> str:
    return f"{_JSON};as={kind};g=meta.k8s.io;v=v1"


class Cluster:
    def __init__(
        self,
        kubeconfig: Path | str | None = None,
        context: str | None = None,
        *,
        overrides: Overrides = NO_OVERRIDES,
        serving: bool = False,
    ) -> None:
        self._route, chosen = connect(kubeconfig, context, overrides, unattended=serving)
        self._serving, self._timeout = serving, overrides.timeout
        self.server = without_credentials(self._route.server)
        self.in_cluster = chosen is None
        self.context = chosen.name if chosen else None
        self.namespace = chosen.namespace if chosen else _POD_NAMESPACE_FILE.read_text().strip()

    @property
    def own_namespace(self) -> str:
        """That of the install, for a process that is part of it."""
        return self.namespace if self.in_cluster else INSTALL_NAMESPACE

    def open(
        self,
        method: str,
        url: str,
        query: Query | None = None,
        body: Any = None,
        *,
        accept: str = _JSON,
        content_type: str = _JSON,
        timeout: float = 30,
    ) -> urllib3.BaseHTTPResponse:
        """A successful response whose body has not been read yet."""
        pairs = [(key, value) for key, value in (query or {}).items() if value not in (None, "")]
        target = f"{url}?{urlencode(pairs, quote_via=quote)}" if pairs else url
        headers = {"Accept": accept, "Content-Type": content_type, "User-Agent": "podwright"}
        payload = None if body is None else orjson.dumps(body)
        if self._timeout and "watch" not in (query or {}):  # a healthy watch may be silent for a long time
            timeout = self._timeout
        deadline, retries = monotonic() + timeout, 0
        while True:
            try:
                response = self._route.request(method, target, payload, headers, timeout)
                if response.status < 300:
                    return response
                failure = error_for(_status_of(response), _retry_after(response))
            except (urllib3.exceptions.HTTPError, OSError) as error:
                raise self.lost_connection(error) from error
            pause = failure.retry_after
            if pause is None or retries == RETRIES:
                raise failure
            # A review has a deadline, and a tenant's webhook could hold a writer for as long as it likes.
            if self._serving and (method != "GET" or monotonic() + pause > deadline):
                raise failure
            retries += 1
            sleep(pause)

    def send(self, method: str, url: str, query: Query | None = None, body: Any = None, **options: Any) -> Any:
        response = self.open(method, url, query, body, **options)
        try:
            answer: Object = orjson.loads(response.data)
        except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
            raise self.lost_connection(error) from error
        return answer

    def lost_connection(self, error: Exception) -> ClusterError:
        self._route.drop_connections()  # the idle ones may be just as dead, and each would cost a timeout
        return ClusterError(f"cannot reach the cluster at {self.server}: {error.__cause__ or error}")

    def get(self, url: str, **options: Any) -> Any:
        return self.send("GET", url, **options)

    def find(self, url: str, **options: Any) -> Any | None:
        try:
            return self.get(url, **options)
        except NotFound:
            return None

    def merge(self, url: str, patch: Object, **options: Any) -> Any:
        return self.send("PATCH", url, body=patch, content_type=MERGE_PATCH, **options)

    def apply(self, url: str, obj: Object, *, force: bool = False, **options: Any) -> Any:
        """With `force`, it takes over the fields that another manager has set."""
        query = {"fieldManager": "podwright", "force": "true" if force else None}
        return self.send("PATCH", url, query, obj, content_type=APPLY_PATCH, **options)

    def ensure(self, kind: str, namespace: str, name: str, timeout: float = 10) -> Any:
        """Get the object, creating it empty if need be. Unlike a POST, an apply can be granted for one name."""
        resource = f"{kind.lower()}s"
        url = path(resource, namespace, name)
        empty = {"apiVersion": api_version(resource), "kind": kind, "metadata": {"name": name}}
        return self.find(url, timeout=timeout) or self.apply(url, empty, timeout=timeout)

    def pages(
        self, url: str, query: Query | None = None, *, metadata: bool = False, timeout: float = 30
    ) -> Iterator[Object]:
        """Pages are bounded in bytes too, since one object may be a thousand times the size of the next."""
        accept = metadata_only("PartialObjectMetadataList") if metadata else _JSON
        limit = most = int((query or {}).get("limit") or PAGE_SIZE)
        token = ""
        while True:
            try:
                response = self.open(
                    "GET", url, {**(query or {}), "limit": limit, "continue": token}, accept=accept, timeout=timeout
                )
            except ApiError as error:
                # With an expired token the server offers another, which goes on from the same key in newer data.
                if error.code == 410 and (token := dig(error.status, "metadata", "continue")):
                    continue
                raise
            page, size = self._read_page(response, LARGEST_PAGE if limit > 1 else None)
            if page is None:
                limit = 1
                continue
            limit = max(1, min(most, limit * 4, limit * LARGEST_PAGE // (2 * size)))
            token = page["metadata"].get("continue")
            yield page
            del page  # or two pages are in memory at once
            if not token:
                return

    def _read_page(self, response: urllib3.BaseHTTPResponse, most_bytes: int | None) -> tuple[Object | None, int]:
        """The page and its size. One that is too large is given up, unread."""
        try:
            body = response.read(most_bytes)
            if len(body) != most_bytes:
                response.drain_conn()
                return orjson.loads(body), len(body)
            response.close()
            return None, len(body)
        except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
            raise self.lost_connection(error) from error
        finally:
            response.release_conn()

    def list(self, url: str, query: Query | None = None, *, metadata: bool = False) -> Iterator[Any]:
        items = (item for page in self.pages(url, query, metadata=metadata) for item in page.pop("items", None) or ())
        return progress.counted(f"Reading {url.rpartition('/')[2]}", items)

    def minor_version(self) -> int:
        return int(self.get("/version")["gitVersion"].split(".")[1])


def _status_of(response: urllib3.BaseHTTPResponse) -> Object:
    try:
        return {**orjson.loads(response.data), "code": response.status}
    except (ValueError, TypeError):
        return {
            "code": response.status,
            "message": f"{response.status}: {response.data[:200].decode(errors='replace')}",
        }


def _retry_after(response: urllib3.BaseHTTPResponse) -> int | None:
    seconds = response.headers.get("Retry-After", "")
    return int(seconds) if seconds.isdecimal() and (response.status == 429 or response.status >= 500) else None


def connect(
    kubeconfig: Path | str | None, context_name: str | None, overrides: Overrides, *, unattended: bool
) -> tuple[Route, Context | None]:
    """There is no context in a pod that has no kubeconfig."""
    given = str(kubeconfig or os.environ.get("KUBECONFIG") or "")
    listed = given or str(Path.home() / ".kube" / "config")
    # KUBECONFIG is a list. So is --kubeconfig, unless a file has that very name, colons and all.
    is_one_file = (kubeconfig or not given) and os.path.exists(Path(listed).expanduser())  # noqa: PTH110
    parts = [listed] if is_one_file else listed.split(os.pathsep)
    files = [file for part in parts if (file := Path(part).expanduser()).exists() and part]
    if not files and (given or context_name or "KUBERNETES_SERVICE_HOST" not in os.environ):
        raise ClusterError(f"no kubeconfig at {listed}: pass --kubeconfig or set KUBECONFIG")
    try:
        context = read_context(files, context_name) if files else None
        if overrides.groups and "as" not in overrides.applied_to(context.user.fields if context else {}):
            raise ClusterError("--as-group needs a user too, so pass --as")
        if context and _needs_kubectl(context):
            if os.name == "posix" and context.user.file.is_file() and (kubectl := shutil.which("kubectl")):  # no pipe
                route = ViaKubectl(kubectl, files, context, overrides, unattended=unattended)
                route.start()
                return route, context
            log.warning("warning: connecting without kubectl, so no login prompt is shown and OIDC is not refreshed")
        from webhook.kube.client.direct import Direct  # the official client is slow to import

        return Direct(context, overrides), context
    except ClusterError:
        raise
    except Exception as error:  # YAML, key and OS errors, from a file that may hold anything
        source = f"the kubeconfig {listed}" if files else "the pod's ServiceAccount"
        raise ClusterError(f"cannot use {source}: {' '.join(str(error).split())}") from error


def _needs_kubectl(context: Context) -> bool:
    may_be_proxied = "https" in getproxies_environment() and not is_loopback(context.cluster.fields["server"])
    return may_be_proxied or not context.is_static()
