import json

import pytest

from tests.objects import first_container, make_pod, owned_by
from webhook.core.rehearsal.stand_in import drop_what_was_added_twice, stand_in_for


def daemon_pod(node, token, **container):
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}
    spec = {"affinity": affinity, "volumes": [{"name": f"kube-api-access-{token}"}]}
    return make_pod(node, spec=spec, container=container, ownerReferences=owned_by("a"), uid=token)


def test_one_stand_in_serves_a_daemon_sets_pods_and_no_other():
    assert stand_in_for(daemon_pod("a", "x7k2p")) == stand_in_for(daemon_pod("b", "9qqzt"))
    assert stand_in_for(daemon_pod("a", "x7k2p")) != stand_in_for(daemon_pod("a", "x7k2p", image="other"))


@pytest.mark.parametrize("key", ["apps.kubernetes.io/pod-index", "batch.kubernetes.io/job-completion-index"])
def test_one_stand_in_serves_every_index(key):
    def pod(index):
        volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": f"data-db-{index}"}}]
        spec = {"hostname": f"db-{index}", "volumes": volumes}
        return make_pod(f"db-{index}", spec=spec, generateName=f"db-{index}-", labels={key: str(index)})

    assert stand_in_for(pod(0)) == stand_in_for(pod(12)) and b"data-db-0" in stand_in_for(pod(12))


def test_the_last_of_two_variables_wins_as_in_the_kubelet():
    pod = make_pod(container={"env": [{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]})
    assert first_container(json.loads(stand_in_for(pod)))["env"] == [{"name": "A", "value": "2"}]


@pytest.mark.parametrize(
    ("refusal", "mounts_left"),
    [
        ('spec.containers[0].volumeMounts[1].mountPath: Invalid value: "/certs": must be unique', 0),
        ('spec.containers[0].volumeMounts[1].mountPath: Invalid value: "/certs": must not contain', 1),
        ('spec.volumes[1].name: Duplicate value: "absent"', 1),
    ],
)
def test_only_a_duplicate_is_dropped(refusal, mounts_left):
    pod = make_pod(container={"volumeMounts": [{"name": "certs", "mountPath": "/certs"}]})
    assert drop_what_was_added_twice(pod, refusal) == (mounts_left == 0)
    assert len(first_container(pod)["volumeMounts"]) == mounts_left
