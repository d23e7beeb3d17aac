import copy
import json

import pytest

from tests.objects import PLAIN, admitted, exec_probe, first_container, make_pod, owned_by
from webhook import names
from webhook.core.rules.reapply import repair_reapplied
from webhook.kube.objects import ANNOTATION_LIMIT, annotations_of, labels_of
from webhook.probes.rules.record import rewritten_probes

SLOW = exec_probe([*PLAIN, "-rpc-timeout=5s"], timeoutSeconds=1)
STORED_V1 = (
    '{"owner":"","probes":{"app":{"readinessProbe":{"exec":{"command":["/bin/grpc_health_probe","-addr=:50051",'
    '"-rpc-timeout=5s"]},"grpc":{"port":50051},"timeoutSeconds":1}}},"version":1}'
)


def rewritten(**metadata):
    return admitted(make_pod(container={"readinessProbe": SLOW}, **metadata))


def with_sidecar(pod, name="istio-proxy"):
    pod["spec"]["containers"].append({"name": name, "image": "proxy"})
    return pod


def test_the_version_1_record_is_written_and_read():
    pod = rewritten()
    assert annotations_of(pod)[names.PROBE_RECORD] == STORED_V1
    assert labels_of(pod)[names.REWRITTEN] == "true"
    assert [found.original["exec"] for found in rewritten_probes(pod)] == [SLOW["exec"]]


@pytest.mark.parametrize("redirected", [False, True])
def test_a_mesh_that_appears_later_gets_the_exec_probe_back(redirected):
    pod = with_sidecar(rewritten(ownerReferences=owned_by("a")))
    if redirected:
        first_container(pod)["readinessProbe"] = {"httpGet": {"path": "/app-health/app/readyz"}, "timeoutSeconds": 6}
    result = admitted(pod)
    assert first_container(result)["readinessProbe"] == SLOW
    assert not labels_of(result) and not annotations_of(result)


def test_a_vouched_pod_stays_native_in_a_mesh():
    pod = with_sidecar(rewritten(annotations={names.PROBES: "migrate"}), "linkerd-proxy")
    assert "grpc" in first_container(admitted(pod))["readinessProbe"]


def test_the_label_of_a_copied_template_is_never_removed():
    pod = with_sidecar(rewritten(ownerReferences=owned_by("a")))
    pod["metadata"]["ownerReferences"] = owned_by("b")
    assert names.REWRITTEN in labels_of(admitted(pod))


@pytest.mark.parametrize("original", [{"exec": {"command": [1]}}, {"exec": {}}, {"timeoutSeconds": -1}, {"grpc": 5}])
def test_a_damaged_record_is_never_put_into_the_pod(original):
    record = json.loads(STORED_V1)
    record["probes"]["app"]["readinessProbe"] |= original
    pod = with_sidecar(rewritten())
    pod["metadata"]["annotations"][names.PROBE_RECORD] = json.dumps(record)
    assert first_container(admitted(pod))["readinessProbe"] == first_container(pod)["readinessProbe"]


def test_no_room_for_the_record_means_no_rewrite():
    assert first_container(rewritten(annotations={"a": "x" * (ANNOTATION_LIMIT - 50)}))["readinessProbe"] == SLOW


def test_reapplying_restores_handler_and_timeout_but_not_a_real_edit():
    old = rewritten()
    merged = copy.deepcopy(old)
    first_container(merged)["readinessProbe"] |= SLOW
    assert repair_reapplied(merged, old).result == old
    first_container(merged)["readinessProbe"] |= exec_probe(["true"])
    assert repair_reapplied(merged, old).operations == []


@pytest.mark.parametrize(
    ("probe", "want"),
    [
        ({}, SLOW),
        ({"timeoutSeconds": 6}, SLOW),
        (SLOW | {"grpc": {"port": 50051}}, SLOW),
        ({"grpc": {"port": 50051}, "tcpSocket": {"port": 1}}, {"tcpSocket": {"port": 1}}),
        ({"grpc": {"port": 1}}, {"grpc": {"port": 1}}),
    ],
)
def test_a_probe_that_a_later_webhook_changed_ends_with_one_handler(probe, want):
    pod = rewritten()
    first_container(pod)["readinessProbe"] = probe
    result = admitted(pod)
    assert first_container(result)["readinessProbe"] == want and not labels_of(result)


@pytest.mark.parametrize(("owner", "want"), [("a", "exec"), ("copy", "grpc")])
def test_a_new_doubt_undoes_our_rewrite_but_not_a_copied_template(owner, want):
    pod = rewritten(ownerReferences=owned_by("a"))
    pod["metadata"]["ownerReferences"], pod["spec"]["hostNetwork"] = owned_by(owner), True
    assert want in first_container(admitted(pod))["readinessProbe"]
    pod["metadata"]["annotations"][names.PROBES] = "keep"
    assert first_container(admitted(pod))["readinessProbe"] == SLOW
