"""Finding out whether a native probe would pass, while the exec probe still runs."""

import socket
import time
from dataclasses import dataclass
from enum import StrEnum
from functools import partial

from webhook.core.feed import PodFeed
from webhook.core.view import ClusterView
from webhook.kube.client.paths import pod_path
from webhook.kube.queue import Again, Done, JobResult, Key, WorkQueue
from webhook.kube.supervisor import Task
from webhook.kube.types import Namespace, Pod
from webhook.metrics import VERIFICATIONS
from webhook.probes.evidence_writer import EvidenceWriter
from webhook.probes.rules.checks import HealthCheck, checks_for, steady_run
from webhook.probes.rules.evidence import Reachability, Subject

LONGEST_TIMEOUT = 10
_OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    ("grpc.max_receive_message_length", 1024),
    ("grpc.primary_user_agent", "podwright"),
    ("grpc.use_local_subchannel_pool", 1),  # or an earlier refusal's back-off would answer for the server
]


class HealthAnswer(StrEnum):
    SERVING = "serving"
    NOT_SERVING = "not-serving"
    REFUSED = "refused"
    NO_ANSWER = "no-answer"


def check_health(ip: str, port: int, service: str, timeout: float) -> HealthAnswer:
    # Only a leader with something to verify pays for these.
    import grpc
    from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse

    timeout = min(timeout, LONGEST_TIMEOUT)
    try:
        # gRPC reports a refusal and a timeout alike, and only a refusal is evidence.
        socket.create_connection((ip, port), timeout).close()
    except ConnectionRefusedError:
        return HealthAnswer.REFUSED
    except OSError:
        return HealthAnswer.NO_ANSWER
    with grpc.insecure_channel(f"ipv6:[{ip}]:{port}" if ":" in ip else f"ipv4:{ip}:{port}", _OPTIONS) as channel:
        check = channel.unary_unary(
            "/grpc.health.v1.Health/Check", HealthCheckRequest.SerializeToString, HealthCheckResponse.FromString
        )
        try:
            answer = check(HealthCheckRequest(service=service), timeout=timeout)
        except grpc.RpcError:
            return HealthAnswer.NO_ANSWER
    return HealthAnswer.SERVING if answer.status == HealthCheckResponse.SERVING else HealthAnswer.NOT_SERVING


DIALS_AT_ONCE = 4
MOST_WAITING = 10_000
MOST_WAITING_PER_NAMESPACE = 1000
LONGEST_PAUSE_WHEN_REFUSED = 10
PAUSES_WHEN_UNCLEAR = (2, 10, 30, 120, 600)


@dataclass(slots=True)
class _Attempt:
    check: HealthCheck
    url: str
    ip: str
    run: object
    refused_since: float | None = None
    unclear: int = 0


class Verifier:
    def __init__(self, view: ClusterView, feed: PodFeed, writer: EvidenceWriter) -> None:
        self._view, self._writer = view, writer
        self._dials = WorkQueue("verify", DIALS_AT_ONCE)
        self._latest: dict[Subject, _Attempt] = {}  # the replica to go on with, should the one being dialled go
        feed.subscribe(self._consider)

    def tasks(self) -> list[Task]:
        return self._dials.tasks()

    def _consider(self, pod: Pod, namespace: Namespace) -> None:
        for check in checks_for(pod, self._view.of_namespace(namespace), time.time()):
            if not self._can_add(check):
                continue
            if check.passed:
                self._writer.record(check.subject, Reachability.PROVED)
            elif self._has_room(check.subject.namespace):
                attempt = _Attempt(check, pod_path(pod), pod["status"]["podIP"], steady_run(pod))
                self._latest[check.subject] = attempt
                if _key(check.subject) not in self._dials:
                    self._start(attempt)

    def _has_room(self, namespace: str) -> bool:
        return len(self._dials) < MOST_WAITING and self._dials.depth(namespace) < MOST_WAITING_PER_NAMESPACE

    def _start(self, attempt: _Attempt) -> None:
        self._dials.add(_key(attempt.check.subject), partial(self._verify, attempt))

    def _can_add(self, check: HealthCheck) -> bool:
        return check.can_add_to(self._writer.known(check.subject), time.time())

    def _verify(self, attempt: _Attempt) -> JobResult:
        steady = self._can_add(attempt.check) and self._is_steady(attempt)
        if steady and isinstance(result := self._dial(attempt), Again):
            return result
        latest = self._latest.pop(attempt.check.subject, attempt)
        if not steady and latest is not attempt:
            self._start(latest)
        return Done()

    def _is_steady(self, attempt: _Attempt) -> bool:
        """Asked before and after a dial, since an IP passes to another pod within seconds."""
        pod = self._view.cluster.find(attempt.url)
        return pod is not None and steady_run(pod) == attempt.run

    def _dial(self, attempt: _Attempt) -> JobResult:
        check = attempt.check
        answer = check_health(attempt.ip, check.subject.port, check.service, check.timeout)
        VERIFICATIONS.labels(answer).inc()
        if answer is HealthAnswer.REFUSED and check.refusal_seconds is not None:
            attempt.refused_since = attempt.refused_since or time.monotonic()
            if (left := attempt.refused_since + check.refusal_seconds - time.monotonic()) > 0:
                return Again(min(left, max(2, check.refusal_seconds / 10), LONGEST_PAUSE_WHEN_REFUSED))
        elif answer is not HealthAnswer.SERVING:
            attempt.refused_since, attempt.unclear = None, attempt.unclear + 1
            if attempt.unclear > len(PAUSES_WHEN_UNCLEAR):
                return Done()
            return Again(PAUSES_WHEN_UNCLEAR[attempt.unclear - 1])
        if not self._is_steady(attempt):
            return Again()
        result = Reachability.PROVED if answer is HealthAnswer.SERVING else Reachability.UNREACHABLE
        self._writer.record(check.subject, result)
        return Done()


def _key(subject: Subject) -> Key:
    return Key(subject.namespace, f"{subject.image} {subject.port} {subject.settings}")
