"""`migrate --verified` looks for proof in the right namespace, or says where it looked."""

import json

from tests.objects import first_container, make_pod
from tests.support import podwright
from webhook.cluster.evidence import EvidenceStore
from webhook.policy import names
from webhook.policy.config import Config
from webhook.policy.probes.evidence import Reachability, subject_of


def test_a_forgotten_namespace_is_pointed_out(space, tmp_path):
    def migrate(pod, *flags):
        (file := tmp_path / "pod.json").write_text(json.dumps(pod))
        result = podwright("migrate", "--verified", "--check", file, *flags, kubeconfig=space.plane.kubeconfig)
        return result.returncode, result.stderr.count("name it with -n")

    def prove(namespace):
        server = subject_of(namespace, pod, first_container(pod), 50051, Config())
        EvidenceStore(space.cluster, names.INSTALL_NAMESPACE).record({server: Reachability.PROVED})

    pod = make_pod()
    prove(space.name)
    assert migrate({"apiVersion": "v1", "kind": "List", "items": [pod, make_pod("other")]}) == (0, 1)
    assert migrate(pod, "-n", space.name) == migrate(make_pod(namespace=space.name)) == (1, 0)
    assert migrate(pod, "-n", "default") == (0, 0)
    prove("default")
    assert migrate(pod) == (1, 0)
