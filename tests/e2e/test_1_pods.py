from tests.e2e.node import SERVER_IMAGE, ZONE
from tests.e2e.release import server_pod
from tests.objects import first_container, make_pod
from webhook.demo.process import wait_for
from webhook.kube.objects import is_finished, is_ready


def test_containers_know_their_zone_at_first_start(space):
    printer = {"image": SERVER_IMAGE, "command": ["printenv", "K8S_NODE_ZONE", "K8S_NODE_ROLE"]}
    spec = {"restartPolicy": "Never", "initContainers": [{"name": "init", **printer}]}
    space.create(make_pod(command=None, container=printer, spec=spec))
    space.wait_for_pod(is_finished)
    for container in "init", "app":
        assert space.kubectl("logs", "app", "-c", container).stdout.split() == [ZONE, "worker"]


def test_a_real_server_is_ready_and_unready_through_its_rewritten_probe(space):
    assert "grpc" in first_container(space.create(server_pod()))["readinessProbe"]
    space.wait_for_pod(is_ready)
    space.kubectl("exec", "app", "--", "touch", "/tmp/sick")
    space.wait_for_pod(lambda pod: not is_ready(pod))
    assert wait_for("the kubelet's reason", lambda: "NOT_SERVING" in space.kubectl("get", "events").stdout)
