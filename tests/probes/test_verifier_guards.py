from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from grpc_health.v1 import health_pb2_grpc
from grpc_health.v1.health_pb2 import HealthCheckResponse

from tests.objects import exec_probe, make_pod
from tests.support.kubelet import report
from webhook.demo.process import wait_for
from webhook.probes.controller import ProbeController


class Server(health_pb2_grpc.HealthServicer):
    """A health server that can do something while it is being asked."""

    status, checks = HealthCheckResponse.SERVING, 0

    def meanwhile(self):
        pass

    def Check(self, request, context):
        self.meanwhile()
        self.checks += 1
        return HealthCheckResponse(status=self.status)


@pytest.fixture
def server():
    service, server = Server(), grpc.server(ThreadPoolExecutor(2))
    health_pb2_grpc.add_HealthServicer_to_server(service, server)
    service.port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    yield service
    server.stop(0)


def add_ready_pod(rig, port, name="app", **timing):
    probe = exec_probe(["grpc_health_probe", f"-addr=:{port}"], **{"timeoutSeconds": 5, **timing})
    pod = rig.create(make_pod(name, container={"readinessProbe": probe}, spec={"nodeName": "worker-a"}))
    report(rig, pod, ready=True, since=60)


def rest_after_a_check(rig, server):
    wait_for("a health check", lambda: server.checks, 30)
    rig.settle()


def test_a_steady_pod_is_proved_by_one_check(rig, server):
    rig.start(ProbeController)
    add_ready_pod(rig, server.port)
    assert wait_for("proof", rig.evidence, 30) == ["proved"]
    add_ready_pod(rig, server.port, "second")
    rig.settle()
    assert server.checks == 1


def restart(rig):
    [status] = rig.pod()["status"]["containerStatuses"]
    rig.set_status(containerStatuses=[status | {"restartCount": 1}])


CHANGES = {
    "gone": lambda rig: rig.remove(),
    "terminating": lambda rig: rig.cluster.send("DELETE", rig.app),
    "unready": lambda rig: report(rig, rig.pod(), ready=False),
    "ready anew": lambda rig: report(rig, rig.pod(), ready=True),
    "restarted": restart,
}


@pytest.mark.parametrize("change", CHANGES)
def test_an_answer_is_no_proof_if_the_pod_changed_while_it_was_dialled(rig, server, change):
    def meanwhile():
        if server.checks:
            server.status = HealthCheckResponse.NOT_SERVING  # so only the first answer could be taken for proof
        else:
            CHANGES[change](rig)

    server.meanwhile = meanwhile
    rig.start(ProbeController)
    add_ready_pod(rig, server.port)
    rest_after_a_check(rig, server)
    assert rig.evidence() == []


def test_the_address_of_a_pod_that_has_gone_is_not_dialled(rig, server):
    rig.start(ProbeController)
    race = rig.client.before("GET", rig.app, lambda _: rig.remove())
    add_ready_pod(rig, server.port)
    rig.settle_after(race)
    assert server.checks == 0


def test_another_replica_takes_the_place_of_one_that_goes(rig, server):
    def replace(_request):
        add_ready_pod(rig, server.port, "second")
        rig.remove()
        rig.catch_up()

    rig.start(ProbeController)
    rig.client.before("GET", rig.app, replace)
    add_ready_pod(rig, server.port)
    assert wait_for("proof", rig.evidence, 15) == ["proved"]


def test_a_server_that_is_not_serving_shows_nothing(rig, server):
    server.status = HealthCheckResponse.NOT_SERVING
    rig.start(ProbeController)
    add_ready_pod(rig, server.port)
    rest_after_a_check(rig, server)
    assert rig.evidence() == []


def test_a_refusal_counts_only_once_the_exec_probe_would_have_failed_too(rig):
    rig.start(ProbeController)
    add_ready_pod(rig, rig.closed_port, "patient", failureThreshold=100)
    wait_for("the look before a dial", lambda: rig.client.requests("GET", rig.url("pods", "patient")), 30)
    rig.settle()
    assert rig.evidence() == []


def test_a_refusal_that_lasts_is_evidence(rig):
    rig.start(ProbeController)
    add_ready_pod(rig, rig.closed_port, failureThreshold=1, periodSeconds=1, timeoutSeconds=1)
    assert wait_for("the evidence", rig.evidence, 30) == ["unreachable"]


@pytest.mark.parametrize(("kind", "evidence"), [("readinessProbe", ["proved"]), ("livenessProbe", [])])
def test_being_ready_with_only_a_liveness_probe_is_no_proof(rig, kind, evidence):
    report(rig, rig.add_rewritten_pod(kind=kind), ready=True)
    rig.start(ProbeController)
    rig.settle()
    assert rig.evidence() == evidence
