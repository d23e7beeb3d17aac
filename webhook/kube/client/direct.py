"""Requests straight to the API server, with the official client's credentials."""

import ssl
from datetime import timedelta
from typing import Any
from urllib.parse import quote, unquote, urlsplit
from urllib.request import getproxies_environment

import kubernetes
import urllib3
from kubernetes.config import kube_config
from urllib3.connection import HTTPSConnection

from webhook.kube.client.errors import ClusterError
from webhook.kube.client.kubeconfig import POOL_SIZE, Context, Entry, Overrides, is_loopback
from webhook.kube.objects import Object, dig

# The client's five minutes would run a plugin again for every request, if its tokens live no longer.
kube_config.EXPIRY_SKEW_PREVENTION_DELAY = timedelta(seconds=10)
urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)  # only a kubeconfig that asks for it gets there


class _Connection(HTTPSConnection):
    def connect(self) -> None:
        # As in Go: any certificate in the bundle is an anchor, and a CA needs no key identifier.
        self.ssl_context = urllib3.util.create_urllib3_context(
            cert_reqs=urllib3.util.resolve_cert_reqs(self.cert_reqs), verify_flags=ssl.VERIFY_X509_PARTIAL_CHAIN
        )
        if not self.ca_certs:
            self.ssl_context.load_default_certs()
        super().connect()


class _Pool(urllib3.HTTPSConnectionPool):
    ConnectionCls = _Connection


class Direct:
    def __init__(self, context: Context | None, overrides: Overrides) -> None:
        """With no context, as the pod's ServiceAccount."""
        settings = kubernetes.client.Configuration()
        if context:
            _load(context, settings)
        else:
            kubernetes.config.load_incluster_config(settings)
        self.server: str = settings.host
        _set_proxy(settings, context.cluster.fields.get("proxy-url") if context else None)
        settings.retries = False
        settings.connection_pool_maxsize = POOL_SIZE
        self._settings = settings
        self._impersonation = _impersonation_headers(overrides.applied_to(context.user.fields if context else {}))
        self._pools: urllib3.PoolManager = kubernetes.client.rest.RESTClientObject(settings).pool_manager
        self._pools.pool_classes_by_scheme = {"http": urllib3.HTTPConnectionPool, "https": _Pool}

    def request(
        self, method: str, target: str, body: bytes | None, headers: dict[str, str], timeout: float
    ) -> urllib3.BaseHTTPResponse:
        try:  # this refreshes the token, which reads a file or runs a plugin
            token = self._settings.get_api_key_with_prefix("BearerToken")
        except OSError as error:
            raise ClusterError(f"cannot refresh the credentials: {error}") from error
        if token and not token.strip().isprintable():
            raise ClusterError("the token holds a line break or a control character")
        credentials = [("Authorization", token.strip())] if token and self.server.startswith("https://") else []
        return self._pools.urlopen(
            method,
            self.server + target,
            body=body,
            headers=urllib3.HTTPHeaderDict([*headers.items(), *credentials, *self._impersonation]),
            timeout=urllib3.Timeout(connect=min(timeout, 10), read=timeout),
            preload_content=False,
        )

    def drop_connections(self) -> None:
        self._pools.clear()


def _load(context: Context, settings: Any) -> None:
    user = dict(context.user.fields)
    if "tokenFile" in user:
        user.pop("token", None)  # to kubectl the file wins
    if dig(user, "auth-provider", "name") == "oidc":
        # Only kubectl refreshes it: the client would use up a rotating refresh token, and not save the next.
        user["token"] = dig(user.pop("auth-provider"), "config", "id-token")
    config = {
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [_named("cluster", context.cluster)],
        "users": [_named("user", Entry(user, context.user.file))],
    }
    kube_config.KubeConfigLoader(config, active_context="it", config_base_path=None).load_and_set(settings)
    if user and not (settings.api_key or settings.cert_file):
        raise ValueError("its user has no credentials")


def _named(kind: str, entry: Entry) -> Any:
    return kube_config.ConfigNode(kind, {"name": "it", kind: entry.fields}, str(entry.file))


def _set_proxy(settings: Any, url: str | None) -> None:
    environment = {} if url or is_loopback(settings.host) else getproxies_environment()
    url = url or environment.get(urlsplit(settings.host).scheme)
    settings.proxy, settings.no_proxy = None, environment.get("no")
    if url:
        settings.proxy = url if "://" in url else f"http://{url}"
        proxy = urllib3.util.parse_url(settings.proxy)
        if proxy.scheme not in ("http", "https"):
            raise ValueError(f"a {proxy.scheme} proxy needs kubectl on the PATH")
        settings.proxy_headers = urllib3.make_headers(proxy_basic_auth=proxy.auth and unquote(proxy.auth))


def _impersonation_headers(user: Object) -> list[tuple[str, str]]:
    extra = user.get("as-user-extra") or {}
    headers = [
        ("Impersonate-User", user.get("as")),
        ("Impersonate-Uid", user.get("as-uid")),
        *(("Impersonate-Group", group) for group in user.get("as-groups") or ()),
        *((f"Impersonate-Extra-{quote(key, safe='')}", value) for key in extra for value in extra[key]),
    ]
    # Python sends a header as Latin-1, and the API server reads it as UTF-8.
    return [(name, str(value).encode().decode("latin-1")) for name, value in headers if value]
