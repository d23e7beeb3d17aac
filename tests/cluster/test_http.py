"""What anything on the pod network may send to the real server."""

import http.client
import json
import ssl

import pytest

from tests.objects import make_pod
from tests.support import metric


def connect(install):
    context = ssl.create_default_context(cafile=install.directory / "ca.crt")
    return http.client.HTTPSConnection("127.0.0.1", install.port, context=context, timeout=20)


def post(install, body):
    connection = connect(install)
    connection.request("POST", "/mutate?timeout=3s", body)
    response = connection.getresponse()
    return response.status, response.read().decode()


def review(obj, namespace="podwright-canary", resource="pods", **request):
    request = {"uid": "1", "operation": "CREATE", "namespace": namespace, "object": obj, **request}
    request["resource"] = {"resource": resource}
    return json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "not JSON"),
        (b"\xff\xfe", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (review("DEEP").replace('"DEEP"', '{"a":' * 5000 + "1" + "}" * 5000), "depth limit"),
        (b"null", "kind AdmissionReview"),
        (b'{"kind":"AdmissionReview","apiVersion":"admission.k8s.io/v1beta1"}', "apiVersion must be"),
        (b'{"kind":"AdmissionReview","apiVersion":"admission.k8s.io/v1"}', "request is missing"),
        (review({}, uid=5), "request.uid"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_body_that_is_no_review_gets_400(install, body, cause):
    status, text = post(install, body)
    assert status == 400 and cause in text


def test_a_declared_size_past_the_limit_is_refused_before_any_body(install):
    connection = connect(install)
    connection.request("POST", "/mutate", headers={"Content-Length": str(8 * 2**20 + 1)})
    assert connection.getresponse().status == 413


def test_a_chunked_body_past_the_limit_is_refused(install):
    assert post(install, iter([b" " * 2**20] * 9))[0] == 413


@pytest.mark.parametrize(
    "body",
    [
        review(None),
        review([]),
        review({"spec": {"containers": "x"}}),
        review({"metadata": 5, "spec": {"containers": [None]}}),
        review(make_pod(annotations={"a": 1})),
        review(make_pod(), namespace=None),
        review(make_pod(), namespace="../secrets"),
        review(make_pod(), namespace="default"),
        review(make_pod(annotations={"kubernetes.io/config.mirror": "x"})),
        review({"target": None}, resource="bindings"),
        review({"metadata": {"name": "a"}, "target": {"name": "no-such-node"}}, resource="bindings"),
        review(make_pod(), operation="UPDATE"),
        review(make_pod(), resource="secrets"),
        review("DEEP").replace('"DEEP"', "[" * 900 + "]" * 900),
    ],
    ids=range(14),
)
def test_an_odd_review_is_allowed_unchanged(install, body):
    status, text = post(install, body)
    response = json.loads(text)["response"]
    assert (status, response["uid"], response["allowed"], "patch" in response) == (200, "1", True, False)


def test_an_internal_error_is_logged_and_counted(install):
    before = metric(install, "podwright_errors_total", stage="review")
    post(install, review(None, uid="line\nbreak"))
    assert metric(install, "podwright_errors_total", stage="review") == before + 1
    lines = [json.loads(line) for line in install.process.log.read_text().splitlines()]
    assert any(line.get("uid") == "line\nbreak" and "exception" in line for line in lines)


def test_audit_annotations_and_metrics_say_what_was_done(install):
    before = metric(install, "podwright_probes_total", reason="migratable")
    response = json.loads(post(install, review(make_pod(spec={"nodeName": "worker-a"})))[1])["response"]
    assert response["auditAnnotations"] == {
        "app.readiness.migratable": "rewritten",
        "env": "K8S_NODE_ZONE,K8S_NODE_REGION,K8S_NODE_ROLE",
        "facts": "topology.kubernetes.io/zone=eu-west-1a,topology.kubernetes.io/region=eu-west-1,"
        "podwright.dev/node-role=worker",
    }
    assert metric(install, "podwright_probes_total", reason="migratable") == before + 1


def test_a_pod_built_to_be_slow_is_let_through_unchanged(install):
    pod = make_pod()
    pod["spec"]["containers"] *= 20_000
    response = json.loads(post(install, review(pod))[1])["response"]
    assert response == {"uid": "1", "allowed": True}
    assert "s of CPU" in install.process.log.read_text()
