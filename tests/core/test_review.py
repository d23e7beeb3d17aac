"""The AdmissionReview wire format."""

import json
from base64 import b64decode

import pytest

from tests.objects import make_pod
from tests.support.reviews import review
from webhook.core.review import (
    LONGEST_WARNING,
    MOST_TOKENS,
    MOST_WARNINGS,
    Answer,
    NotAReview,
    TooLarge,
    read_request,
    write_response,
)
from webhook.reports.problem import Problem

VALID = json.loads(review(make_pod()))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ([], "kind AdmissionReview"),
        (VALID | {"kind": "Pod"}, "kind AdmissionReview"),
        (VALID | {"apiVersion": "admission.k8s.io/v1beta1"}, "apiVersion"),
        (VALID | {"request": []}, "request is missing"),
        *((VALID | {"request": {"uid": uid}}, "request.uid") for uid in (None, "", 1)),
    ],
)
def test_what_is_no_review_is_refused_with_its_cause(body, cause):
    with pytest.raises(NotAReview, match=cause):
        read_request(json.dumps(body).encode())


def response_to(**fields):
    return json.loads(write_response("1", Answer(**fields)))["response"]


def test_a_response_has_only_what_the_answer_has():
    operations = [{"op": "add", "path": "/a", "value": 1}]
    assert response_to() == {"uid": "1", "allowed": True}
    assert response_to(audit={"a": "b"})["auditAnnotations"] == {"a": "b"}
    assert json.loads(b64decode(response_to(operations=operations)["patch"], validate=True)) == operations
    denied = response_to(denial=Problem(code="a-code", cause="no zone"))
    assert (denied["allowed"], denied["status"]["code"]) == (False, 403)


def test_warnings_are_printable_and_within_the_api_servers_limits():
    warnings = response_to(warnings=["\x1b[2J" + "x" * 500] * 100)["warnings"]
    assert len(warnings) == MOST_WARNINGS
    assert all(len(each) == LONGEST_WARNING and each.isprintable() for each in warnings)


def padded(padding):
    request = {"uid": "a-1", "object": padding}
    return json.dumps({"kind": "AdmissionReview", "apiVersion": "admission.k8s.io/v1", "request": request}).encode()


@pytest.mark.parametrize("item", [[], {}, "", 1, [[[]]], {"a": {"a": 1}}])
def test_too_many_tokens_are_refused_before_parsing(item):
    with pytest.raises(TooLarge, match="750,000") as caught:
        read_request(padded([item] * MOST_TOKENS))
    assert caught.value.uid == "a-1"


@pytest.mark.parametrize("text", ["[", ",", '"', '\\"{'])
def test_what_is_inside_a_string_does_not_count(text):
    assert read_request(padded(text * 2 * MOST_TOKENS))["uid"] == "a-1"
