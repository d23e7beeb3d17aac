"""The real client, with a hook before or after chosen requests: to inject an error, or to run a race."""

import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from webhook.kube.client.cluster import Cluster
from webhook.kube.client.errors import error_for

ALWAYS = float("inf")


@dataclass(frozen=True)
class Request:
    method: str
    url: str
    query: dict
    body: Any

    def matches(self, method, url):
        """Both are regular expressions for the whole text. A watch has the method WATCH."""
        return bool(re.fullmatch(method, self.method) and re.fullmatch(url, self.url))


@dataclass(eq=False)
class Hook:
    method: str
    url: str
    action: Callable[[Request], object]
    times: float
    seen: list[Request] = field(default_factory=list)

    def remove(self):
        self.times = 0


class Interceptor(Cluster):
    """An action runs in the thread that sends the request. What it raises, the sender gets. Dry runs pass by."""

    def __init__(self, kubeconfig):
        super().__init__(kubeconfig, serving=True)
        self._before, self._after, self._requests, self._lock = [], [], [], threading.Lock()

    def before(self, method, url, action, times=1):
        self._before.append(hook := Hook(method, url, action, times))
        return hook

    def after(self, method, url, action, times=1):
        """Runs once the API server has accepted the request, before the sender hears so."""
        self._after.append(hook := Hook(method, url, action, times))
        return hook

    def fail(self, method, url, code=500, message="injected failure", times=ALWAYS):
        def answer(_request):
            raise error_for({"code": code, "message": message})

        return self.before(method, url, answer, times)

    def requests(self, method=".*", url=".*"):
        """Those that have ended, well or not."""
        return [request for request in list(self._requests) if request.matches(method, url)]

    def writes(self, url=".*"):
        return [each for each in self.requests("POST|PUT|PATCH|DELETE", url) if "dryRun" not in each.query]

    def open(self, method, url, query=None, body=None, **options):
        request = Request("WATCH" if query and query.get("watch") else method, url, dict(query or {}), body)
        try:
            self._run(self._before, request)
            response = super().open(method, url, query, body, **options)
            self._run(self._after, request)
            return response
        finally:
            self._requests.append(request)

    def _run(self, hooks, request):
        for hook in list(hooks):
            with self._lock:
                is_spent = len(hook.seen) >= hook.times
                if is_spent or "dryRun" in request.query or not request.matches(hook.method, hook.url):
                    continue
                hook.seen.append(request)
            hook.action(request)
