"""What a noisy tenant does to a local install. The benchmark measures these; tests run smaller ones."""

import http.client
import json
import ssl
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress

from prometheus_client.parser import text_string_to_metric_families

from benchmarks.fixtures import create_all
from webhook import names
from webhook.demo.control_plane import ControlPlane
from webhook.demo.install import LocalInstall
from webhook.demo.process import wait_for
from webhook.kube.client.errors import ApiError
from webhook.kube.client.paths import path
from webhook.kube.objects import Object

OPTED_IN = {names.ENABLED: "true"}
LARGEST_BODY = 8 * 2**20
EMOJI = "\N{GRINNING FACE}"  # one of these makes Python keep four bytes for each character of the string

# The start, the repeated part and the end of a JSON value.
PADDINGS = {
    "nested empty lists": ("[", "[[[[]]]],", "[]]"),
    "empty objects": ("[", "{},", "{}]"),
    "tiny strings": ("[", '"ab",', '"ab"]'),
    "one string with an emoji": ('"', "x", f'{EMOJI}"'),
}


def small_pod(name: str, **spec: str) -> Object:
    containers = [{"name": "app", "image": "app:1"}]
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": {"containers": containers, **spec}}


def annotated_pod(name: str) -> Object:
    """Pending for good, with an annotation of 250 kB."""
    pod = small_pod(name, schedulerName="nobody")
    pod["metadata"]["annotations"] = {"example.com/note": "x" * 250_000 + EMOJI}
    return pod


def large_pod(name: str, node: str) -> Object:
    """Bound, with a spec of 1.2 MB."""
    pod = small_pod(name, nodeName=node)
    pod["spec"]["containers"][0]["env"] = [{"name": f"PART_{each}", "value": "x" * 100_000} for each in range(12)]
    return pod


def add_old_pods(plane: ControlPlane, namespace: str, count: int, node: str) -> None:
    """A namespace that has not opted in yet, with bound pods."""
    plane.add_namespace(namespace, {})
    create_all(plane, path("pods", namespace), (small_pod(f"old-{each}", nodeName=node) for each in range(count)))


def opt_in(plane: ControlPlane, namespace: str) -> None:
    plane.cluster.merge(path("namespaces", name=namespace), {"metadata": {"labels": OPTED_IN}})


def move_node(plane: ControlPlane, node: str, zone: str) -> None:
    plane.cluster.merge(path("nodes", name=node), {"metadata": {"labels": {names.ZONE: zone}}})


def all_in_zone(plane: ControlPlane, namespace: str, zone: str) -> bool:
    others = plane.cluster.list(path("pods", namespace), {"labelSelector": f"{names.ZONE}!={zone}"}, metadata=True)
    return next(others, None) is None


def refuse_updates(plane: ControlPlane, namespace: str, reason: str = "Invalid") -> None:
    """Someone's policy against any update to the pods of `add_old_pods`. Returns once it is in force."""
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["pods"]}
    specs = {
        "ValidatingAdmissionPolicy": {
            "matchConstraints": {"resourceRules": [rule]},
            "validations": [{"expression": "false", "message": "these pods are frozen", "reason": reason}],
        },
        "ValidatingAdmissionPolicyBinding": {
            "policyName": namespace,
            "validationActions": ["Deny"],
            "matchResources": {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}},
        },
    }
    for kind, spec in specs.items():
        obj = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": namespace}}
        plane.kubectl("create", "-f", "-", stdin=json.dumps(obj | {"spec": spec}))

    def refused() -> bool:
        try:
            plane.cluster.merge(path("pods", namespace, "old-0"), {"metadata": {"labels": {"a": "b"}}})
        except ApiError as error:
            return "these pods are frozen" in str(error)
        return False

    wait_for("the policy to refuse an update", refused)


def refused_patches(plane: ControlPlane) -> int:
    """The API server's own count of the pod patches that a policy turned down."""
    page = plane.cluster.open("GET", "/metrics", accept="text/plain").data.decode()
    requests = "".join(line for line in page.splitlines(keepends=True) if line.startswith("apiserver_request_total"))
    return sum(
        int(sample.value)
        for family in text_string_to_metric_families(requests)
        for sample in family.samples
        if (sample.labels["verb"], sample.labels["resource"]) == ("PATCH", "pods")
        and sample.labels["code"] in ("403", "422")
    )


def review(namespace: str, resource: str, obj: Object) -> bytes:
    request = {"uid": "1", "operation": "CREATE", "namespace": namespace, "resource": {"resource": resource}}
    body = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request | {"object": obj}}
    return json.dumps(body).encode()


def padded_review(namespace: str, padding: str) -> bytes:
    """A pod that would get a patch, with an unknown field that fills the review to the largest size."""
    start, repeated, end = (part.encode() for part in PADDINGS[padding])
    plain = review(namespace, "pods", small_pod("padded") | {"padding": "HERE"})
    repeats = (LARGEST_BODY - len(plain) - len(start + end)) // len(repeated)
    return plain.replace(b'"HERE"', start + repeated * repeats + end)


def slow_templates_review(namespace: str) -> bytes:
    """60 pod templates. Each is within the limits for a pod, and together they are far beyond them."""
    probe = {"exec": {"command": ["grpc_health_probe", "-addr=:50051"]}}
    container = {"name": "app", "ports": [{"containerPort": 50051}], "readinessProbe": probe}
    templates = [{"spec": {"containers": [container] * 100}}] * 60
    workload = {"apiVersion": "example.com/v1", "kind": "Fleet", "metadata": {}, "spec": {"templates": templates}}
    return review(namespace, "deployments", workload)


def _connect(install: LocalInstall) -> closing[http.client.HTTPSConnection]:
    context = ssl.create_default_context(cafile=install.directory / "ca.crt")
    return closing(http.client.HTTPSConnection("127.0.0.1", install.port, context=context, timeout=60))


def post(install: LocalInstall, body: bytes) -> tuple[int, bytes]:
    with _connect(install) as connection:
        connection.request("POST", "/mutate", body)
        response = connection.getresponse()
        return response.status, response.read()


@contextmanager
def unfinished_bodies(install: LocalInstall, count: int) -> Iterator[None]:
    """Each caller sends 8 MB of an 8 MiB body, and then waits."""
    part = b" " * 8_000_000
    with ExitStack() as stack:
        for _ in range(count):
            connection = stack.enter_context(_connect(install))
            connection.connect()
            with suppress(OSError):  # the server may hang up on such a caller
                connection.request("POST", "/mutate", part, {"Content-Length": str(LARGEST_BODY)})
        yield


def is_patched(plane: ControlPlane, namespace: str) -> bool:
    """Whether an ordinary pod, sent through the API server as a dry run, gets its env."""
    pod = plane.cluster.send("POST", path("pods", namespace), {"dryRun": "All"}, small_pod("ordinary"))
    return "env" in pod["spec"]["containers"][0]


@contextmanager
def ordinary_pods(plane: ControlPlane, namespace: str) -> Iterator[list[bool]]:
    """Sends one after another meanwhile. The list says of each whether it was patched."""
    patched: list[bool] = []
    stop = threading.Event()

    def send() -> None:
        patched.append(is_patched(plane, namespace))
        while not stop.wait(0.02):
            patched.append(is_patched(plane, namespace))

    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(send)
        try:
            yield patched
        finally:
            stop.set()
        sending.result()
