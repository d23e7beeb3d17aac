"""The verifier against real gRPC servers on loopback addresses. tests/e2e does it with real pods."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from tests.objects import first_container, make_pod
from tests.support import metric
from webhook import names
from webhook.demo.process import free_port, wait_for
from webhook.probes.verifier import check_health

LONG_NAME = "s" * 200


@pytest.fixture
def port():
    service, server = health.HealthServicer(), grpc.server(ThreadPoolExecutor(2))
    service.set(LONG_NAME, health_pb2.HealthCheckResponse.NOT_SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(service, server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    yield port
    server.stop(0)


def test_each_outcome(port):
    assert [check_health("127.0.0.1", port, name, 5) for name in ("", LONG_NAME, "unknown")] == [
        "serving",
        "not-serving",
        "no-answer",
    ]
    assert check_health("127.0.0.1", free_port(), "", 5) == "refused"
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert check_health("127.0.0.1", silent.getsockname()[1], "", 0.2) == "no-answer"


def test_replicas_are_dialled_once_and_proof_reaches_admission(install, space, port):
    def pod(name):
        return make_pod(name, command=["grpc_health_probe", f"-addr=:{port}"], spec={"nodeName": "worker-a"})

    before = metric(install, "podwright_verifications_total")
    for created in [space.create(pod(f"p{index}")) for index in range(5)]:
        assert "exec" in first_container(created)["readinessProbe"]
        install.plane.mark_running(created, "127.0.0.1")
    wait_for("proof", lambda: "grpc" in first_container(space.create(pod("next"), dryRun="All"))["readinessProbe"])
    assert metric(install, "podwright_verifications_total") == before + 1


def test_a_new_image_is_not_proved_by_the_container_that_it_replaces(install, space):
    def pod(name, image):
        return make_pod(name, container={"image": image}, spec={"nodeName": "worker-a"})

    def is_proved(image):
        return "grpc" in first_container(space.create(pod("next", image), dryRun="All"))["readinessProbe"]

    changed, later = space.create(pod("changed", "app:1")), space.create(pod("later", "app:3"))
    install.plane.mark_running(changed, "127.0.0.1")
    space.label({names.PROBES: "verified"})
    time.sleep(1)  # the API server's times are in whole seconds
    space.kubectl("set", "image", "pod/changed", "app=app:2")
    install.plane.mark_running(later, "127.0.0.1")  # pods are handled in order
    wait_for("proof", lambda: not is_proved("app:4") and is_proved("app:3"))
    assert is_proved("app:1") and not is_proved("app:2")
