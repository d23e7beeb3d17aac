"""Raw JSON requests through the official client, which brings kubeconfig, credentials and their refresh."""

import os
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import kubernetes
import orjson
import urllib3

from webhook.cluster.errors import ApiError, ClusterError, NotFound, error_for
from webhook.cluster.kubeconfig import impersonation_headers, loader_for
from webhook.cluster.paths import api_version, path
from webhook.kube.objects import Object, dig

Query = Mapping[str, str | int | None]

PAGE_SIZE = 250
LARGEST_PAGE = 4 * 1024 * 1024
MERGE_PATCH = "application/merge-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"
_JSON = "application/json"
_POD_NAMESPACE_FILE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


def metadata_only(kind: str = "PartialObjectMetadata") -> str:
    return f"{_JSON};as={kind};g=meta.k8s.io;v=v1"


class Cluster:
    def __init__(self, kubeconfig: Path | str | None = None, context: str | None = None) -> None:
        settings = kubernetes.client.Configuration()
        self.in_cluster = False
        self.namespace = "default"
        self.context: str | None = None
        self._impersonation: list[tuple[str, str]] = []
        self._load(settings, str(kubeconfig or os.environ.get("KUBECONFIG") or ""), context)
        settings.retries = False  # callers decide: a retry would break a look-up's deadline
        settings.connection_pool_maxsize = 32
        self.server: str = settings.host
        self._api = kubernetes.client.ApiClient(settings)
        self._api.user_agent = "podwright"

    def _load(self, settings: Any, kubeconfig: str, context: str | None) -> None:
        file = kubeconfig or str(Path.home() / ".kube" / "config")
        found = [each for part in file.split(os.pathsep) if (each := Path(part).expanduser()).is_file()]
        self.in_cluster = not found and not kubeconfig and "KUBERNETES_SERVICE_HOST" in os.environ
        if not found and not self.in_cluster:
            raise ClusterError(f"no kubeconfig at {file}: pass --kubeconfig or set KUBECONFIG")
        try:
            if self.in_cluster:
                kubernetes.config.load_incluster_config(settings)
                self.namespace = _POD_NAMESPACE_FILE.read_text().strip()
            else:
                loader = loader_for(found, context)
                self._impersonation = impersonation_headers(loader)
                loader.load_and_set(settings)
                self.context = loader.current_context["name"]
                self.namespace = loader.current_context["context"].get("namespace") or "default"
        except Exception as error:  # the loader lets YAML, key and OS errors through
            raise ClusterError(f"cannot use the kubeconfig {file}: {' '.join(str(error).split())}") from error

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
        headers = {"Accept": accept, "Content-Type": content_type}
        try:  # this refreshes the token, which reads a file or runs a plugin
            _, url, headers, _, _ = self._api.param_serialize(
                method, url, query_params=pairs, header_params=headers, auth_settings=["BearerToken"]
            )
        except OSError as error:
            raise ClusterError(f"cannot refresh the credentials: {error}") from error
        try:
            response: urllib3.BaseHTTPResponse = self._api.rest_client.pool_manager.urlopen(
                method,
                url,
                body=None if body is None else orjson.dumps(body),
                headers=urllib3.HTTPHeaderDict([*headers.items(), *self._impersonation]),
                timeout=urllib3.Timeout(connect=min(timeout, 10), read=timeout),
                preload_content=False,
            )
            if response.status >= 300:
                raise error_for(_status_of(response))
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise self.lost_connection(error) from error
        return response

    def send(self, method: str, url: str, query: Query | None = None, body: Any = None, **options: Any) -> Any:
        response = self.open(method, url, query, body, **options)
        try:
            answer: Object = orjson.loads(response.data)
        except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
            raise self.lost_connection(error) from error
        return answer

    def lost_connection(self, error: Exception) -> ClusterError:
        self._api.rest_client.pool_manager.clear()  # the idle ones may be just as dead, and each would cost a timeout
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

    def ensure(self, kind: str, namespace: str, name: str, timeout: float = 10) -> Any:
        """Get the object, creating it empty if need be. Unlike a POST, an apply can be granted for one name."""
        resource = f"{kind.lower()}s"
        url = path(resource, namespace, name)
        empty = {"apiVersion": api_version(resource), "kind": kind, "metadata": {"name": name}}
        return self.find(url, timeout=timeout) or self.send(
            "PATCH", url, {"fieldManager": "podwright"}, empty, content_type=APPLY_PATCH, timeout=timeout
        )

    def pages(
        self, url: str, query: Query | None = None, *, metadata: bool = False, timeout: float = 30
    ) -> Iterator[Object]:
        """Pages are bounded in bytes too, since one object may be a thousand times the size of the next."""
        accept = metadata_only("PartialObjectMetadataList") if metadata else _JSON
        limit = most = int((query or {}).get("limit") or PAGE_SIZE)
        token, throttled = "", 0
        while True:
            try:
                response = self.open(
                    "GET", url, {**(query or {}), "limit": limit, "continue": token}, accept=accept, timeout=timeout
                )
            except ApiError as error:
                # With an expired token the server offers another, which goes on from the same key in newer data.
                if error.code == 410 and (token := dig(error.status, "metadata", "continue")):
                    continue
                if error.code == 429 and (throttled := throttled + 1) <= 5:
                    time.sleep(throttled)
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
        for page in self.pages(url, query, metadata=metadata):
            yield from page.pop("items", None) or ()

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
