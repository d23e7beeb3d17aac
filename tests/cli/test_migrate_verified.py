"""`migrate --verified` looks for proof in the right namespace, or says where it looked."""

import json

from tests.objects import first_container, make_pod
from tests.support import Space, podwright
from tests.support.removal import DOCKERFILE, EXEC, NATIVE, pod
from tests.support.repository import write
from webhook import names
from webhook.config import Config
from webhook.core.evidence import EvidenceStore
from webhook.probes.rules.evidence import Reachability, subject_of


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


def test_proof_is_found_in_the_mode_keep_and_through_kustomize(space, tmp_path):
    def migrate(images):
        write(tmp_path, {"base/kustomization.yaml": json.dumps({"resources": ["pod.json"], "images": images})})
        return space.podwright("migrate", "--verified", "--check", tmp_path)

    def record(image, result):
        pod = make_pod(container={"image": image})
        server = subject_of(space.name, pod, first_container(pod), 50051, Config())
        EvidenceStore(space.cluster, names.INSTALL_NAMESPACE).record({server: result})

    space.label({names.PROBES: "keep"})
    write(tmp_path, {"base/pod.json": json.dumps(make_pod()), ".git": ""})
    record("corp/app:2", Reachability.PROVED)
    assert "the proof is for the image corp/app:2, but the files name app:1" in migrate([]).stderr
    renamed = [{"name": "app", "newName": "corp/app", "newTag": "2"}]
    assert migrate(renamed).returncode == 1
    record("app:1", Reachability.UNREACHABLE)
    assert "kept (unreachable)" in migrate(renamed).stderr


def test_remove_binary_asks_every_namespace_and_its_next_step_asks_for_proof(space, tmp_path):
    image, other = f"{space.name}:1", Space(space.plane, {})
    write(tmp_path, {f"{space.name}/Dockerfile": DOCKERFILE, "p.yaml": pod(image, EXEC)})
    assert (
        f"migrate --write . --verified --namespace {space.name}`"
        in space.podwright("remove-binary", ".", cwd=tmp_path).stderr
    )
    write(tmp_path, {"p.yaml": pod(image, NATIVE)})
    pair = f"--dockerfile={space.name}/Dockerfile", f"--image={image}"
    assert space.podwright("remove-binary", ".", *pair, cwd=tmp_path).returncode == 0
    other.create(make_pod(container={"image": image}))
    assert f"{other.name}/Pod/app" in space.podwright("remove-binary", ".", *pair, cwd=tmp_path).stderr
