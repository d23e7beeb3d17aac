"""What a feature's part of admission is given and gives back, and the AdmissionReview that carries it."""

import re
from binascii import b2a_base64
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

import orjson

from webhook import names
from webhook.core.rules.namespace import NamespaceView
from webhook.core.rules.parts import Part, in_words
from webhook.errors import printable
from webhook.kube.objects import Object, Strings
from webhook.kube.types import Pod
from webhook.reports.problem import Problem
from webhook.topology.rules.ownership import OwnerSpec
from webhook.topology.rules.plan import MetadataChanges

API_VERSION = "admission.k8s.io/v1"
LONGEST_COMMAND = 2000  # past 4,096 characters in all, the API server cuts every warning
LONGEST_WARNING = 120
MOST_WARNINGS = 24  # the API server drops all beyond 4,096 characters
# Parsed, a token can take a hundred times its size, so the number of bytes alone bounds nothing.
MOST_TOKENS = 750_000
_TOKEN = rb'"(?:[^"\\]++|\\.)*+"|[\[{,]'
_TOO_MANY_TOKENS = re.compile(rb'(?:[^"\[{,]*+(?:%s)){%d}+' % (_TOKEN, MOST_TOKENS + 1), re.DOTALL)
_UID = re.compile(rb'"request":\s*\{\s*"uid":\s*"([-\w]{1,64})"')


class NotAReview(ValueError):
    pass


class TooLarge(ValueError):
    """`uid` is known where the body starts as an API server's does. Such a review must still be allowed."""

    def __init__(self, cause: str, uid: str = "") -> None:
        super().__init__(cause)
        self.uid = uid


class DenialCode(StrEnum):
    """It begins a denial's message, since only that reaches the Events and conditions that `audit` reads."""

    NODE_UNREADABLE = "node-unreadable"
    NODE_UNLABELLED = "node-unlabelled"
    ANNOTATIONS_FULL = "annotations-full"
    NAMESPACE_UNKNOWN = "namespace-unknown"
    REVIEW_FAILED = "review-failed"


@dataclass(slots=True)
class Answer:
    operations: Sequence[Object] = ()
    warnings: Sequence[str] = ()
    audit: dict[str, str] | None = None
    denial: Problem | None = None  # only where the namespace requires topology
    command: str = ""  # that cures a warning, and must not be cut as they are


NO_CHANGE = Answer()
STEPPED_BACK_AUDIT = {"stepped-back": "pods were refused with podwright's changes"}


class ClusterReader(Protocol):
    """Each gives None for what cannot be had. A read may start the handler again, so read before you count."""

    def node_facts(self, name: str) -> Strings | None: ...

    def unscheduled_pod(self, namespace: str, name: str, uid: str | None) -> Pod | None: ...

    def owner_of(self, pod: Pod, namespace: str) -> OwnerSpec | None: ...

    def whole_pod(self, namespace: str, name: str) -> Pod | None: ...

    def parts_to_leave_out(self, pod: Pod, namespace: str, parts: Part, *, is_dry_run: bool) -> Part: ...

    def pause_if_repeated(self, pod: Pod, namespace: str) -> None: ...

    def refused_on_binding(self, namespace: str, pod_uid: str, node: str, plan: MetadataChanges) -> Part: ...


def step_back_warning(without: Part, pod: Pod | None, view: NamespaceView) -> str:
    is_replaced = pod and view.owner_conflicts.about(view.namespace, pod)
    cause = "the owner keeps replacing this pod" if is_replaced else "a policy refuses the changed pod"
    return f"{cause}, so podwright left out {in_words(without)}"


def read_request(body: bytes | bytearray) -> Object:
    if len(body) > MOST_TOKENS and _TOO_MANY_TOKENS.match(body):
        uid = _UID.search(body, 0, 512)
        cause = f"the body has more than {MOST_TOKENS:,} strings, opening brackets and commas"
        raise TooLarge(cause, uid[1].decode() if uid else "")
    try:
        review = orjson.loads(body)
    except ValueError as error:
        raise NotAReview(f"the body is not JSON: {error}") from error
    if not isinstance(review, dict) or review.get("kind") != "AdmissionReview":
        raise NotAReview("the body is not an object of kind AdmissionReview")
    if review.get("apiVersion") != API_VERSION:
        raise NotAReview(f"apiVersion must be {API_VERSION}")
    request = review.get("request")
    if not isinstance(request, dict):
        raise NotAReview("request is missing or not an object")
    if not isinstance(request.get("uid"), str) or not request["uid"]:
        raise NotAReview("request.uid is missing or not a string")
    return request


def write_response(uid: str, answer: Answer) -> bytes:
    response: Object = {"uid": uid, "allowed": not answer.denial}
    if denial := answer.denial:
        message = f"[{denial.code}] {printable(denial.cause)}, and this namespace has {names.TOPOLOGY}=require"
        response["status"] = {"code": 403, "message": message}
    if answer.operations:
        response["patchType"] = "JSONPatch"
        response["patch"] = b2a_base64(orjson.dumps(answer.operations), newline=False).decode()
    if answer.warnings:
        response["warnings"] = [printable(warning)[:LONGEST_WARNING] for warning in answer.warnings[:MOST_WARNINGS]]
        if 0 < len(answer.command) <= LONGEST_COMMAND:
            response["warnings"].append(f"run: {printable(answer.command)}")
    if answer.audit:
        response["auditAnnotations"] = answer.audit
    return orjson.dumps({"apiVersion": API_VERSION, "kind": "AdmissionReview", "response": response})
