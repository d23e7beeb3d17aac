"""What anything on the pod network may send to the real server."""

import http.client
import json

import pytest

from tests.objects import make_pod, owned_by
from tests.support import metric
from tests.support.reviews import connect, post, review


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "not JSON"),
        (b"\xff\xfe", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (review("DEEP").replace('"DEEP"', '{"a":' * 5000 + "1" + "}" * 5000), "depth"),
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
    assert "more than 1,000 containers" in install.process.log.read_text()


def raw_request(body, *headers, path="/mutate", version="1.1"):
    head = [f"POST {path} HTTP/{version}", "Host: x", f"Content-Length: {len(body)}", *headers]
    return "\r\n".join([*head, "", body]).encode()


def open_socket(install):
    connection = connect(install)
    connection.connect()
    return connection.sock


def read_response(sock):
    response = http.client.HTTPResponse(sock)
    response.begin()
    return response.status, response.getheaders(), response.read()


@pytest.mark.parametrize("path", ["/mutate", "/require?timeout=3s"])
@pytest.mark.parametrize("node", ["worker-a", "no-such-node"])
def test_a_review_gets_one_answer_however_it_is_sent(install, path, node):
    body, sock = review(make_pod(spec={"nodeName": node})), open_socket(install)
    whole = raw_request(body, path=path)
    chunked = f"POST {path} HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n{len(body):x}\r\n{body}\r\n0\r\n\r\n".encode()
    in_pieces = [whole[start : start + 7] for start in range(0, len(whole), 7)]
    answers = []
    for pieces in [chunked], [whole], in_pieces, [raw_request(body, "Expect: 100-continue", path=path)], [whole]:
        for piece in pieces:
            sock.sendall(piece)
        answers.append(read_response(sock))
    assert answers == answers[:1] * 5
    assert json.loads(answers[0][2])["response"]["allowed"] == (node == "worker-a" or path == "/mutate")


def test_a_review_with_a_look_up_is_counted_once(install):
    def counts():
        return (
            metric(install, "podwright_reviews_total", kind="pod", result="patched"),
            metric(install, "podwright_review_duration_seconds_count", kind="pod"),
            metric(install, "podwright_lookups_total", resource="nodes", result="absent"),
        )

    before = counts()
    post(install, review(make_pod(spec={"nodeName": "no-such-node"}, ownerReferences=owned_by("not-rehearsed"))))
    assert counts() == tuple(count + 1 for count in before)


@pytest.mark.parametrize(
    "sent",
    [
        raw_request(review(make_pod()), "Connection: close"),
        raw_request(review(make_pod()), version="1.0"),
        raw_request(review(make_pod()) + " " * 2**16),
        raw_request(review(make_pod()), "Padding: " + "x" * 2**16),
        raw_request(review(make_pod()), *["a: b"] * 600),
    ],
    ids=["asked", "HTTP 1.0", "large body", "large headers", "many headers"],
)
def test_a_connection_that_must_close_is_answered_first(install, sent):
    sock = open_socket(install)
    sock.sendall(sent)
    status, headers, body = read_response(sock)
    assert (status, dict(headers)["connection"], sock.recv(1)) == (200, "close", b"")
    assert "patch" in json.loads(body)["response"]


def test_a_review_is_answered_though_the_next_request_has_begun(install):
    sock = open_socket(install)
    sock.sendall(raw_request(review(make_pod())) + b"GET /")
    assert "patch" in json.loads(read_response(sock)[2])["response"]


def test_pipelined_reviews_are_dropped(install):
    before, sock = metric(install, "podwright_connections_dropped_total", limit="pipelining"), open_socket(install)
    sock.sendall(raw_request(review({})) * 2)
    with pytest.raises(OSError):
        read_response(sock)
    assert metric(install, "podwright_connections_dropped_total", limit="pipelining") == before + 1


@pytest.mark.parametrize(("method", "path", "status"), [("PUT", "/mutate", 405), ("POST", "/other", 404)])
def test_only_a_post_to_a_review_path_is_reviewed(install, method, path, status):
    connection = connect(install)
    connection.request(method, path, review(make_pod()))
    assert connection.getresponse().status == status
