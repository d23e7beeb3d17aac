"""Other people's webhooks and policies, for one namespace of a real cluster."""

import json
import ssl
import threading
from base64 import b64encode
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.objects import make_binding, make_pod, make_service
from tests.support import unique
from webhook.core.rehearsal.stand_in import dry_run_query
from webhook.core.rules.parts import NOTHING
from webhook.demo.process import wait_for
from webhook.kube.client.errors import ApiError
from webhook.kube.client.paths import path, pod_path

VERSION = "admissionregistration.k8s.io/v1"
WHOLE_CHANGE = dry_run_query(NOTHING)  # a dry run from which podwright does not step back
REFUSE = object()
either_order = pytest.mark.parametrize("order", ["before", "zz-after"])  # webhooks run in the order of their names


class JsonHandler(BaseHTTPRequestHandler):
    def answer(self, body):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class _Handler(JsonHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        self.server.seen.append(request["object"])
        review["response"] = {"uid": request["uid"], "allowed": True}
        patch = request["object"]["metadata"].get("name") != "canary" and self.server.mutate(request["object"])
        if patch is REFUSE:
            review["response"] |= {"allowed": False, "status": {"code": 403, "message": "not today"}}
        elif patch:
            review["response"] |= {"patchType": "JSONPatch", "patch": b64encode(json.dumps(patch).encode()).decode()}
        self.answer(json.dumps(review).encode())


def _rule(resource, operation):
    return {"apiGroups": [""], "apiVersions": ["v1"], "operations": [operation], "resources": [resource]}


@contextmanager
def _installed(space, resource, name, **body):
    space.cluster.send("POST", path(resource, version=VERSION), body={"metadata": {"name": name}, **body})
    try:
        yield
    finally:
        space.cluster.send("DELETE", path(resource, name=name, version=VERSION))


@contextmanager
def webhook(install, space, order, mutate, resource="pods", operation="CREATE"):
    """`mutate` gives the JSON Patch for an object, or REFUSE. Yields the objects that it has seen."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(install.directory / "tls.crt", install.directory / "tls.key")
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.socket, server.seen, server.mutate = context.wrap_socket(server.socket, server_side=True), [], mutate
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        ca = b64encode((install.directory / "ca.crt").read_bytes()).decode()
        hook = {
            "name": "neighbour.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": f"https://127.0.0.1:{server.server_port}", "caBundle": ca},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": space.name}},
            "rules": [_rule(resource, operation)],
        }
        canary = make_pod("canary", command=None, spec={"schedulerName": "nobody"})
        url = space.url("pods", "canary")

        def is_called():
            space.create(canary)
            space.cluster.merge(url, {"metadata": {"labels": {"a": "b"}}})
            space.cluster.send("POST", f"{url}/binding", {"dryRun": "All"}, make_binding("worker-a", "canary"))
            space.cluster.send("DELETE", url)
            space.create(make_service("canary"), dryRun="All")
            return server.seen

        try:
            with _installed(space, "mutatingwebhookconfigurations", unique(order), webhooks=[hook]):
                wait_for("the webhook", is_called)
                yield server.seen
        finally:
            server.shutdown()


def pod_policy(space, expression, refused):
    """A policy for new pods. It is in force once it refuses the pod `refused`."""
    return _policy(space, "pods", expression, lambda: space.create(refused, **WHOLE_CHANGE))


def service_policy(space, expression):
    """It must refuse a Service that has no labels."""
    return _policy(space, "services", expression, lambda: space.create(make_service("canary"), dryRun="All"))


def binding_policy(space, expression):
    """It must refuse a Binding that has an annotation."""
    url, refused = space.url("pods", "canary") + "/binding", make_binding("worker-a", "canary")
    refused["metadata"]["annotations"] = {"a": "b"}
    return _policy(space, "pods/binding", expression, lambda: space.cluster.send("POST", url, body=refused))


@contextmanager
def metadata_policy(space, field, allowed, operations=("CREATE", "UPDATE")):
    """Pods may have only these labels or annotations."""
    canary = space.create(make_pod("canary", command=None, spec={"schedulerName": "nobody"}))
    unlisted = partial(space.cluster.merge, pod_path(canary), {"metadata": {field: {"a": "b"}}}, query=WHOLE_CHANGE)
    expression = f"object.metadata.?{field}.orValue({{}}).all(key, key in {json.dumps(allowed)})"
    with _policy(space, "pods", expression, unlisted, operations):
        space.cluster.send("DELETE", pod_path(canary))
        yield


@contextmanager
def _policy(space, resource, expression, attempt, operations=("CREATE",)):
    name, selector = unique("policy"), {"matchLabels": {"kubernetes.io/metadata.name": space.name}}
    policy = {
        "matchConstraints": {
            "resourceRules": [_rule(resource, each) for each in operations],
            "namespaceSelector": selector,
        },
        "validations": [{"expression": expression, "message": "house rules"}],
    }

    def refuses():
        try:
            attempt()
        except ApiError as error:
            return "house rules" in str(error)
        return False

    binding = {"policyName": name, "validationActions": ["Deny"]}
    with (
        _installed(space, "validatingadmissionpolicies", name, spec=policy),
        _installed(space, "validatingadmissionpolicybindings", name, spec=binding),
    ):
        wait_for("the policy", refuses)
        yield
